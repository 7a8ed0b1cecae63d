"""What of a cloud is coded, and whether it can bear resampling."""

from dataclasses import replace

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.pipeline.settings import Settings

SURFACE_POINTS = 1000
"""A cloud with fewer has no surface to speak of."""
_SPLAT_PROPERTIES = {"opacity", "scale_0", "rot_0"}


def select(cloud: PointCloud, settings: Settings) -> PointCloud:
    """The cloud without what `drop` or `only` leave out."""
    if not len(cloud):
        raise InputError("the cloud has no points")
    present = ["rgb"] * (cloud.rgb is not None) + list(cloud.properties)
    # What no stream holds, by the name that drops it, such as "remark" for "remark texts".
    unheld = {
        what.rsplit(" ", 1)[0]: f"{count:,} {what}"
        for what, count in cloud.left_out.items()
        if count and (what == "faces" or what.endswith((" texts", " lists")))
    }
    # Scripts name the same things for every file, so colour and faces may be absent.
    for name in [*settings.drop, *(settings.only or ())]:
        if name not in ("xyz", "rgb", "faces", *present, *unheld):
            raise InputError(f"the cloud has no {name!r}: it has {', '.join(['xyz', *present])}")
    if "xyz" in settings.drop:
        raise InputError("positions cannot be dropped")

    def kept(name: str) -> bool:
        return name not in settings.drop if settings.only is None else name in settings.only

    for name, what in unheld.items():
        if settings.lossless and kept(name):
            raise InputError(
                f"the file has {what}, which a stream cannot hold: "
                f"give --drop {name} to keep the rest losslessly"
            )
    properties = {name: values for name, values in cloud.properties.items() if kept(name)}
    return replace(cloud, rgb=cloud.rgb if kept("rgb") else None, properties=properties)


def is_lossless(cloud: PointCloud, settings: Settings) -> bool:
    """Lossless is the default where resampling would ruin the data."""
    fragile = len(cloud) < SURFACE_POINTS or cloud.properties.keys() >= _SPLAT_PROPERTIES
    return settings.lossless or (fragile and not settings.asks_for_lossy)
