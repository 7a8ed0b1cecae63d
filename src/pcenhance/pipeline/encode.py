"""A cloud to a stream: grid, tiles, then each tile through the codec and the enhancement stages."""

from dataclasses import replace
from fractions import Fraction

from pcenhance.cloud import PointCloud, colour_range
from pcenhance.grid import tiles
from pcenhance.grid.voxelising import choose_grid
from pcenhance.pipeline import selection
from pcenhance.pipeline.progress import Progress, part_of, unwatched
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.tile_encoder import TileEncoder, verbatim_tiles
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import container
from pcenhance.stream.contents import Header, Stream
from pcenhance.threads import limited_openmp


def encode(
    cloud: PointCloud, settings: Settings, toolkit: Toolkit, progress: Progress = unwatched
) -> bytes:
    lossless = selection.is_lossless(cloud, settings)
    cloud = selection.select(cloud, settings)
    codec = toolkit.codec(settings.codec)
    scale, qp = (Fraction(1), None) if lossless else settings.scale_and_qp()
    with limited_openmp(toolkit.threads):
        header = Header(
            codec=codec.name,
            codec_identity=codec.identity,
            scale=scale,
            lossless=lossless,
            position_type=cloud.xyz.dtype,
            grid=choose_grid(cloud, settings.voxel_size, lossless=lossless),
            properties={name: values.dtype for name, values in cloud.properties.items()},
            metadata=cloud.metadata,
        )
        if cloud.rgb is not None:
            peak = colour_range(cloud.rgb)
            header = replace(header, colour_type=cloud.rgb.dtype, colour_peak=peak, qp=qp)
        split = tiles.split(cloud.xyz, header.grid, scale, tiles.TILE_POINTS)
        encoder = TileEncoder(cloud, split.tiles, header, codec, toolkit, settings.enhance)
        coded = []
        for index in range(len(split.tiles)):
            coded += encoder.encode(index, part_of(progress, index, len(split.tiles)))
        coded += verbatim_tiles(cloud.take(split.strays), header)
    if any(tile.choice for tile in coded):
        header = replace(header, poge_identity=toolkit.network("poge").model.identity)
    if any(any(tile.strengths) for tile in coded):
        header = replace(header, poae_identity=toolkit.network("poae").model.identity)
    return container.pack(Stream(header, coded, encoder.content_check))
