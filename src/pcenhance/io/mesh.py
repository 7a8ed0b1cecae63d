"""Reading meshes, through trimesh."""

from pathlib import Path
from typing import TYPE_CHECKING

from pcenhance.errors import InputError, PcenhanceError
from pcenhance.io.output import PathLike

if TYPE_CHECKING:
    from trimesh import Trimesh


def read_mesh(path: PathLike) -> "Trimesh":
    """The mesh as the file has it, with nothing merged. It may have no faces."""
    try:
        import trimesh
    except ImportError as error:
        raise PcenhanceError("reading a mesh needs: pip install 'pcenhance[train]'") from error
    if not Path(path).is_file():
        raise InputError(f"cannot read the mesh {path}: there is no such file")
    try:
        return trimesh.load_mesh(path, process=False)
    except Exception as error:  # its many parsers raise as many kinds of error
        raise InputError(f"cannot read the mesh {path}: {error}") from error
