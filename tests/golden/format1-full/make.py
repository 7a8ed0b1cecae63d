#!/usr/bin/env python3
"""How the streams in this folder were made. It runs on release 0.1.0 only, with `tmc3` on PATH.

Between them they reach every constant of format 1's decoder. Where the encoder would not choose a
mode by itself, it is made to. A stream that is already here is never made again.
"""

import runpy
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pcenhance.pipeline.geometry import Frame

from pcenhance import PointCloud, Toolkit, decode, encode
from pcenhance.cloud import Lattice
from pcenhance.enhance import poae, poge, refinement
from pcenhance.grid import morton, tiles
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.tables import make_tables
from pcenhance.nn.weights import Layer, Model
from pcenhance.pipeline import tile_encoder
from pcenhance.pipeline.settings import Settings
from pcenhance.sample import sample_cloud
from pcenhance.stream import container
from pcenhance.stream.contents import Choice, Stream, Tile

HERE = Path(__file__).parent
digest = runpy.run_path(str(HERE.parent / "digest.py"))["digest"]
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def voxels(xyz):
    return morton.to_xyz(morton.voxel_set(np.rint(xyz).astype(np.int64))).astype(np.int32)


def painted(xyz, noise=40):
    """Gradients, flat and saturated patches, and a noisy band."""
    x, y, z = xyz.T.astype(np.float64)
    rgb = 128 + 150 * np.sin(np.stack([x / 91 + y / 60, y / 47 - z / 83, (x + z) / 130], axis=1))
    rgb[(x // 96 + y // 96 + z // 96) % 3 == 0] //= 2
    band = y // 4 % 64 == 5
    rgb[band] += np.random.default_rng(1).normal(0, noise, (band.sum(), 3))
    return PointCloud(xyz, rgb.clip(0, 255).astype(np.uint8))


@cache
def surface(size):
    """A bumpy ring on a flat floor: about 2.4 size² voxels."""
    u, v = np.meshgrid(*(np.linspace(0, 2 * np.pi, k * size) for k in (5, 2)), sparse=True)
    tube = size * (0.12 + 0.01 * np.sin(9 * u) * np.cos(5 * v))
    ring = size * 0.35 + tube * np.cos(v)
    xyz = np.stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v) + ring * np.cos(u) / 5], 2)
    floor = np.indices((size // 2, size // 2, 1)).reshape(3, -1).T
    return painted(voxels(np.concatenate([xyz.reshape(-1, 3) + size / 2, floor])))


def sweep():
    """A spinning scanner between walls, in metres to the millimetre."""
    rng = np.random.default_rng(2)
    turn, ring = np.indices((600, 32)).reshape(2, -1)
    azimuth, pitch = turn * np.pi / 300, np.radians(ring * 0.85 - 24)
    wall = 14 / np.maximum(np.abs(np.cos(azimuth)), np.abs(np.sin(azimuth)) * 1.7)
    reach = np.minimum(wall, 1.7 / np.maximum(-np.sin(pitch), 1e-3)) + rng.normal(0, 0.004, 19_200)
    rays = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(pitch)], axis=1)
    properties = {"intensity": np.float32(turn // 20 % 7 / 8), "ring": ring.astype(np.uint8)}
    return PointCloud(np.round(rays * reach[:, None], 3).astype(np.float32), None, properties)


def scattered():
    """Lone points, pairs and clusters of every width, on 20 bits."""
    rng = np.random.default_rng(3)
    centres = rng.integers(0, 1 << 20, (1500, 3))
    near = centres[rng.integers(0, 300, 2500)]
    near += rng.integers(0, 1 << rng.integers(0, 17, (2500, 1)), (2500, 3))
    xyz = np.concatenate([centres, near, [[0, 0, 0], [(1 << 20) - 1] * 3]])
    return painted(voxels(xyz.clip(0, (1 << 20) - 1)))


def thinned(size, share):
    cloud = surface(size)
    return cloud.take(np.random.default_rng(4).random(len(cloud)) < share)


def harsh(size):
    """Black, white and pure colours, in noise and in blocks of several sizes."""
    xyz = sample_cloud(size).xyz.astype(np.int32)
    rgb = (xyz >> (xyz[:, 1:2] * 5 // size) & 1) * 255
    noisy = xyz[:, 0] > size * 0.6
    rgb[noisy] = np.random.default_rng(5).integers(0, 256, (noisy.sum(), 3))
    return PointCloud(xyz, rgb.astype(np.uint8))


def sheets(*counts):
    """Three runs of voxels in Morton order; the first gap is a larger block's than the second."""
    corners = (0, 0, 0), (2048, 0, 0), (2048, 1024, 0)
    if counts[0] < 0:  # or the other way about
        corners = (0, 0, 0), (0, 1024, 0), (2048, 0, 0)
    parts = [
        np.stack([*np.divmod(np.arange(abs(n)), 500), np.zeros(abs(n), int)], 1) for n in counts
    ]
    xyz = np.concatenate([part + corner for part, corner in zip(parts, corners, strict=True)])
    return PointCloud(xyz, (xyz[:, [0, 1, 0]] // 100 * (25, 40, 7) % 256).astype(np.uint8))


def forced(cloud, choices, tile_points, **settings):
    """Small tiles, which take PoGE's choices and some strengths of PoAE in turn."""
    answers = cycle((Choice(*choice), share) for *choice, share in choices)

    def enhanced(ops, mosaic, index, grid, source, _):
        frame, (choice, share) = Frame.of(mosaic, index, grid), next(answers)
        candidates = poge.predict(ops, frame.cells, choice.density, choice.views)
        ranking = candidates.ranked(choice.evenness, choice.block)
        count = ranking.feasible(len(source.merged.voxels) * share // 100)
        return choice, frame.place(ranking.top(count))

    strengths = cycle([(15, 15), (8, 0), (0, 5), (0, 0), (3, 11)])
    with (
        patch.object(tiles, "TILE_POINTS", tile_points),
        patch.object(tile_encoder, "enhanced", enhanced),
        patch.object(poae, "choose_strengths", lambda *_: next(strengths)),
    ):
        return encode(cloud, **{"codec": "builtin"} | settings)


def every_choice(scale, blocks):
    """A tile for each, too far apart to be in each other's halos."""
    pairs = [(evenness, block) for block in range(blocks) for evenness in range(8)]
    densities = cycle([8, 0, 12, 16, 17, 30, 63])
    choices = [(next(densities), n + 1 if n < 6 else 1, *pair, 90) for n, pair in enumerate(pairs)]
    patch_of = thinned(28, 0.6).xyz + np.float32(0.25)  # so that sixteenths show
    xyz = np.concatenate([patch_of + np.float32([301 * n, 0, 0]) for n in range(len(pairs))])
    return forced(PointCloud(xyz), choices, len(patch_of), scale=scale, voxel_size=1)


def paired(lone, pairs):
    """A line of parents, of which only some have two children."""
    xyz = np.indices((lone + pairs, 1, 1)).reshape(3, -1).T * 2
    doubled = xyz[np.linspace(0, len(xyz) - 1, pairs).astype(int)] + 1
    xyz = np.concatenate([xyz, doubled]).astype(np.int32)
    return PointCloud(xyz, np.random.default_rng(7).integers(0, 256, xyz.shape).astype(np.uint8))


def amplified(count=60_000):
    """Red follows green many times over, which drives the weights of `lms` to their bound."""
    wobble = np.random.default_rng(8).integers(0, 2, (count, 1)) * 6
    xyz = np.indices((count, 1, 1), np.int32).reshape(3, -1).T
    return PointCloud(xyz, (wobble * (14, 1, 1) + 50).astype(np.uint8))


def surveyed():
    lattice = Lattice((0.01, 0.02, 0.001), (636_000.5, -4_850_000.0, 120.25))
    return PointCloud(lattice.positions(surface(24).xyz), surface(24).rgb, lattice=lattice)


def doubting(doubt, size=48):
    with patch.object(refinement, "doubt_for", lambda _: doubt):
        return forced(thinned(size, 0.8), [], 2000, quality=7)


class Inventing(ExactOps):
    """Draws each layer when it is first used."""

    def linear(self, name, x, width, **options):
        if name not in self.model.layers:
            rng = np.random.default_rng(len(self.model.layers))
            weight = rng.normal(0, x.shape[1] ** -0.5, (x.shape[1], width))
            bias = rng.normal(0, 0.2, width)
            if self.model.shape.get("faint") and name.endswith("summary"):
                weight, bias = weight / 50, bias * 0 + 1
            layer = self.model.layers[name] = Layer.rounded(weight, bias)
            scale = 0.5 ** layer.shift.astype(np.float32)
            self._layers[name] = layer.weight * scale, layer.bias.astype(np.float32) * scale
        return super().linear(name, x, width, **options)


def own_streams():
    """No shipped model's coarser levels or attention have any effect, but a user's may."""
    stage = {"width": 16, "narrow": 2, "down": 1, "up": 1, "patch": 16}
    stages = [stage | {"down": 2, "up": 2, "patch": 32}, stage, stage | {"up": 0}]
    passes = {"stages": [stage, stage], "hidden": 4, "summary": 4, "exchanges": [5]}
    shapes = {
        "poge": {"stages": stages, "tail": stage},
        "poae": {"stages": stages[1:]},
        "octree": passes,
        "refinement": passes,
    }
    cloud, choices = thinned(64, 0.8), [(8, 2, 0, 0, 100), (9, 1, 2, 0, 100)]
    line = painted(voxels(np.arange(900)[:, None] * (1, 0.02, 0.01)))
    makers = {
        "halves": partial(forced, cloud, choices, 2000, scale="1/2"),
        "sevenths": partial(forced, cloud, choices, 2000, scale="3/7"),
        "line": partial(forced, line, choices, 300, scale="1/2"),
        "refined": partial(forced, cloud, [], 4000, quality=7),
    }
    add_own(HERE / "own", shapes, makers)

    # Features that hardly vary need large weights in the mixer, which reach their bound.
    stages = [{"width": 8, "narrow": 1, "down": 0, "up": 0, "patch": 0}]
    faint = {"stages": stages, "hidden": 2, "summary": 2, "exchanges": [], "faint": True}
    make = partial(encode, PointCloud(surface(400).xyz), codec="builtin", lossless=True)
    add_own(HERE / "own-faint", {"octree": faint}, {"mixer": make})


def add_own(folder, shapes, makers):
    paths = [folder / f"{kind}.safetensors" for kind in shapes]
    if not folder.exists():
        folder.mkdir()
        toolkit = Toolkit(device="cpu", threads=1)
        models = [Model(kind, shape, {}, make_tables()) for kind, shape in shapes.items()]
        for model in models:
            toolkit._own[model.kind] = model
            toolkit._networks[model] = Inventing(model, toolkit.device)
        for make in makers.values():
            decode(make(toolkit=toolkit), toolkit=toolkit)
        for path, model in zip(paths, models, strict=True):
            path.write_bytes(model.to_bytes())
    toolkit = Toolkit(device="cpu", threads=1, weights=paths)
    named = ((f"builtin-{name}", partial(make, toolkit=toolkit)) for name, make in makers.items())
    add(folder, named, toolkit)


def typed(position, colour, peak, **settings):
    small = sample_cloud(16)
    rgb = (small.rgb * (peak / 255)).astype(colour)
    properties = {kind: (np.arange(len(small)) ** 2 % 120).astype(kind) for kind in TYPES}
    cloud = PointCloud(small.xyz.astype(position), rgb, properties)
    return encode(cloud, codec="builtin", **settings)


def edited(data, header=(), tile=()):
    stream = container.unpack(data)
    changed = [replace(stream.tiles[0], **dict(tile)), *stream.tiles[1:]]
    return container.pack(
        Stream(replace(stream.header, **dict(header)), changed, stream.content_check)
    )


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def zeros(*counts, **header):
    """Tiles without cells or columns, whose points are all at the origin."""
    cloud = PointCloud(np.zeros((1, 3), np.uint8))
    plain = container.unpack(encode(cloud, codec="builtin")).header
    return container.pack(Stream(replace(plain, **header), list(map(Tile, counts)), 0))


def wide(extent):
    xyz = np.linspace(0, extent, 40).astype(np.int32)[:, None] // (1, 3, 1000)
    with patch.object(tiles, "TILE_EXTENT", 1 << 22):
        return encode(painted(xyz), codec="builtin", lossless=True)


def bytes_named(count):
    return {"properties": {f"{n:x}": np.dtype("u1") for n in range(count)}}


def decodable():
    def coded(make, codec="builtin", **settings):
        return lambda: encode(make(), codec=codec, **settings)

    yield "builtin-million_quality1", coded(partial(surface, 710), quality=1)  # two real tiles
    for quality in 6, 7:
        yield f"builtin-million_quality{quality}", coded(partial(surface, 660), quality=quality)
    yield "builtin-large_lossless", coded(partial(surface, 400), lossless=True)
    for codec in "builtin", "tmc13":
        yield f"{codec}-sweep_lossless", coded(sweep, codec, lossless=True)
        yield f"{codec}-sweep", coded(sweep, codec, quality=6)
        yield f"{codec}-scattered_lossless", coded(scattered, codec, lossless=True)
        yield f"{codec}-scattered", coded(scattered, codec, quality=4)
        yield f"{codec}-harsh_lossless", coded(partial(harsh, 80), codec, lossless=True)
        for qp in 4, 11.125, 18.25, 25.5, 32.625, 39.75, 45.875, 51:
            make = partial(forced, harsh(40), [], 700, codec=codec, scale=1, qp=qp)
            yield f"{codec}-harsh_qp{int(qp)}", make
    yield (
        "builtin-contrast",
        coded(lambda: sheets(60_000, 60_000, 1), scale=1, qp=4, enhance="none"),
    )
    for lone in 630, 631:  # either side of `descent._LONELY`
        yield f"builtin-lonely{lone}", coded(partial(paired, lone, 10), scale=1, qp=20)
    for lone in 300, 301:  # either side of `lms._SURFACE`
        yield f"builtin-surface{lone}", coded(partial(paired, lone, 300), lossless=True)
    for qp in 7, 8, 9:
        make = coded(partial(harsh, 72), scale=1, qp=qp, enhance="none")
        yield f"builtin-step{qp}", make
    yield "builtin-amplified", coded(amplified, lossless=True)
    yield "builtin-lattice", coded(surveyed, lossless=True)
    foam = painted(voxels(np.random.default_rng(6).random((400_000, 3)) * 200))
    options = {"scale": "1/8", "qp": 51, "enhance": "geometry"}
    yield "builtin-covering_most", partial(forced, foam, [(0, 1, 1, 0, 10)], 1 << 20, **options)
    yield "builtin-thin_lossless", coded(partial(thinned, 128, 0.2), lossless=True)
    for scale, blocks in ("1/8", 4), ("2/13", 4), ("1/4", 3), ("3/7", 3), ("1/2", 2), ("4/5", 2):
        yield f"builtin-choices{scale.replace('/', '_')}", partial(every_choice, scale, blocks)
    for doubt in 0, 200, 300, 1024:
        yield f"builtin-doubt{doubt}", partial(doubting, doubt)
    for name, counts, settings in (
        ("pieces_low", (-180_000, 40_000, 180_000), {"scale": 1, "qp": 30}),
        ("pieces_high", (179_999, 40_000, 180_001), {"lossless": True}),
        ("pieces_few", (180_000, 40_000, 179_999), {"scale": 1, "qp": 30}),
        ("pieces_coarse", (180_000, 40_000, 180_000), {"scale": 1, "qp": 30.125}),
    ):
        yield f"tmc13-{name}", coded(partial(sheets, *counts), "tmc13", enhance="none", **settings)
    for position, colour, peak in ("u1", "f4", 1), ("f2", "u2", 65535), ("i8", "f8", 255):
        yield f"builtin-types_{position}", partial(typed, position, colour, peak, quality=9)
    yield "builtin-types_lossless", partial(typed, "u4", "i2", 30_000, lossless=True)

    yield "builtin-limit_tile_points", partial(zeros, 1_300_000)
    yield "builtin-limit_properties", partial(zeros, 2, **bytes_named(1024))
    yield "builtin-limit_tile_width", partial(wide, 1 << 20)
    yield "builtin-limit_scale", coded(scattered, scale="1/1024")
    yield "builtin-limit_numerator", coded(partial(surface, 32), scale="1023/1024")
    small = sample_cloud(24)
    far = np.concatenate([small.xyz.astype(np.int64) * (1, -1, 1) + n for n in (40 - 2**44, 2**43)])
    yield "builtin-limit_reach", coded(lambda: painted(far), scale="1/2")
    exact = encode(PointCloud(small.xyz.astype(np.int64)), codec="builtin", lossless=True)
    grid = replace(container.unpack(exact).header.grid, bits=45)
    yield (
        "builtin-limit_origin",
        partial(edited, exact, {"grid": grid}, {"origin": (2**44 + 1,) * 3}),
    )


def refusable():
    """Each is one step past what a stream may be. All but the first three have a good checksum."""
    small = sample_cloud(32)
    lossy = forced(small, [(8, 1, 0, 0, 100)], 9999, scale="1/2", qp=30)
    refined = forced(small, [], 9999, quality=7)
    plain = encode(small, codec="builtin", scale="1/2", enhance="none")
    exact = encode(PointCloud(small.xyz.astype(np.int64)), codec="builtin", lossless=True)
    header, (tile,) = container.unpack(lossy).header, container.unpack(lossy).tiles
    (whole,) = container.unpack(exact).tiles
    yield "cut_short", lossy[:-1]
    yield "flipped_bit", lossy[:40] + bytes([lossy[40] ^ 1]) + lossy[41:]
    yield "other_magic", b"PCF" + lossy[3:]
    yield "version_0", sealed(b"PCE\0" + lossy[4:-4])
    yield "content_check", sealed(lossy[:-8] + bytes(4))
    yield "unknown_flag", sealed(lossy[:4] + bytes([lossy[4] | 128, 1]) + lossy[5:-4])
    yield "unknown_type", sealed(lossy[:5] + b"\x0b" + lossy[6:-4])
    yield "unknown_section", sealed(lossy[:-8] + b"\x0a\x01\x00" + lossy[-8:-4])
    yield "section_order", sealed(lossy[:-8] + b"\x03\x03\x01ab" + lossy[-8:-4])
    yield "density", forced(small, [(64, 1, 0, 0, 100)], 9999, scale="1/2")
    with patch.object(Settings, "scale_and_qp", lambda _: (Fraction(1), 51.125)):
        beyond = encode(small, codec="builtin", qp=51)
    yield "qp_high", beyond
    with patch.object(container, "_pack_qp", lambda qp: 8 * 64 + qp - 1):
        beyond = encode(small, codec="builtin", qp=5)
    yield "qp_eighths", beyond
    yield "no_points", zeros()
    yield "tile_points", zeros(1_300_001)
    yield "points", zeros(*[1_250_000] * 400, 1)
    yield "properties", zeros(2, **bytes_named(1025))
    yield "tile_width", wide((1 << 20) + 1)
    for name, data, changes in (
        ("scale_small", plain, {"scale": Fraction(1, 1025)}),
        ("scale_large", plain, {"scale": Fraction(3, 2)}),
        ("poge_scale", lossy, {"scale": Fraction(127, 1024)}),
        ("refinement_scale", refined, {"scale": Fraction(2, 3)}),
        ("qp_low", plain, {"qp": 3.875}),
        ("doubt", doubting(1024), {"doubt": 1025}),
        ("bits", lossy, {"grid": replace(header.grid, bits=46)}),
        ("other_codec", lossy, {"codec_identity": b"\0\0"}),
        ("other_model", lossy, {"models": {**header.models, "poge": b"\0\0"}}),
    ):
        yield name, edited(data, header=changes)
    for name, data, changes in (
        ("origin", exact, {"origin": (2**44 + 2, 0, 0)}),
        ("block", lossy, {"choice": Choice(8, block=2)}),
        ("choice", lossy, {"choice": Choice(8, block=4)}),
        ("poge_count", lossy, {"points": 8 * tile.cells + 1}),
        ("plain_count", plain, {"points": tile.cells + 1}),
        ("cells", exact, {"cells": whole.cells - 1, "points": whole.cells - 1}),
        ("repeats", exact, {"points": whole.points + 1}),
        ("odd_words", exact, {"geometry": whole.geometry + b"\0"}),
        ("column_place", exact, {"columns": {3: b"\0"}}),
        ("column_data", exact, {"columns": {0: b"\0golden"}}),
    ):
        yield name, edited(data, tile=changes)


def add(folder, makers, toolkit=None):
    for name, make in makers:
        if not any(folder.glob(f"{name}-*.bin")):
            data = make()
            (folder / f"{name}-{digest(decode(data, toolkit=toolkit))}.bin").write_bytes(data)


if __name__ == "__main__":
    for name in "shipped", "refused":
        (HERE / name).mkdir(exist_ok=True)
    own_streams()
    add(HERE / "shipped", decodable())
    for name, data in refusable():
        with suppress(FileExistsError), (HERE / "refused" / f"{name}.bin").open("xb") as file:
            file.write(data)
