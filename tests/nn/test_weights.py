from dataclasses import replace

import numpy as np
import pytest

from pcenhance.errors import ModelError
from pcenhance.nn.tables import make_tables
from pcenhance.nn.weights import Layer, Model


def model_of(layer):
    return Model("poge", {"width": [1, 2]}, {"a.b": layer}, make_tables())


def test_rounding_keeps_wide_layers_within_the_bound():
    layer = Layer.rounded(np.ones((2000, 3)), np.ones(3))
    assert layer.is_exact()
    assert (layer.weight / 2.0**layer.shift == 1).all()


def test_a_file_round_trips_and_is_named_by_its_content(tmp_path):
    model = model_of(Layer.rounded(np.eye(4), np.arange(4)))
    (tmp_path / "w").write_bytes(model.to_bytes())
    assert Model.load(tmp_path / "w").identity == model.identity
    assert replace(model, shape={"width": [1, 3]}).identity != model.identity
    assert model_of(Layer.rounded(np.eye(4), np.ones(4))).identity != model.identity


def test_a_layer_that_could_round_is_refused(tmp_path):
    layer = Layer(np.full((200, 1), 127, np.int8), np.int32([0]), np.uint8([0]))
    (tmp_path / "w").write_bytes(model_of(layer).to_bytes())
    with pytest.raises(ModelError, match="exact arithmetic"):
        Model.load(tmp_path / "w")


@pytest.mark.parametrize("content", [None, b"", b"not weights at all"])
def test_other_files_are_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "w").write_bytes(content)
    with pytest.raises(ModelError, match="cannot read"):
        Model.load(tmp_path / "w")
