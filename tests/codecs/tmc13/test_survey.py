import sys
from contextlib import suppress
from fractions import Fraction

import pytest

import pcenhance
from pcenhance.codecs.tmc13 import plain, units
from pcenhance.codecs.tmc13 import survey as surveying
from pcenhance.codecs.tmc13.survey import recognises, survey
from pcenhance.errors import StreamError, Tmc13Error


def stream(text):
    """From units written as `kind:payload`. Those below are tmc3's, of a few points."""
    pairs = (unit.split(":") for unit in text.split())
    return units.join((int(kind), bytes.fromhex(payload)) for kind, payload in pairs)


# --positionQuantizationScale=0.75 --qp=34, with planar mode and a negative origin
SETS = "0:000000000080c78926c8d388d002026d4025 1:00c3e7c09c0640391380 3:0087cab3a62888cc00061a88"
GEOMETRY, COLOUR = "2:0160bbffe05f1fd6ca5470c8c8000002", "4:01a0797723bb77f216"
RAHT = stream(f"{SETS} {GEOMETRY} {COLOUR}")
OCTREE = "1:00c2302701900e44e0"
LOSSLESS = stream(
    f"0:000000000080c98d87b4e27402026c4c25 {OCTREE} 3:00598000043238786f2202000010c8e1108892a0"
    " 2:0160d3fffc2a2d3204b0f4bf1511000002 4:018a407f756087be1aad1ff24afbe09ca14d667f"
)


def test_scale_qp_and_sizes_are_described():
    about = pcenhance.describe(RAHT)
    assert (about.codec, about.points, about.scale, about.qp) == ("g-pcc", 3, "3/4", 34)
    assert (about.section_bytes["geometry"], about.section_bytes["colour"]) == (21, 14)
    assert sum(about.section_bytes.values()) == len(RAHT)
    assert not about.lossless
    assert survey(RAHT).channels["colour"].plain_raht


def test_lossless_colour_has_no_qp():
    about = pcenhance.describe(LOSSLESS)
    assert (about.lossless, about.qp, about.colour_type) == (True, None, "uint8")


def test_offsets_to_the_qp_are_noticed():
    layered = stream(f"{SETS} {GEOMETRY} 4:01d65c7af8d19624852f")
    assert not survey(layered).channels["colour"].plain_raht


@pytest.mark.parametrize(
    ("sequence", "scale", "voxel_size"),
    [("ab053a26c940", "1/5", "1"), ("cc818600fa379280", "1/4", "1/1000")],
    ids=["sequenceScale 0.5, codingScale 0.2", "millimetres, codingScale 0.25"],
)
def test_both_scales_count(sequence, scale, voxel_size):
    about = survey(stream(f"0:000000000080{sequence} {OCTREE} {GEOMETRY}"))
    assert (about.scale, about.voxel_size) == (Fraction(scale), Fraction(voxel_size))


@pytest.mark.parametrize(
    ("geometry_set", "exact"),
    [
        ("c2302701900e44e0", True),
        ("e4", True),
        ("c2302701900e47b8", False),
        ("c2302701900e489270", False),
    ],
    ids=["octree", "predictive", "trisoup", "in-tree quantisation"],
)
def test_which_geometry_is_exact(geometry_set, exact):
    data = stream(f"0:000000000080c98d87b928 1:00{geometry_set} {GEOMETRY}")
    assert survey(data).exact_cells == exact


def test_every_cut_is_refused():
    for end in range(len(RAHT)):
        with pytest.raises(StreamError):
            pcenhance.describe(RAHT[:end])


def test_any_flipped_bit_is_read_or_refused():
    whole = int.from_bytes(RAHT)
    for bit in range(8 * len(RAHT)):
        with suppress(StreamError):
            assert pcenhance.describe((whole ^ 1 << bit).to_bytes(len(RAHT))).codec == "g-pcc"


@pytest.mark.parametrize(
    "data", [bytes(64), b"\0\0\0\x18ftypmp42", b"ply\nformat ascii", b"\0\0\0\0\x20" + b"text" * 8]
)
def test_other_files_are_not_streams(data):
    assert not recognises(data)
    with pytest.raises(StreamError, match="not a"):
        pcenhance.decode(data)


@pytest.mark.parametrize(
    "data", [RAHT * 2, RAHT + stream(f"2:01e0{GEOMETRY[6:]} {COLOUR}")], ids=["joined", "counted"]
)
def test_several_frames_are_refused(data):
    with pytest.raises(StreamError, match="several frames"):
        survey(data)


def test_too_many_points_are_refused_before_tmc3_is_looked_for(monkeypatch, tmp_path):
    toolkit = pcenhance.Toolkit(tmc3=tmp_path / "absent")
    with pytest.raises(Tmc13Error, match="G-PCC stream needs tmc3"):
        pcenhance.decode(RAHT, toolkit=toolkit)
    monkeypatch.setattr(surveying, "MAX_POINTS", 2)
    with pytest.raises(StreamError, match="claims 3 points"):
        pcenhance.decode(RAHT, toolkit=toolkit)


@pytest.mark.parametrize("script", ["kill -SEGV $$", "exit 0"])
def test_a_failure_of_tmc3_is_put_down_to_the_stream(fake, script):
    with pytest.raises(StreamError, match="G-PCC stream is damaged"):
        pcenhance.decode(RAHT, toolkit=pcenhance.Toolkit(tmc3=fake(script)))


@pytest.mark.skipif(sys.platform != "linux", reason="CPU time is limited only on Linux")
def test_a_tmc3_that_loops_is_stopped(fake, monkeypatch):
    monkeypatch.setattr(plain, "BASE_SECONDS", 1)
    with pytest.raises(StreamError, match="CPU time"):
        pcenhance.decode(RAHT, toolkit=pcenhance.Toolkit(tmc3=fake("while :; do :; done")))
