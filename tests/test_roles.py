import pytest

from pcenhance.roles import Role, identifies, is_quantity, normal_names, role_of


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.NORMAL, "nx normal_x NormalX normals_0 scalar_Nx"),
        (Role.TIME, "gps_time t t_ns Timestamp offset_time"),
        (Role.LABEL, "classification return_number reflector_id PointSourceId ring id"),
        (Role.COLOUR, "alpha"),
        (Role.OTHER, "intensity scan_angle_rank column_4 rot_0 humidity"),
    ],
)
def test_a_role_is_found_under_any_spelling(role, names):
    assert {role_of(name) for name in names.split()} == {role}


def test_normals_are_found_in_any_order():
    assert normal_names(["NormalZ", "a", "NormalX", "NormalY"]) == ("NormalX", "NormalY", "NormalZ")
    assert normal_names(["nx", "ny"]) is None


def test_a_points_own_id_is_told_from_a_shared_label():
    assert identifies("point_id") and identifies("gps_time") and not identifies("point_source_id")
    assert is_quantity("Intensity") and not is_quantity("user_data")
