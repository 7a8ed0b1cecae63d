"""The paper's three losses (section 3.3), and the terms that tie new points to the surface."""

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor

from pcenhance.training.upsample_surface import gather

_REGIONS = 128
_REGION_POINTS = 8
_SIMILAR_REGIONS = 3  # Eq. 9's m


def global_shape(sparse: Tensor, thinned: Tensor) -> Tensor:
    """Eq. 7, squared, between (N, 3) input points and as many output points."""
    source, result = sparse.double().T.cov(), thinned.double().T.cov()
    ridge = 1e-3 * source.trace() * torch.eye(3, device=source.device)  # flat patches are singular
    whiten = torch.linalg.inv(torch.linalg.cholesky(source + ridge))
    return torch.linalg.eigvalsh(whiten @ (result + ridge) @ whiten.T).log().square().sum().float()


def local_structure(dense: Tensor, tree: KDTree, rng: np.random.Generator) -> Tensor:
    """Eq. 9 on some regions of (M, 3) points, each centred, scaled and sorted by distance."""
    centres = dense[rng.permutation(len(dense))[:_REGIONS]]
    regions = gather(dense, _nearest(tree, centres, _REGION_POINTS))
    regions = regions - regions.mean(1, keepdim=True)
    grams = (regions @ regions.mT).flatten(1) / (regions.square().sum((1, 2))[:, None] + 1e-12)
    with torch.no_grad():
        similar = torch.cdist(grams, grams).topk(_SIMILAR_REGIONS + 1, largest=False).indices
    return length(grams[:, None] - grams.detach()[similar[:, 1:]]).mean()


def uniform(dense: Tensor, tree: KDTree, expected: Tensor) -> Tensor:
    """PU-GAN's (d − d0)² / d0 for each point's nearest neighbour, in units of its (M,) d0."""
    nearest = dense.index_select(0, _nearest(tree, dense, 2)[:, 1])
    return (length((dense - nearest) / expected[:, None]) - 1).clamp(max=1).square().mean()


def chamfer(copies: Tensor, cells: Tensor) -> Tensor:
    """(N,) the unsquared Chamfer distance between (N, r, 3) new points and (N, s, 3) true ones."""
    with torch.no_grad():
        distances = torch.cdist(copies, cells)
        there, back = (distances.argmin(axis)[..., None].expand(-1, -1, 3) for axis in (2, 1))
    stray, missing = copies - cells.gather(1, there), cells - copies.gather(1, back)
    return length(stray).mean(1) + 2 * length(missing).mean(1)


def point_to_plane(errors: Tensor, normals: Tensor) -> Tensor:
    """(M,) the distance to the target's plane, and a little of that to the target itself."""
    return length((errors * normals).sum(-1, keepdim=True)) + 0.5 * length(errors)


def misalignment(normals: Tensor, targets: Tensor) -> Tensor:
    """(M,) the sine of the angle, since normals have no sign."""
    return length(torch.linalg.cross(normals, targets))


def deviance(logs: Tensor, sizes: Tensor) -> Tensor:
    """Poisson's, for the logs of predicted sizes. It is least at the mean, so sums come right."""
    return logs.exp() - sizes - sizes * (logs - (sizes + 1e-6).log())


def length(vectors: Tensor) -> Tensor:
    """Rounded off at zero, where the plain length has no gradient."""
    return (vectors.square().sum(-1) + 2e-5).sqrt()


def _nearest(tree: KDTree, points: Tensor, count: int) -> Tensor:
    rows = tree.query(points.detach().cpu().numpy(), k=count)[1]
    return torch.from_numpy(rows.astype(np.int64)).to(points.device)
