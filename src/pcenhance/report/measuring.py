"""Measuring points of one cloud."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13 import exchange
from pcenhance.errors import PcenhanceError
from pcenhance.metrics import Quality, evaluate
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.report import methods, render
from pcenhance.report.framing import facing
from pcenhance.report.meter import Cost, metered
from pcenhance.report.plan import ANCHORS, ARCHIVES, PICTURED, Recipe, Series
from pcenhance.report.results import Point
from pcenhance.report.store import Store
from pcenhance.report.subject import Subject, digest
from pcenhance.threads import limited_openmp

_PSNRS = tuple(f"{name}_psnr" for name in ("d1", "d2", *"yuv", "yuv"))
_FIGURES = (*_PSNRS, "see_through", "pcqm", "iw_ssim")
_WARM_UP_POINTS = 1200
_PICTURE_SIZE = 1100  # a pixel for each voxel of a 10-bit cloud, and a margin


class Measurer:
    """`scratch` is an empty folder that lasts as long as this does."""

    def __init__(self, subject: Subject, toolkit: Toolkit, store: Store, scratch: Path) -> None:
        self._subject, self._toolkit, self._store, self._scratch = subject, toolkit, store, scratch
        self._warm: set[tuple[object, ...]] = set()
        self._qualities: dict[tuple[str, bool], Quality] = {}

    def point(self, recipe: Recipe, *, raw: bool, perceptual: bool) -> Point:
        subject = self._subject
        cloud = subject.whole if recipe.whole else subject.cloud(raw=raw, colour=recipe.colour)
        self._warm_up(cloud, recipe, raw)
        runs_tmc3 = "tmc3" in methods.dependencies(recipe)
        coded, encoding = metered(self._encoder(cloud, recipe), runs_programs=runs_tmc3)
        decoded, decoding = metered(coded.decode, runs_programs=runs_tmc3)

        # The two codecs often decode to the very same cloud.
        given = subject.about.raw if raw else subject.about.voxels
        pair, pictured = f"{given and given.digest} {digest(decoded)}", _is_pictured(recipe)
        with limited_openmp(self._toolkit.threads):
            if recipe.whole:
                found = evaluate(cloud, decoded, d2=False)
            elif (pair, perceptual) in self._qualities:
                found = self._qualities[pair, perceptual]
            else:
                found = subject.reference(raw=raw).evaluate(decoded, perceptual=perceptual)
                self._qualities[pair, perceptual] = found
            if pictured and self._store.picture(pair) is None:
                self._store.keep_picture(pair, render.comparison(cloud, decoded, self._view))
        if recipe.lossless and recipe.method != "laz" and _differs(found, whole=recipe.whole):
            raise PcenhanceError("the lossless decode differs from its input")
        quality = asdict(found)
        figures: dict[str, Any] = {name: _rounded(quality[name], 6) for name in _FIGURES}
        figures |= _costs("encode", encoding) | _costs("decode", decoding)
        return Point(
            scale=str(recipe.scale),
            qp=recipe.qp,
            bytes=coded.bytes,
            bpp=round(8 * coded.bytes / len(cloud), 6),
            colour_bytes=coded.colour_bytes if recipe.colour else None,
            decoded_points=len(decoded),
            threads=self._toolkit.threads,
            picture=pair if pictured else None,
            **figures,
        )

    def _encoder(self, cloud: PointCloud, recipe: Recipe) -> Callable[[], methods.Coded]:
        if recipe.method in ANCHORS:
            planar = self._subject.about.planar
            return partial(methods.code_plain, self._ply, recipe, self._toolkit, planar=planar)
        if recipe.method == "draco":
            return partial(methods.code_draco, cloud, recipe.scale)
        if recipe.method in ARCHIVES:
            return partial(methods.code_archive, cloud, recipe.method)
        return partial(methods.code_ours, cloud, recipe, self._toolkit)

    def _warm_up(self, cloud: PointCloud, recipe: Recipe, raw: bool) -> None:
        """Code a small patch first, so that no point pays for imports or for loading loops."""
        paths = recipe.colour, recipe.lossless, recipe.scale > 0.5, *recipe.models
        kind = raw, recipe.whole, recipe.method, *paths
        if recipe.method in ANCHORS or kind in self._warm:
            return
        offsets = cloud.xyz - cloud.xyz[len(cloud) // 2].astype(np.float64)
        count = min(_WARM_UP_POINTS, len(cloud))
        patch = cloud.take(np.argpartition(np.abs(offsets).sum(axis=1), count - 1)[:count])
        self._encoder(patch, recipe)().decode()
        self._warm.add(kind)

    @cached_property
    def _view(self) -> render.View:
        return facing(self._subject.raw, render.View(size=_PICTURE_SIZE))

    @cached_property
    def _ply(self) -> Path:
        path, cloud = self._scratch / "voxels.ply", self._subject.cloud(raw=False, colour=True)
        exchange.write_input(path, exchange.Points(cloud.xyz, cloud.rgb))
        return path


def _differs(quality: Quality, *, whole: bool) -> bool:
    changed = any(found.worst for found in quality.properties.values()) or (
        whole and quality.missing
    )
    return bool(changed or quality.d1_mse or quality.yuv_psnr not in (None, math.inf))


def _is_pictured(recipe: Recipe) -> bool:
    settings = "mpeg" if recipe.method == "trisoup" else "paper"
    return recipe == Series(recipe.method, settings, recipe.colour).recipes()[PICTURED]


def _costs(step: str, cost: Cost) -> dict[str, float | None]:
    return {f"{step}_{name}": _rounded(value, 3) for name, value in asdict(cost).items()}


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
