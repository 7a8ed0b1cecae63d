"""What a benchmark measures. This module is light, so that `--help` can import it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from pcenhance.pipeline.settings import LADDER, RATES

OURS = ("builtin", "tmc13")
METHODS = {
    "builtin": "Built-in codec",
    "tmc13": "TMC13 codec",
    "plain": "Plain TMC13",
    "trisoup": "Trisoup",
    "draco": "Draco",
    "laz": "LAZ",
    "xz": "xz",
}
ANCHORS = ("plain", "trisoup")
"""The methods that are tmc3 alone."""
ARCHIVES = ("laz", "xz")
"""The methods that code only whole clouds."""
SETTINGS = {
    "paper": "paper's pairs",
    "best": "best pairs",
    "mpeg": "MPEG's settings",
    "ladder": "quality ladder",
    "scales": "more scales",
    "qps": "original geometry",
    "lossless": "lossless",
    "whole": "every column",
}
GIVEN = "given"
"""The settings of a user's own curve, whose method may have any name."""
SWEEPS = ("paper", "ablation", "ladder", "lossless", "whole", "scales", "qps", "margin")
DEFAULT_SWEEPS = SWEEPS[:5]
PARTS = ("geometry", "colour")
OUTPUTS = ("results.json", "results.csv", "report.html")
PICTURED = "r02"
"""The rate that is drawn: coarse enough for the differences to show."""

_SCALES = sorted({scale for scale, _ in RATES.values()} | {Fraction(1, 3), Fraction(2, 3)})
_QPS = (46, 40, 34, 28, 22)
_TRISOUP = {"r01": (5, 40), "r02": (4, 34), "r03": (3, 28), "r04": (2, 22)}
"""The bits of a node's width and the QP at each rate of MPEG's common test conditions."""
_ABLATIONS = {"geometry": ", no PoAE", "none": ", no enhancement"}


@dataclass(frozen=True)
class Recipe:
    """How one point is coded. Two that must give the same stream are equal."""

    method: str
    scale: Fraction
    qp: float | None
    """`None` where colour is lossless or absent."""
    colour: bool
    poge: bool = False
    poae: bool = False
    quality: int | None = None
    """If the encoder is given this, which may mean more than its scale and QP."""
    whole: bool = False
    """Whether the file's own points are coded, with all their properties."""
    node_bits: int | None = None
    """Of the width of Trisoup's nodes."""

    @property
    def lossless(self) -> bool:
        return self.scale == 1 and self.qp is None and self.node_bits is None

    @property
    def models(self) -> list[str]:
        builtin = self.method == "builtin"
        used = {
            "octree": builtin,
            "colour": builtin and self.colour,
            "poge": self.poge,
            "refinement": self.poge and self.quality is not None,
            "poae": self.poae,
            "rows": self.method in OURS,  # any stream may fall back on it
        }
        return [kind for kind in used if used[kind]]


@dataclass(frozen=True)
class Series:
    """One curve of one cloud."""

    method: str
    settings: str
    colour: bool
    """If false, positions alone are coded."""
    enhance: str = "all"
    raw: bool = False
    """Whether a scan went in as it is, and not as voxels."""

    @property
    def label(self) -> str:
        if self.settings == GIVEN:
            return f"As given: {self.method}"
        ablation = _ABLATIONS.get(self.enhance, "")
        return f"{METHODS[self.method]}, {SETTINGS[self.settings]}{ablation}"

    def recipes(self) -> dict[str, Recipe]:
        """By each point's name. The best pairs have none until they are searched for."""
        one = Fraction(1)
        recipes = {
            "paper": {rate: self.recipe(*pair) for rate, pair in RATES.items()},
            "ladder": {f"quality {q}": self.recipe(*pair, q) for q, pair in LADDER.items()},
            "mpeg": {
                rate: replace(self.recipe(one, qp), node_bits=bits)
                for rate, (bits, qp) in _TRISOUP.items()
            },
            "scales": {f"scale {scale}": self.recipe(scale, None) for scale in _SCALES},
            "qps": {f"QP {qp}": self.recipe(one, qp) for qp in _QPS},
            "lossless": {"lossless": self.recipe(one, None)},
            "whole": {"lossless": replace(self.recipe(one, None), whole=True)},
            "best": {},
        }
        return recipes[self.settings]

    def recipe(self, scale: Fraction, qp: float | None, quality: int | None = None) -> Recipe:
        qp = qp if self.colour and self.method != "draco" else None
        enhance = self.enhance if self.method in OURS else "none"
        poge, poae = enhance != "none" and scale < 1, enhance == "all" and qp is not None
        return Recipe(self.method, scale, qp, self.colour, poge, poae, quality)


@dataclass(frozen=True)
class Selection:
    sweeps: Collection[str] = SWEEPS
    methods: Collection[str] = tuple(METHODS)
    parts: Collection[str] = PARTS

    def series(self, *, coloured: bool, voxelised: bool) -> list[Series]:
        """The curves of a cloud. `voxelised` is whether its voxels differ from its points."""
        wanted = {False: "geometry" in self.parts, True: coloured and "colour" in self.parts}
        found = [
            series
            for sweep in SWEEPS
            if sweep in self.sweeps
            for colour in wanted
            if wanted[colour]
            for series in _sweep(sweep, colour, main=colour == wanted[True], voxelised=voxelised)
            if series.method in self.methods
        ]
        if "whole" in self.sweeps and len(self.parts) == len(PARTS):
            chosen = (method for method in ("builtin", *ARCHIVES) if method in self.methods)
            found += [Series(method, "whole", coloured, raw=True) for method in chosen]
        return list(dict.fromkeys(found))


def _sweep(sweep: str, colour: bool, *, main: bool, voxelised: bool) -> Iterator[Series]:
    """A sweep's curves, its anchors included. `main` is the fullest encode that was asked for."""

    def ours(settings: str, enhance: str = "all") -> list[Series]:
        return [Series(codec, settings, colour, enhance) for codec in OURS]

    anchor, trisoup = Series("plain", "paper", colour), Series("trisoup", "mpeg", colour)
    if sweep == "paper":
        yield from [*ours("paper"), anchor, trisoup, Series("draco", "paper", colour)]
    elif sweep == "ablation":
        without_poae = ours("paper", "geometry") if colour else []
        yield from [*ours("paper"), *without_poae, *ours("paper", "none"), anchor]
    elif sweep == "ladder" and main:
        best = [Series("plain", "best", colour)] if colour else []
        yield from [*ours("ladder"), anchor, *best, trisoup]
    elif sweep == "lossless":
        yield from (Series(method, "lossless", colour) for method in (*OURS, "plain", "draco"))
    elif sweep == "scales" and not colour:
        yield from [*ours("scales"), anchor]
    elif sweep == "qps" and colour:
        yield from ours("qps", "none")
    elif sweep == "margin" and main:
        yield from (replace(one, raw=voxelised) for one in ours("paper") + ours("paper", "none"))
