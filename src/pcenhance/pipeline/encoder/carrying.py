"""Giving a tile's decoded points their colours and properties."""

from fractions import Fraction

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.enhance.poge import SUBSTEPS, nearest_voxels
from pcenhance.enhance.recolor import da_knn
from pcenhance.grid import morton, scaling
from pcenhance.grid.merging import merge
from pcenhance.grid.rows import distinct_rows
from pcenhance.grid.tiles import CoarseTile
from pcenhance.pipeline.encoder import exact
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.voxelised import Voxelised
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.roles import normal_names
from pcenhance.stream.contents import Header
from pcenhance.stream.tool import Tool
from pcenhance.tools.normals import DEGREE, Normals
from pcenhance.tools.placement import Placed
from pcenhance.tools.rows import voxel_fields

_DEGREES = 2.5
"""The mean error of normals at the default scale. It grows with the cells."""
_MOST_DEGREES = 20
_UNIT = 0.02  # how far from 1 the length of a normal may be


def cell_colours(
    source: Voxelised, rgb: np.ndarray, tile: CoarseTile, scale: Fraction
) -> np.ndarray:
    return merge(scaling.cells_of(source.voxels, scale) - tile.origin).mean_colours(rgb)


def colours(
    source: Voxelised,
    rgb: np.ndarray,
    tile: CoarseTile,
    scale: Fraction,
    placed: Placed,
    threads: int,
) -> np.ndarray:
    """The 8-bit colours that the decoded points should have."""
    if len(placed.voxels) == len(tile.cells):
        return cell_colours(source, rgb, tile, scale)
    targets = nearest_voxels(placed.positions)
    return da_knn(source.distinct_voxels, source.merged.mean_colours(rgb), targets, threads)


def nearest_rows(source: Voxelised, placed: Placed) -> np.ndarray:
    """For each decoded point, the input point that is nearest on the grid."""
    firsts = np.unique(distinct_rows(source.cloud.xyz)[1], return_index=True)[1]
    firsts.sort()
    tree = KDTree(_on_grid(source).take(firsts, axis=0))
    return firsts[tree.query(placed.positions / SUBSTEPS)[1]]


def own_rows(source: Voxelised, tile: CoarseTile, scale: Fraction, placed: Placed) -> np.ndarray:
    """For the one decoded point of each cell, the nearest input point of that cell.

    No input point is then used twice.
    """
    keys = morton.to_keys(scaling.cells_of(source.voxels, scale) - tile.origin)
    cells = np.searchsorted(tile.cells, keys)
    squares = np.square(_on_grid(source) - placed.positions[cells] / SUBSTEPS).sum(axis=1)
    order = np.lexsort((squares, cells))
    return order[morton.run_starts(cells[order])]


def _on_grid(source: Voxelised) -> np.ndarray:
    lattice = source.grid.lattice
    return (source.cloud.xyz - np.array(lattice.offset)) / lattice.scale


def property_tools(
    source: Voxelised,
    rows: np.ndarray,
    placed: Placed,
    scale: Fraction,
    header: Header,
    rounding: Rounding,
    toolkit: Toolkit,
) -> tuple[list[Tool], list[np.ndarray]]:
    """For the properties of some `rows`: the tools, and what they add to the content check."""
    carried, lattices = rounding.apply(source.cloud.take(rows))
    places = {name: at for at, name in enumerate(carried.properties, 1 + header.coloured)}
    tools, checked = list[Tool](), []
    names = normal_names(places)
    if names and not rounding.steps.keys() & set(names):
        vectors = np.stack([carried.properties[name] for name in names], axis=1)
        if all(carried.properties[name].dtype.kind == "f" for name in names) and _are_units(
            vectors
        ):
            from pcenhance.codecs import normals

            accuracy = round(DEGREE * min(_DEGREES / (2 * scale), _MOST_DEGREES))
            data, decoded = normals.encode(
                placed.positions, vectors.astype(np.float64), accuracy / DEGREE
            )
            tools.append(Normals(tuple(places.pop(name) for name in names), accuracy, data))
            checked.append(decoded)
    if values := {place: carried.properties[name] for name, place in places.items()}:
        given = voxel_fields(placed.positions)
        tools.append(exact.rows_tool(header, values, toolkit, given=given, lattices=lattices))
        checked += values.values()
    return tools, checked


def _are_units(vectors: np.ndarray) -> bool:
    """Or absent, as zeros or NaN. Other lengths may mean something, and are kept."""
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.sqrt(np.square(vectors, dtype=np.float64).sum(axis=1))
    return not ((np.abs(lengths - 1) > _UNIT) & (lengths != 0)).any()
