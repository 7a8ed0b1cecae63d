import pytest

from pcenhance.report.results import Cloud, Curve, Input, Point


@pytest.fixture
def made_up():
    """Makes a cloud from each series' (bytes, dB) points, which serve every PSNR."""

    def point(size, db):
        psnrs = {f"{name}_psnr": db for name in ("d1", "d2", "y", "yuv")}
        sizes = {"bytes": size, "colour_bytes": size, "bpp": size / 125}
        return Point(step="quality 1", scale="1/2", decoded_points=1000, **sizes, **psnrs)

    def make(curves, name="a.ply"):
        given = Input("0", 1000, 1023)
        curves = tuple(Curve(s, tuple(point(*p) for p in points)) for s, points in curves.items())
        return Cloud(
            name=name,
            coloured=True,
            raw=given,
            voxels=given,
            voxel_size=1,
            planar=False,
            curves=curves,
        )

    return make
