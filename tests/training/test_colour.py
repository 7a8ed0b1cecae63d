import numpy as np
import pytest
import torch

from pcenhance.codecs.builtin import colour
from pcenhance.codecs.builtin.colour.network import Shape
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.nn.devices import CpuDevice
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.weights import Model
from pcenhance.training import loop
from pcenhance.training.colour import ColourTask
from pcenhance.training.corpus import Corpus, Sample

CPU = torch.device("cpu")
TINY = Shape(light=(16,), heavy=(16, 16))


def sheet(side):
    voxels = morton.voxel_set(np.indices((side, side, 1)).reshape(3, -1).T)
    x, y, _ = morton.to_xyz(voxels).T
    shade = 120 + 60 * np.sin(x / 3) + 50 * np.cos(y / 5)
    return Sample("cloud", voxels, (shade[:, None] * [1, 0.8, 0.5]).astype(np.uint8))


def test_training_lowers_the_rate_and_exports_a_working_model(tmp_path):
    sample = sheet(48)
    task = ColourTask(Corpus([sample], [sample]), CPU, TINY)
    before = task.validate()
    after = loop.fit(task, loop.Schedule(0, steps=60, rate=0.01), tmp_path / "state").validation
    assert after["bits a voxel at QP 34"] < 0.75 * before["bits a voxel at QP 34"]
    assert after["RGB PSNR at QP 34"] > before["RGB PSNR at QP 34"] - 1

    (tmp_path / "weights").write_bytes(task.export())
    ops = ExactOps(Model.load(tmp_path / "weights"), CpuDevice(1))
    data, decoded = colour.encode(ops, sample.voxels, sample.rgb, 28)
    assert ops.model.kind == "colour"
    np.testing.assert_array_equal(colour.decode(ops, data, sample.voxels, 28), decoded)


def test_a_seed_fixes_the_weights(tmp_path):
    exports = []
    for name in "ab":
        task = ColourTask(Corpus([sheet(20)], []), CPU, TINY)
        loop.fit(task, loop.Schedule(0, steps=3), tmp_path / name)
        exports.append(task.export())
    assert exports[0] == exports[1]


def test_data_without_colour_are_refused():
    bare = Sample("cloud", sheet(8).voxels, None)
    with pytest.raises(InputError, match="no colours"):
        ColourTask(Corpus([bare], [bare]), CPU)
