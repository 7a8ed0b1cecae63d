"""The `tmc3` options of each job. Stored bytes depend on all but the anchor's."""

from fractions import Fraction

from pcenhance.errors import InputError
from pcenhance.limits import MAX_QP, MIN_QP

Flags = tuple[str, ...]

# The default partitioner crashes on large flat clouds. With no bounding box in them, the
# parameter sets are the same for every cloud. tmc3 writes no box unless its size is positive, and
# a build with assertions aborts on the default size of zero: hence -1.
_ONE_SLICE = (
    "--partitionMethod=0",
    "--enforceLevelLimits=0",
    "--autoSeqBbox=0",
    "--seqSizeWhd=-1,-1,-1",
)

# Geometry that is coded only so that colour can be: fast, whatever its size. Merging duplicates
# would start a recolouring search that takes longer than all the rest.
CARRIER = (
    *_ONE_SLICE,
    "--mergeDuplicatedPoints=0",
    "--planarEnabled=0",
    "--inferredDirectCodingMode=3",
    "--planarModeIdcmUse=32",
)

_LOSSLESS_COLOUR = (
    "--transformType=1",
    "--qp=4",
    "--qpChromaOffset=0",
    "--colourMatrix=8",  # YCgCo-R, the reversible one
    "--levelOfDetailCount=12",
    "--intraLodPredictionSkipLayers=0",
    "--adaptivePredictionThreshold=64",
)


def stored_geometry(planar: bool) -> Flags:
    return (*_ONE_SLICE, *_octree(planar))


def anchor_geometry(scale: Fraction, planar: bool) -> Flags:
    """The common test conditions, in which only lossy geometry merges points."""
    return (
        *_octree(planar),
        f"--mergeDuplicatedPoints={int(scale != 1)}",
        f"--positionQuantizationScale={float(scale)!r}",
    )


def trisoup_geometry(node_bits: int, planar: bool) -> Flags:
    """The common test conditions for a cloud that is coded at its full depth."""
    refined = int(node_bits > 2)  # the smallest nodes get no vertices but those on their edges
    return (
        *_octree(planar),
        "--inferredDirectCodingMode=0",
        "--sliceMinPoints=449000",
        "--sliceMaxPoints=1000000",
        "--sliceMaxPointsTrisoup=1100000",
        f"--trisoupNodeSizeLog2={node_bits}",
        "--trisoupQuantizationBits=2",
        f"--trisoupCentroidResidualEnabled={refined}",
        f"--trisoupFaceVertexEnabled={refined}",
        "--trisoupFineRayTracingEnabled=0",
        "--trisoupImprovedEncoderEnabled=1",
    )


def colour(qp: int | None, chroma_offset: int = -2) -> Flags:
    """RAHT at `qp`, or the lossless predicting transform. These must end the command."""
    if qp is None:
        transform: Flags = _LOSSLESS_COLOUR
    elif MIN_QP <= qp <= MAX_QP:
        transform = (
            "--transformType=0",
            "--rahtPredictionSearchRange=50000",
            f"--qp={qp}",
            f"--qpChromaOffset={chroma_offset}",
        )
    else:
        raise InputError(f"QP must be from {MIN_QP} to {MAX_QP}, not {qp}")
    # tmc3 silently ignores attribute options that follow --attribute.
    return ("--convertPlyColourspace=1", *transform, "--bitdepth=8", "--attribute=color")


def _octree(planar: bool) -> Flags:
    return (
        "--neighbourAvailBoundaryLog2=8",
        "--intra_pred_max_node_size_log2=6",
        "--planarModeIdcmUse=0",
        f"--planarEnabled={int(planar)}",
    )
