import numpy as np
import pytest

import pcenhance
from pcenhance.errors import InputError
from pcenhance.training.loop import Schedule
from pcenhance.training.rows_data import split_files
from pcenhance.training.rows_flights import flown
from pcenhance.training.train import train


def survey(seed):
    rng = np.random.default_rng(seed)
    number = np.tile(np.array([1, 1, 2], np.uint8), 1000)
    total = np.tile(np.array([1, 2, 2], np.uint8), 1000)
    z = np.cumsum(rng.normal(size=3000)) + 50 * (number < total)
    columns = flown({"z": z, "return_number": number, "number_of_returns": total}, rng)
    xyz = np.stack([columns.pop(name) for name in "xyz"], axis=1).astype(np.int32)
    intensity = rng.integers(100, size=len(xyz)).astype(np.uint16)
    return pcenhance.PointCloud(xyz, properties=columns | {"intensity": intensity})


def test_training_learns_and_its_weights_code(toolkit, tmp_path):
    (data := tmp_path / "data").mkdir()
    for seed in range(3):
        pcenhance.write(data / f"{seed}.ply", survey(seed))
    sizes, cloud = [], survey(9)
    for steps in 1, 120:
        out = tmp_path / f"after{steps}"
        outcome = train("rows", data, out, Schedule(1, steps=steps), toolkit)
        assert np.isfinite(list(outcome.validation.values())).all()
        own = pcenhance.Toolkit(weights=[out])
        stream = pcenhance.encode(cloud, lossless=True, toolkit=own)
        assert np.array_equal(pcenhance.decode(stream, toolkit=own).xyz, cloud.xyz)
        sizes.append(outcome.validation["bits a value, survey.z"])
    assert sizes[1] < sizes[0] - 0.3


def test_a_site_stays_on_one_side(tmp_path):
    sites = {f"{letter}{number}.laz": letter for letter in "abc" for number in range(3)}
    for name in sites:
        (tmp_path / name).touch()
    lines = ["file\tsite", *(f"{name}\t{site}" for name, site in sites.items())]
    (tmp_path / "SOURCES.tsv").write_text("\n".join(lines))
    training, held_out = ({sites[path.name] for path in part} for part in split_files(tmp_path))
    assert len(training) == 2 and len(held_out) == 1 and not training & held_out


def test_one_site_is_refused(tmp_path):
    (tmp_path / "only.laz").touch()
    with pytest.raises(InputError, match="two sites"):
        split_files(tmp_path)
