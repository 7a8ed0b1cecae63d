"""Telling the points that belong to no surface, and to no thin thing such as a wire."""

import numpy as np

from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.shapes import dots, shapes_of
from pcenhance.upsampling.slices import Over

_COMPANY = 3  # a point's reach is the distance to this neighbour, so three together are strays too
_NEAR, _PLANE, _AROUND = 8, 13, 25  # sizes of neighbourhoods, the point itself included
_LINE = 5
_ALONE = 2.5  # times the neighbours' reach; one point in 10,000 of a random sample is that far out
_ALOFT = 0.55  # times the neighbours' reach, from their plane
_THICKNESSES = 6  # of that plane
_REMOTE = 5  # times the cloud's usual reach
_LUMPY = 0.1  # the least variance as a share of the greatest
_THIN = 0.01  # the same, across a line or a sheet


def find_strays(xyz: np.ndarray, over: Over) -> np.ndarray:
    """(N,) whether each of at least 25 distinct points is a stray."""
    tree = Tree(xyz)

    def look(rows: slice) -> tuple[np.ndarray, ...]:
        squares, table = tree.nearest(xyz[rows], _NEAR)
        normals = shapes_of(xyz, table[:, 1:])[1][:, 2]
        height = np.abs(dots(xyz[table[:, 1]] - xyz[rows], normals))
        return height, np.sqrt(squares[:, _COMPANY]), table

    height, reach, near = over(len(xyz), look)
    (local,) = over(len(xyz), lambda rows: (np.sort(reach[near[rows, 1:]])[:, _COMPANY - 1],))
    remote = reach > _REMOTE * np.median(reach)
    suspects = np.flatnonzero(remote | (height > _ALOFT * local) | (reach > _ALONE * local))
    lumpiness, strays = np.zeros(len(xyz)), np.zeros(len(xyz), bool)

    def judge(rows: slice) -> tuple[np.ndarray, ...]:
        own = suspects[rows]
        squares, table = tree.nearest(xyz[own], _AROUND)
        reaches = np.sort(reach[table[:, 1:]])
        usual = reaches[:, _AROUND // 2]
        alone = reach[own] > _ALONE * usual
        alone |= remote[own] & (reach[own] > _REMOTE * reaches[:, _COMPANY])
        variances, frames = shapes_of(xyz, table[:, 1:_PLANE])
        heights = np.sort(dots(xyz[table[:, 1:_PLANE]] - xyz[own, None], frames[:, None, 2]))
        least = np.maximum(_ALOFT * usual, _THICKNESSES * np.sqrt(variances[:, 2]))
        aloft = np.abs(heights[:, _PLANE // 2]) > least
        # From afar a whole object is one point, and in line with anything.
        beside = reach[own] > _REMOTE * np.sort(reach[table[:, 1:_PLANE]])[:, _COMPANY]
        lumpiness[own] = variances[:, 2] / variances[:, 0]
        return aloft | alone, _is_thin(xyz, squares, table) & ~beside

    apart, thin = over(len(suspects), judge)
    # Far from any surface, a stray's neighbours are other strays, which fill a volume.
    dust = remote[suspects] & (np.sort(lumpiness[near[suspects]])[:, _NEAR // 2] > _LUMPY)
    strays[suspects] = (apart | dust) & ~thin
    if len(suspects) >= _LINE:  # a wire's nearest points may be those of a wall beside it
        lone, found = xyz[suspects], np.flatnonzero(strays)
        strays[found] = ~_is_thin(lone, *Tree(lone).nearest(xyz[found], min(_PLANE, len(lone))))
    return strays


def _is_thin(xyz: np.ndarray, squares: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Whether a point lies on a line or a sheet with its neighbours, and not far from them all."""
    line, sheet = (shapes_of(xyz, table[:, :count])[0] for count in (_LINE, _PLANE))
    on_line = (line[:, 1] < _THIN * line[:, 0]) & (2 * squares[:, 2] < squares[:, _LINE - 1])
    if table.shape[1] < _PLANE:
        return on_line
    on_sheet = (sheet[:, 2] < _THIN * sheet[:, 1]) & (2 * squares[:, 2] < squares[:, _PLANE - 1])
    return on_line | on_sheet
