"""A stream to a cloud."""

from dataclasses import replace

import numpy as np

from pcenhance.cloud import PointCloud, all_finite
from pcenhance.codecs.base import Codec
from pcenhance.enhance import poae, poge
from pcenhance.enhance.refinement import refine
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.grid.tiles import TILE_EXTENT, CoarseTile, Mosaic
from pcenhance.nn.entropy import Decoder
from pcenhance.pipeline import exact_rows, geometry, gpcc
from pcenhance.pipeline.progress import Progress, part_of, unwatched
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import columns, container
from pcenhance.stream.contents import Header, Tile
from pcenhance.stream.fields import damaged


def decode(data: bytes, toolkit: Toolkit, progress: Progress = unwatched) -> PointCloud:
    if gpcc.recognises(data):
        return gpcc.decode(data, toolkit, progress)
    stream = container.unpack(data)
    header = stream.header
    coded = [tile for tile in stream.tiles if tile.cells]
    decoder = _TileDecoder(header, coded, toolkit)
    # The zeros take no memory until they are written over.
    cloud = exact_rows.prediction(header, stream.points)
    targets, start, index = exact_rows.columns_of(cloud), 0, 0
    for tile in stream.tiles:
        if tile.cells:
            part = decoder.decode(index, tile, part_of(progress, index, len(coded)))
            index += 1
        else:
            part = exact_rows.prediction(header, tile.points)
        exact_rows.restore(part, tile.columns)
        for target, column in zip(targets, exact_rows.columns_of(part), strict=True):
            target[start : start + tile.points] = column
        start += tile.points
    if decoder.content_check != stream.content_check:
        raise StreamError(
            "the decoded points do not match the encoder's checksum: the stream needs another "
            "build of tmc3 or other weights, or was altered"
        )
    if not all_finite(cloud.xyz):
        raise damaged("a position is not finite")
    return replace(cloud, metadata=header.metadata)


class _TileDecoder:
    def __init__(self, header: Header, tiles: list[Tile], toolkit: Toolkit) -> None:
        self.header = header
        self.codec: Codec = toolkit.codec_of_stream(header.codec, header.codec_identity)
        self.networks = {
            kind: toolkit.network_of_stream(kind, identity)
            for kind, identity in header.models.items()
        }
        self.mosaic = Mosaic([self._coarse(tile) for tile in tiles], header.scale)
        self.content_check = 0

    def decode(self, index: int, tile: Tile, progress: Progress) -> PointCloud:
        header = self.header
        progress(0.1)
        placed = self._place(index, tile)
        progress(0.4)
        rgb = None
        if header.colour_type is not None:
            rgb = self.codec.decode_colour(tile.colour, placed.voxels, header.qp)
        self.content_check = geometry.content_check(placed.voxels, rgb, self.content_check)
        progress(0.7)
        if rgb is not None and header.qp is not None and any(tile.strengths):
            ops = self.networks["poae"]
            rgb = poae.enhance(ops, placed.voxels, rgb, header.qp, header.codec, tile.strengths)
        xyz = placed.xyz(header.grid, header.position_type)
        if header.lossless:
            repeats = columns.unpack(tile.repeats, np.zeros(tile.cells, np.uint32))
            counts = repeats.astype(np.int64) + 1
            if counts.sum() != tile.points:
                raise damaged("a tile's repeats do not add up to its points")
            xyz = np.repeat(xyz, counts, axis=0)
            rgb = None if rgb is None else np.repeat(rgb, counts, axis=0)
        progress(1)
        return exact_rows.prediction(header, tile.points, xyz, rgb)

    def _coarse(self, tile: Tile) -> CoarseTile:
        cells = self.codec.decode_geometry(tile.geometry, tile.cells)
        if morton.to_xyz(cells).max() > TILE_EXTENT * self.header.scale:
            raise damaged("a tile is too wide")
        return CoarseTile(np.array(tile.origin), cells)

    def _place(self, index: int, tile: Tile) -> geometry.Placed:
        if (doubt := self.header.doubt) is not None:
            frame = geometry.Frame.of(self.mosaic, index, self.header.grid)
            ops, coder = self.networks["refinement"], Decoder(tile.refinement)
            return frame.place(refine(ops, coder, frame.cells, tile.points, doubt, None))
        if (choice := tile.choice) is None:
            return geometry.plain(self.mosaic, index, self.header.grid)
        frame = geometry.Frame.of(self.mosaic, index, self.header.grid)
        candidates = poge.predict(self.networks["poge"], frame.cells, choice.density, choice.views)
        return frame.place(candidates.ranked(choice.evenness, choice.block).top(tile.points))
