"""The ways to code a cloud that a benchmark compares, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pcenhance
from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13 import anchor, locate
from pcenhance.codecs.tmc13.units import Kind
from pcenhance.errors import Tmc13Error
from pcenhance.pipeline.toolkit import ALL_KINDS, Toolkit
from pcenhance.report import archives
from pcenhance.report.plan import Recipe

INSTALL = 'pip install ".[report]"'
NEEDS = {"tmc13": "tmc3", "plain": "tmc3", "trisoup": "tmc3", "draco": "DracoPy", "laz": "lazrs"}


@dataclass(frozen=True)
class Coded:
    bytes: int
    colour_bytes: int | None
    decode: Callable[[], PointCloud]
    """From the stream's bytes alone."""


def installed(toolkit: Toolkit) -> tuple[dict[str, str], dict[str, str]]:
    """The identity of each thing that results depend on, and the reason for each that is absent."""
    identities = {name: metadata.version(name) for name in ("pcenhance", "lazrs")}
    identities |= {kind: toolkit.identity(kind).hex() for kind in ALL_KINDS}
    absent = {}
    try:
        locate.find(toolkit.tmc3)
    except Tmc13Error as error:
        locate.configured(toolkit.tmc3)  # one that was named and is not there is an error
        absent["tmc3"] = str(error)
    else:
        identities["tmc3"] = toolkit.codec("tmc13").identity.hex()
    if find_spec("DracoPy"):
        identities["DracoPy"] = metadata.version("DracoPy")
    else:
        absent["DracoPy"] = f"DracoPy is not installed: {INSTALL}"
    return identities, absent


def dependencies(recipe: Recipe) -> list[str]:
    """The names, among the identities, that a point depends on."""
    program = [NEEDS[recipe.method]] if recipe.method in NEEDS else []
    return ["pcenhance", *program, *recipe.models]


def code_ours(cloud: PointCloud, recipe: Recipe, toolkit: Toolkit) -> Coded:
    settings: dict[str, Any]
    if recipe.quality is not None:
        settings = {"quality": recipe.quality}
    elif recipe.lossless:
        settings = {"lossless": True}
    else:
        enhance = "all" if recipe.poae else "geometry" if recipe.poge else "none"
        settings = {"scale": recipe.scale, "qp": recipe.qp, "enhance": enhance}
    data = pcenhance.encode(cloud, codec=recipe.method, toolkit=toolkit, **settings)
    colour_bytes = pcenhance.describe(data).section_bytes["colour"]
    return Coded(len(data), colour_bytes, lambda: pcenhance.decode(data, toolkit=toolkit))


def code_archive(cloud: PointCloud, method: str) -> Coded:
    data, unpacked = (archives.laz if method == "laz" else archives.xz)(cloud)
    return Coded(len(data), None, unpacked)


def code_plain(ply: Path, recipe: Recipe, toolkit: Toolkit, *, planar: bool) -> Coded:
    tmc3, qp = locate.find(toolkit.tmc3), None if recipe.qp is None else int(recipe.qp)
    if recipe.node_bits is None:
        stream = anchor.encode(tmc3, ply, recipe.scale, qp, planar=planar, colour=recipe.colour)
    else:
        stream = anchor.encode_trisoup(tmc3, ply, recipe.node_bits, qp, planar=planar)
    colour_bytes = stream.bytes_of(Kind.ATTRIBUTE)
    return Coded(
        len(stream.data), colour_bytes, lambda: PointCloud(*anchor.decode(tmc3, stream)[0])
    )


def code_draco(cloud: PointCloud, scale: Fraction) -> Coded:
    from pcenhance.report import draco

    data = draco.encode(cloud, scale)
    return Coded(len(data), None, lambda: draco.decode(data))
