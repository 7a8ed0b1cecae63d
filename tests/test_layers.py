"""Imports point one way, down the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "src" / "pcenhance"


def test_imports_point_down_the_architecture_table():
    table = (ROOT / "docs" / "architecture.md").read_text().split("| Package |")[1].split("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines()[2:]]
    depth = {name: place for place, names in enumerate(rows) for name in names}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= depth.keys()

    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        imports = re.findall(r"from pcenhance(?:\.| import )(\w+)", path.read_text())
        if not own.startswith("__"):  # the public names, and the program
            here = depth.get(own, len(rows))
            upward += [(path.name, name) for name in imports if depth.get(name, len(rows)) < here]
    assert not upward


def test_decoding_loads_nothing_of_the_encoder():
    """Every module of the decoder and the tools, with all that they import, however late."""
    pending = [*(PACKAGE / "pipeline" / "decoder").glob("*.py"), *(PACKAGE / "tools").glob("*.py")]
    reached = set()
    while pending:
        if (path := pending.pop()) not in reached:
            reached.add(path)
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("pcenhance."):
                    module = PACKAGE.joinpath(*node.module.split(".")[1:])
                    named = [module, module / "__init__", *(module / a.name for a in node.names)]
                    pending += [
                        file for each in named if (file := each.with_suffix(".py")).exists()
                    ]
    names = {path.relative_to(PACKAGE).as_posix() for path in reached}
    assert {"codecs/builtin/octree.py", "enhance/poge.py"} <= names
    assert not {name for name in names if name.startswith("pipeline/encoder")}
    assert not names & {"enhance/poge_choice.py", "enhance/recolor.py", "grid/choosing.py"}
