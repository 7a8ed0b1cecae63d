import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 -3 10 20 30\n4 5.25 6 40 50 60",
        "\ufeff1.5,2,-3,10,20,30\r\n,,,,,\r\n\r\n4,5.25,6,40,50,60\r\n",
        "1.5, 2, -3, 10, 20, 30,\n4, 5.25, 6, 40, 50, 60,\n",
        "Site survey\n\nX;Y;Z;R;G;B\n1,5;2;-3;10;20;30\n4;5,25;6;40;50;60\n",
        "1,5 2 -3 10 20 30\n4 5,25 6 40 50 60\n",
        "//X Y Z R G B\n2\n1.5\t2\t-3\t10\t20\t30\n# note\n4\t5.25\t6\t40\t50\t60\n",
        'Red,Green,Blue,"Z (m)",Y (m),X (m)\n10,20,30,−3,2,"1,5"\n40,50,60,6,"5,25",4\n',
        "Easting|Northing|Height|r|g|b\n1.5|2|-3|10|20|30\nEasting|Northing|Height|r|g|b\n"
        "4|5.25|6|40|50|60\n",
    ],
)
def test_one_table_saved_many_ways(read, text):
    cloud = read(".txt", text)
    assert cloud.xyz.tolist() == [[1.5, 2, -3], [4, 5.25, 6]]
    assert (cloud.rgb.dtype, cloud.rgb.tolist()) == (np.uint8, [[10, 20, 30], [40, 50, 60]])
    assert not cloud.properties and not cloud.left_out


@pytest.mark.parametrize(
    ("suffix", "rest", "rgb", "properties"),
    [
        (".xyz", "0.5", None, {"intensity": 0.5}),
        (".xyz", "0 0.6 0.8", None, {"nx": 0, "ny": 0.6, "nz": 0.8}),
        (".xyz", "0.1 0.2 0.3", [[0.1, 0.2, 0.3]], {}),
        (".xyz", "0 0 1 7 8 9", [[7, 8, 9]], {"nx": 0, "ny": 0, "nz": 1}),
        (".xyz", "-900 7 8 9", [[7, 8, 9]], {"intensity": -900}),
        (".pts", "6 7 8 9", [[7, 8, 9]], {"intensity": 6}),
        (".xyz", "2.5 -4", None, {"column_4": 2.5, "column_5": -4}),
    ],
)
def test_columns_without_a_header(read, suffix, rest, rgb, properties):
    cloud = read(suffix, f"1 2 3 {rest}\n")
    assert cloud.xyz.dtype == np.int32
    assert (None if cloud.rgb is None else cloud.rgb.tolist()) == rgb
    assert {name: values[0] for name, values in cloud.properties.items()} == properties


