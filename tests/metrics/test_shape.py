import numpy as np
import pytest
import trimesh

from pcenhance.errors import InputError
from pcenhance.metrics.shape import distances_to_triangles, point_to_face, shape_metrics

X_PAIR = np.array([[1.0, 0, 0], [-1, 0, 0]])


def test_distances_are_squared_and_summed_over_both_ways():
    shape = shape_metrics(X_PAIR, np.vstack([X_PAIR, [[0, 0.5, 0], [0, -0.5, 0]]]))
    assert shape.cd == pytest.approx(1.25 / 2)
    assert shape.hd == pytest.approx(1.25)
    assert shape.jsd == pytest.approx(1.5 - 0.75 * np.log2(3))


def test_each_cloud_is_normalised_on_its_own():
    xyz = np.random.default_rng(0).random((200, 3))
    shape = shape_metrics(xyz, xyz * 50 + 1000)
    assert (shape.cd, shape.hd, shape.jsd) == pytest.approx((0, 0, 0), abs=1e-12)


def test_disjoint_clouds_differ_by_one_bit():
    assert shape_metrics(X_PAIR, X_PAIR[:, ::-1]).jsd == pytest.approx(1)


def test_an_empty_cloud_is_refused():
    with pytest.raises(InputError, match="no points"):
        shape_metrics(X_PAIR, X_PAIR[:0])


@pytest.mark.parametrize("count", [1, 37])
def test_the_search_agrees_with_trying_every_triangle(count):
    rng = np.random.default_rng(1)
    triangles, xyz = rng.normal(size=(count, 3, 3)), rng.normal(size=(40, 3)) * 2
    closest = [trimesh.triangles.closest_point(triangles, np.tile(p, (count, 1))) for p in xyz]
    expected = np.linalg.norm(closest - xyz[:, None], axis=2).min(axis=1)
    assert distances_to_triangles(xyz, triangles) == pytest.approx(expected)


def test_a_collapsed_triangle_is_a_segment():
    assert distances_to_triangles([[0, 3, 4]], X_PAIR[None, [0, 1, 1]]) == pytest.approx([5])


def test_point_to_face_is_in_the_meshs_units(tmp_path):
    trimesh.creation.box(extents=(10, 10, 10)).export(tmp_path / "box.off")
    xyz = np.array([[0, 0, 4], [8, 9, 0]])
    assert point_to_face(xyz, tmp_path / "box.off") == pytest.approx((1 + 5) / 2)


def test_a_missing_or_faceless_mesh_is_refused(tmp_path):
    trimesh.PointCloud(X_PAIR).export(tmp_path / "points.ply")
    for name, cause in (("absent.off", "no such file"), ("points.ply", "no faces")):
        with pytest.raises(InputError, match=cause):
            point_to_face(X_PAIR, tmp_path / name)
