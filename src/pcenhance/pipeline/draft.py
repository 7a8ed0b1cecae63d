"""Encoding in two steps, so that several QPs can be tried on one geometry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from pcenhance.cloud import PointCloud, colour_range
from pcenhance.codecs.base import Codec
from pcenhance.enhance import poae, poge_network, refinement
from pcenhance.grid import morton, tiles
from pcenhance.grid.voxelising import Grid
from pcenhance.pipeline.geometry import content_check
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.tile_encoder import Shaped, TileEncoder, verbatim_tiles
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import container
from pcenhance.stream.contents import Header, Stream


@dataclass(frozen=True, eq=False)
class Job:
    """A cloud, and what it is coded with at any rate."""

    cloud: PointCloud
    grid: Grid
    codec: Codec
    toolkit: Toolkit
    enhance: str
    thrifty: bool = False
    """See `placing.enhanced`."""
    refines: bool = False
    """Whether, on a dense cloud, refinement stands in for the scales between 1/2 and 1."""
    skips_poge: bool = False

    def draft(self, scale: Fraction | None, progress: Progress = unwatched) -> "Draft":
        """Code the geometry and the properties; losslessly if there is no scale."""
        cloud, doubt, ops = self.cloud, None, None
        if scale is not None and self.enhance != "none" and poge_network.MIN_SCALE <= scale < 1:
            if self.refines and scale > refinement.SCALE and self._is_dense():
                scale, doubt = refinement.SCALE, refinement.doubt_for(scale)
                ops = self.toolkit.network("refinement")
            elif not self.skips_poge:
                ops = self.toolkit.network("poge")
        header = Header(
            codec=self.codec.name,
            codec_identity=self.codec.identity,
            scale=scale or Fraction(1),
            lossless=scale is None,
            position_type=cloud.xyz.dtype,
            grid=self.grid,
            doubt=doubt,
            properties={name: values.dtype for name, values in cloud.properties.items()},
            metadata=cloud.metadata,
        )
        if cloud.rgb is not None:
            peak = colour_range(cloud.rgb)
            header = replace(header, colour_type=cloud.rgb.dtype, colour_peak=peak)
        split = tiles.split(cloud.xyz, self.grid, header.scale, tiles.TILE_POINTS)
        encoder = TileEncoder(cloud, split.tiles, header, self.codec, ops, self.thrifty)
        shaped = []
        for index in range(len(split.tiles)):
            shaped += encoder.encode(index)
            progress((index + 1) / len(split.tiles))
        shaped += verbatim_tiles(cloud.take(split.strays), header)
        if ops is not None and (doubt is not None or any(part.tile.choice for part in shaped)):
            header = replace(header, models={ops.model.kind: ops.model.identity})
        return Draft(self, header, shaped)

    def _is_dense(self) -> bool:
        """Judged by the largest tile."""
        parts = tiles.split(self.cloud.xyz, self.grid, Fraction(1), tiles.TILE_POINTS).tiles
        if not parts:
            return False
        voxels = self.grid.voxels(self.cloud.xyz.take(max(parts, key=len), axis=0))
        return refinement.suits(morton.voxel_set(voxels - morton.low_corner(voxels)))


@dataclass(frozen=True, eq=False)
class Draft:
    job: Job
    header: Header
    shaped: Sequence[Shaped]

    def finish(self, qp: float | None, progress: Progress = unwatched) -> bytes:
        """The stream, with its colour coded at `qp`, which is None if the draft is lossless."""
        codec, toolkit = self.job.codec, self.job.toolkit
        coded, check = [], 0
        for part in self.shaped:
            tile, decoded = part.tile, None
            if part.rgb is not None:
                data, decoded = codec.encode_colour(part.voxels, part.rgb, qp)
                tile = replace(tile, colour=data)
                if self.job.enhance == "all" and qp is not None:
                    strengths = poae.choose_strengths(
                        toolkit.network("poae"), part.voxels, decoded, qp, codec.name, part.rgb
                    )
                    tile = replace(tile, strengths=strengths)
            check = content_check(part.voxels, decoded, check)
            coded.append(tile)
            progress(len(coded) / len(self.shaped))
        header = self.header if self.header.colour_type is None else replace(self.header, qp=qp)
        if any(any(tile.strengths) for tile in coded):
            identity = toolkit.network("poae").model.identity
            header = replace(header, models={**header.models, "poae": identity})
        return container.pack(Stream(header, coded, check))
