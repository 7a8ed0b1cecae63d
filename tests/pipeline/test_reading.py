"""Streams of many chunks: boxes, columns, previews, damage and memory."""

import gc
import io
import weakref
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial import KDTree

import pcenhance
from pcenhance import PointCloud, Toolkit, decode, describe, encode
from pcenhance.errors import InputError, StreamError
from pcenhance.pipeline.decoder.chunks import ChunkDecoder
from pcenhance.sample import sample_cloud
from pcenhance.stream import container
from pcenhance.stream.tool import Plan
from pcenhance.tools import TABLE
from pcenhance.tools.halo import Halo

KINDS = {
    "rows": ("survey", {}),
    "rounded": ("survey", {"max_error": 0.05}),
    "unordered": ("survey", {"order": "any"}),
    "resampled survey": ("survey", {"quality": 6}),
    "voxels": ("cloud", {}),
    "lossless voxels": ("cloud", {"lossless": True}),
    "target": ("cloud", {"target_bpp": 2}),
}


@pytest.fixture(params=KINDS)
def coded(request, cut_into):
    """A source, and its stream of several chunks."""
    name, settings = KINDS[request.param]
    cut_into(1500)
    source = request.getfixturevalue(name)
    return source, encode(source, **settings), settings


@pytest.fixture
def decoded_chunks(monkeypatch):
    numbers, honest = [], ChunkDecoder.decode
    monkeypatch.setattr(ChunkDecoder, "decode", lambda *all: numbers.append(all[1]) or honest(*all))
    return numbers


