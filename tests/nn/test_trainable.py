import numpy as np
import torch

from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.nn.trainable import TrainableOps


def test_the_convolutions_own_gradient_matches_autograd():
    torch.manual_seed(0)
    level = Level(morton.voxel_set(np.random.default_rng(0).integers(0, 8, (200, 3))))
    ops, x = TrainableOps(torch.device("cpu")), torch.randn(len(level), 4, requires_grad=True)
    quick = ops.conv("layer", x, level.neighbours, 6)
    plain = ops.linear("layer", ops.gather(x, level.neighbours), 6, relu=True)
    gradients = [
        torch.autograd.grad(y.square().sum(), [x, *ops.parameters()]) for y in (quick, plain)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