def test_words_gaps_and_long_integers(read):
    time = 2**60 + 1
    cloud = read(".csv", f'name,x,y,z,t,q\n"a, b",1,2,3,{time},\nc,n/a,2,3,0,1\n')
    assert cloud.properties["t"].tolist() == [time]
    assert np.isnan(cloud.properties["q"]).all()
    assert cloud.left_out == {"name texts": 2} and cloud.gaps.rows.tolist() == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n", "no points"),
        ("1 2\n3 4\n", "fewer than three"),
        ("1 2 3\n4 5\n", "line 2 has 2 values instead of 3"),
        ("1 2 3o\n4 5 6\n", "line 1: '3o'"),
        ("x,y,z\n#DIV/0!,2,3\n4,5,6\n", "line 2: '#DIV/0!'"),
        ("1 2 3 6 7 8 9\n", "colour may start at column 4 or 5"),
        ("1,234\t2\t3\n", "decimals or thousands"),
        ("a,b,c\n1,2,3\n", "does not name x, y and z"),
        ("x,y,z\n465063,696,5250026,979,110,830\n", "names 3 columns.*commas also mark decimals"),
        ("465063,696,5250026,079,110,830\n", "commas seem to mark decimals"),
        ('"1,234.5","2,345.5",3\n4.5,5.5,6\n', "decimals or thousands"),
        ("1.5m,2,3,7,8,9\n4.5m,5,6,7,8,9\n", "line 1: '1.5m' in column 1"),
        ("N47.3,E8.5,3,7,8,9\n", "line 1: 'N47.3' in column 1"),
        ("x,y,z,a,a\n1,2,3,4,5\n", "two columns named 'a'"),
        ("".join(f"{i},0.5,1.5,2\n" for i in range(5)), "point numbers"),
        ("1 2 3\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(".csv", text)


def test_pts_counts_each_scan(read):
    assert read(".pts", "1\n1 2 3\n2\n4 5 6\n7 8 9\n").xyz[:, 0].tolist() == [1, 4, 7]
    with pytest.raises(InputError, match="truncated: it declares 3 points and holds 1"):
        read(".pts", "3\n1 2 3\n")


def test_what_is_written(written):
    cloud = PointCloud(np.array([[0.1, 2, 3]], "f4"), [[7, 8, 9]], {"intensity": [6]})
    assert written(".pts", cloud).read_text() == "1\n0.1 2 3 6 7 8 9\n"
    assert (
        written(".xyz", cloud).read_text() == "# x y z red green blue intensity\n0.1 2 3 7 8 9 6\n"
    )
    assert written(".xyz", PointCloud([[1, 2, 3]], [[7, 8, 9]])).read_text() == "1 2 3 7 8 9\n"


def test_csv_names_stay_text_in_spreadsheets(written):
    cloud = PointCloud([[1, 2, 3]], None, {"=1+1": [4], "@a,b": [5], "'c": [6]})
    path = written(".csv", cloud)
    assert path.read_text() == "x,y,z,'=1+1,\"'@a,b\",''c\n1,2,3,4,5,6\n"
    assert list(io.read(path).properties) == list(cloud.properties)


def test_float_colour_by_name_is_written_back(read, written):
    text = "//X;Y;Z;Rf;Gf;Bf;Intensity;Density (r=0.5)\n1\n1.5;2.5;3.5;1;0.5;0.25;0.3;10.5\n"
    for cloud in (read(".pts", text), io.read(written(".pts", read(".pts", text)))):
        assert cloud.rgb.tolist() == [[1, 0.5, 0.25]]
        values = {name: column.tolist() for name, column in cloud.properties.items()}
        assert values == {"Intensity": [0.3], "Density (r=0.5)": [10.5]}


def table(*parts):
    return "".join(" ".join(map(str, row)) + "\n" for row in zip(*parts, strict=True))


@pytest.mark.parametrize(
    ("tops", "names"),
    [
        ((4000, 4, 7), "column_4,column_5,column_6"),
        ((256, 3, 7), "column_4,column_5,column_6"),
        ((5, 5, 10), "column_4,column_5,column_6"),
        ((60000, 70, 40), "column_4,column_5,column_6"),
        ((256, 120, 60), "red,green,blue"),
        ((1024, 900, 800), "red,green,blue"),
        ((256, 256, 256, 7), "red,green,blue,intensity"),
    ],
)
def test_small_labels_are_not_colour(read, tops, names):
    rng = np.random.default_rng(0)
    cloud = read(".txt", table(*rng.random((3, 50)), *(rng.integers(1, top, 50) for top in tops)))
    assert cloud.notes == (f"columns taken as x,y,z,{names}",)


def test_an_opaque_column_after_colour_is_alpha(read):
    cloud = read(".xyz", "1.5 2 3 120 70 50 255\n2.5 2 3 90 85 75 255\n")
    assert cloud.rgb[0].tolist() == [120, 70, 50] and cloud.properties["alpha"][0] == 255


@pytest.mark.parametrize(
    "header", ["# SHOT LAT LON ELEV", "shot Latitude (°) Longitude (°) alt[m]"]
)
def test_longitude_and_latitude(read, header):
    assert read(".txt", f"{header}\n9009 60.5 10.25 3\n").xyz.tolist() == [[10.25, 60.5, 3]]


def test_numbers_as_windows_prints_them(read):
    cloud = read(".xyz", "1.5 2 3 -1.#INF00\n1.#QNAN -nan(ind) -1.#IND 0\n4.5 5 6 1\n")
    assert cloud.xyz.tolist() == [[1.5, 2, 3], [4.5, 5, 6]] and cloud.gaps.rows.tolist() == [1]
    assert cloud.properties["intensity"].tolist() == [-np.inf, 1]


def test_words_in_a_table_without_a_header_are_counted(read):
    cloud = read(".csv", "P1,1.5,2,3,TREE\nP2,4.5,5,6,POST\n")
    assert cloud.xyz.tolist() == [[1.5, 2, 3], [4.5, 5, 6]]
    assert cloud.left_out == {"column_1 texts": 2, "column_5 texts": 2}
    assert cloud.notes == ("columns taken as _,x,y,z,_",)


def test_remarks_with_quotes(read):
    cloud = read(".csv", 'x,y,z,remark\n1,2,3,"wall,\nnorth"\n4,5,6,6" pipe\n7,8,9,post\n')
    assert cloud.xyz[:, 0].tolist() == [1, 4, 7]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("103,1.5,2.5,3\n104,4.5,5.5,6\n112,7.5,8.5,9\n", "id,x,y,z"),
        ("12,1.5,2.5,3.5\n3,4.5,5.5,6\n7,7.5,8.5,9\n", ["id", "X", "Y", "Z"]),
        ('"x" "y" "z"\n"1" 1.5 2.5 3\n"2" 4.5 5.5 6\n', "id,x,y,z"),
        ("P,N,E,H,D\n1,2.5,1.5,3,TREE\n2,5.5,4.5,6,9\n", "id,y,x,z,_"),
    ],
)
def test_columns_settle_what_is_refused(read, text, columns):
    with pytest.raises(InputError, match="--columns"):
        read(".csv", text)
    cloud = io.from_bytes(text.encode(), ".csv", columns=columns)
    assert cloud.xyz[:2, :2].tolist() == [[1.5, 2.5], [4.5, 5.5]]
    assert list(cloud.properties) == ["id"] and not cloud.notes


@pytest.mark.parametrize(
    ("suffix", "columns", "message"),
    [
        (".xyz", "x,y,z", "line 1 has 4 values, but --columns names 3"),
        (".xyz", "x,y,a,b", "needs x, y and z"),
        (".xyz", "x,y,z,x", "a name of its own"),
        (".ply", "x,y,z,i", "this file names its own"),
    ],
)
def test_columns_that_do_not_fit(suffix, columns, message):
    with pytest.raises(InputError, match=message):
        io.from_bytes(b"1 2 3 4\n", suffix, columns=columns)