def test_a_stream_is_read_in_parts(coded, same, decoded_chunks):
    source, data, settings = coded
    assert encode(source, **settings, toolkit=Toolkit(threads=1)) == data
    assert pcenhance.verify(data, source).compared
    whole, stream = decode(data), pcenhance.open(data)
    assert stream.chunk_count == describe(data).chunks >= 4
    assert stream.points == len(whole) and same(PointCloud.joined(list(stream)), whole)
    low, high = np.array(stream.bounds)
    assert (low <= whole.xyz).all() and (whole.xyz <= high).all()

    middle = whole.xyz[len(whole) // 3].astype(float)
    box = middle - (high - low) / 20, middle + (high - low) / 20
    inside = ((whole.xyz >= box[0]) & (whole.xyz <= box[1])).all(axis=1)
    decoded_chunks.clear()
    assert same(stream.read(box=box), whole.take(inside))
    assert 0 < len(decoded_chunks) < stream.chunk_count
    assert len(stream.read(box=(*(high + 1), *(high + 2)))) == 0

    assert same(stream.read(only=["xyz"]), PointCloud(whole.xyz))
    for name in list(whole.properties)[:1]:
        assert same(
            stream.read(only=[name]), PointCloud(whole.xyz, None, {name: whole.properties[name]})
        )
    assert len(stream.read(preview=700)) == 700
    assert len(stream.read(preview=5, box=box)) == min(5, inside.sum())


@pytest.mark.parametrize("kind", ["rows", "voxels"])
def test_a_preview_covers_the_cloud_without_decoding_it(kind, cut_into, decoded_chunks):
    cut_into(8000 if kind == "rows" else 12_000)
    rng, source = np.random.default_rng(0), sample_cloud(256)
    source = replace(source, rgb=source.rgb + rng.integers(0, 9, source.rgb.shape, "u1"))
    if kind == "rows":
        source = replace(source, xyz=source.xyz + rng.random(source.xyz.shape, "f4"), measured=True)
    data = encode(source, **({} if kind == "rows" else {"quality": 9}))
    spent = describe(data).section_bytes["previews"]
    assert 0 < spent <= 0.01 * (len(data) - spent)
    preview = pcenhance.open(data).read(preview=1000)
    assert not decoded_chunks and 800 <= len(preview) <= 1000
    assert np.quantile(KDTree(preview.xyz).query(source.xyz)[0], 0.99) < 12
    distances, nearest = KDTree(source.xyz).query(preview.xyz)
    assert distances.max() < 5
    errors = np.abs(preview.rgb.astype(int) - source.rgb[nearest])
    assert errors.mean() < 0.8 * np.abs(source.rgb - source.rgb.mean(axis=0)).mean()


def test_only_skips_the_work_of_colour(cloud, monkeypatch):
    data = encode(cloud, codec="builtin")
    monkeypatch.setattr("pcenhance.codecs.builtin.codec.BuiltinCodec.decode_colour", None)
    assert pcenhance.open(data).read(only=["xyz"]).rgb is None


def test_an_image_keeps_its_shape_and_empty_pixels(cut_into, same):
    rng = np.random.default_rng(0)
    xyz, rgb = rng.random((3000, 3), "f4"), rng.integers(256, size=(3000, 3), dtype="u1")
    xyz[rng.random(3000) < 0.3] = xyz[600:1400] = np.nan
    image = PointCloud.from_rows(xyz, rgb, {}, width=60)
    cut_into(400)
    stream = pcenhance.open(encode(image))
    assert stream.points == len(image) and stream.read().width == 60 and same(stream.read(), image)
    assert same(stream.read(box=(0, 0, 0, 1, 1, 1)), image.take(slice(None)))
    assert pcenhance.verify(encode(image, order="any"), image).fidelity == "unordered"


def test_a_large_cloud_has_shorter_runs(survey, cut_into, same):
    cut_into(2000)
    assert describe(encode(survey)).chunks == 6
    cut_into(1500)
    assert describe(data := encode(survey)).chunks == 16 and same(decode(data), survey)


def chunk_at(data, number):
    at = -1
    for _ in range(number + 1):
        at = data.index(b"PCEC", at + 1)
    return at


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_salvage_gives_the_sound_chunks(survey, cut_into, same):
    cut_into(2000)
    data = encode(survey)
    third, fifth = chunk_at(data, 2), chunk_at(data, 4)
    without_third = np.arange(12_000) // 2000 != 2
    cases = [
        (flipped(data, third + 90), without_third, [2]),
        (flipped(data, 20), slice(None), []),  # the index has the header too
        (flipped(data, len(data) - 20), slice(None), [None]),
        (
            flipped(data, third + 5)[: fifth + 99],
            without_third & (np.arange(12_000) < 8000),
            [2, None],
        ),
    ]
    for damaged, rows, lost in cases:
        with pytest.raises(StreamError, match="damaged"):
            decode(damaged)
        stream = pcenhance.open(damaged, salvage=True)
        assert same(stream.read(), survey.take(rows))
        assert [loss.chunk for loss in stream.lost] == lost
    box = (*survey.xyz[0], *survey.xyz[0])
    assert len(pcenhance.open(cases[0][0]).read(box=box)) == 1


def test_what_cannot_fit_in_memory_is_refused_before_it_is_decoded(decoded_chunks, monkeypatch):
    stream = container.parse_compact(encode(np.zeros((9, 3)), order="keep"), TABLE)
    chunk = replace(stream.chunks[0], extent=replace(stream.extents[0], points=10**6))
    monkeypatch.setattr("pcenhance.machine.free_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"400,000,000 points need 9\.6 GB"):
        decode(container.pack_compact(stream.header, [chunk] * 400))
    assert not decoded_chunks


def test_a_chunk_may_depend_on_others(cloud, cut_into):
    cut_into(2000)
    contents = container.Indexed(io.BytesIO(encode(cloud.xyz, codec="builtin")), TABLE)
    chunks = [contents.chunk(number) for number in range(len(contents.extents))]
    cells, _, poge, *_ = chunks[0].plan.tools
    assert cells.scale == Fraction(1, 2)

    def first_with(*tools):
        first = replace(chunks[0], plan=Plan((cells, *tools, poge)))
        stream = container.Whole(
            contents.header, [first, *chunks[1:]], 0
        )  # with no check of its own
        return ChunkDecoder(stream, [0]).decode(0, Toolkit())[0]

    truth = KDTree(cloud.xyz)
    alone, seeing = first_with(), first_with(Halo(tuple(range(len(chunks)))))
    assert truth.query(seeing)[0].mean() < truth.query(alone)[0].mean()
    with pytest.raises(StreamError, match="not there"):
        first_with(Halo((99,)))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"box": (1, 2, 3)}, "six numbers"),
        ({"box": (1, 0, 0, 0, 1, 1)}, "lowest corner"),
        ({"only": ["class"]}, "no 'class': it has xyz, rgb, intensity"),
        ({"preview": 0}, "preview"),
    ],
)
def test_a_bad_request_is_refused(survey, how, cause):
    with pytest.raises(InputError, match=cause):
        pcenhance.open(encode(survey.take(slice(9)))).read(**how)


def test_a_chunk_is_freed_as_soon_as_the_caller_lets_go(coded):
    """Without the collector of cycles, which commands run rarely."""
    gc.disable()
    try:
        chunks = pcenhance.open(coded[1], toolkit=Toolkit(threads=1)).chunks()
        first = weakref.ref(next(chunks).xyz)
        assert next(chunks) and next(chunks) and first() is None
    finally:
        gc.enable()
