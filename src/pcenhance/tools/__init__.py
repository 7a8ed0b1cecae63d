"""The tools that a chunk's plan is made of. A new tool is a module here and a line in the table.

A module imports the code that does its work when it first runs, so that a stream pays only for the
tools that it has.
"""

from pcenhance.stream.tool import Table
from pcenhance.tools.cells import OctreeCells, Tmc13Cells
from pcenhance.tools.closing import ClosedPoge
from pcenhance.tools.colour import BuiltinColour, Levels, Poae, Tmc13Colour
from pcenhance.tools.grid import OwnGrid
from pcenhance.tools.halo import Halo, Mirror
from pcenhance.tools.normals import Normals
from pcenhance.tools.previews import Sketch, TopLevels
from pcenhance.tools.rows import Rows
from pcenhance.tools.voxels import Middles, Poge, Refinement

TABLE: Table = {
    tool.number: tool
    for tool in (
        OwnGrid,
        OctreeCells,
        Tmc13Cells,
        Halo,
        Mirror,
        Middles,
        Poge,
        Refinement,
        BuiltinColour,
        Tmc13Colour,
        Poae,
        Levels,
        Rows,
        Normals,
        TopLevels,
        Sketch,
        ClosedPoge,
    )
}
