"""The `sh` and `python` blocks of README.md and docs/*.md, run in order for each page.

A page runs in a folder of the sample files below, and its Python has the clouds `original`,
`decoded` and `decodes`. The line above a block may hold it back:

    <!-- not run: the reason -->
    <!-- needs tmc3 -->

and `NOT_RUN` holds back single commands. pytest lists whatever is held back, with the reason.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import pcenhance
from pcenhance.cli.main import program
from pcenhance.sample import sample_cloud

ROOT = Path(__file__).parent.parent
NOT_RUN = {
    r"pip install|make ": "it installs",
    r"pcenhance train ": "it trains for minutes",
    r"bin/(benchmark_\w+|fuzz_stream)\.py": "it takes minutes, or needs a data set",
}
# These are supplied unless the first line of the page to mention them makes them.
MADE_BY = {"out.bin": "pcenhance encode", "rec.ply": "pcenhance decode"}
BLOCK = re.compile(
    r"^(?:<!-- *(?P<mark>not run: [^\n]+?|needs tmc3) *-->\n+)?"
    r"```(?P<language>sh|bash|python)\n(?P<code>.*?)^```",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    code: str
    mark: str


def examples(page):
    text = page.read_text()
    for match in BLOCK.finditer(text):
        place = f"{page.name}:{text.count(chr(10), 0, match.start('code'))}"
        block = Example(place, match["language"], match["code"], match["mark"] or "")
        if block.language == "python" or block.mark.startswith("not run"):
            yield block
            continue
        kept = []
        for line in block.code.replace("\\\n", "").splitlines():
            if reason := next((why for start, why in NOT_RUN.items() if re.match(start, line)), ""):
                yield replace(block, code=line, mark=f"not run: {reason}")
            else:
                kept.append(line)
        yield replace(block, code="\n".join(kept))


PAGES = {page.name: list(examples(page)) for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
RUN = {
    name: kept
    for name, blocks in sorted(PAGES.items())
    if (kept := [each for each in blocks if each.code and not each.mark.startswith("not run")])
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    cloud = sample_cloud(48)
    sparse = cloud.take(slice(None, None, 12))
    labels = {"classification": np.arange(len(sparse), dtype=np.uint8) % 3}
    scan = replace(sparse, properties=labels)
    stream = pcenhance.encode(cloud, codec="builtin")
    (folder / "out.bin").write_bytes(stream)
    (folder / "frames").mkdir()
    for name, each in {
        "in.ply": cloud,
        "truth.ply": cloud,
        "rec.ply": pcenhance.decode(stream),
        "sparse.ply": sparse,
        "scan.laz": scan,
        "survey.laz": scan,
        "frames/0001.ply": cloud,
    }.items():
        pcenhance.write(folder / name, each)
    (folder / "shape.off").write_text("OFF\n3 1 0\n0 0 0\n48 0 0\n0 48 48\n3 0 1 2\n")
    weights = Path(pcenhance.__file__).parent / "weights"
    shutil.copy(weights / "poge.safetensors", folder)
    shutil.copy(weights / "upsample.safetensors", folder / "mine.safetensors")
    return folder


@pytest.mark.parametrize("page", RUN)
def test_examples_run(page, samples, tmp_path, monkeypatch, request):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bin").symlink_to(ROOT / "bin")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    lines = [line for example in RUN[page] for line in example.code.splitlines()]
    for name, maker in MADE_BY.items():
        if next((line for line in lines if name in line), "").startswith(maker):
            Path(name).unlink()

    original, decoded = (pcenhance.read(samples / name) for name in ("in.ply", "rec.ply"))
    names = {"__name__": "__main__", "pcenhance": pcenhance}
    names |= {"original": original, "decoded": decoded, "decodes": [decoded]}
    skipped = None
    for example in RUN[page]:
        try:
            if example.mark == "needs tmc3":
                folder = request.getfixturevalue("tmc3").parent
                monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
            if example.language == "python":
                exec(compile(example.code, example.place, "exec"), names)
            else:
                run_shell(example.code)
        except pytest.skip.Exception as skip:
            skipped = skip
        except Exception as error:
            error.add_note(f"in the example at {example.place}:\n{example.code}")
            raise
    if skipped:
        raise skipped


def run_shell(code):
    """Plain commands run in this process, which saves each a second of starting."""
    lines = [words for line in code.splitlines() if (words := shlex.split(line, comments=True))]
    if all(
        words[0] == "pcenhance" and not set("|&;<>*?$`") & set("".join(words)) for words in lines
    ):
        for words in lines:
            assert not program(words[1:], "pcenhance", standalone_mode=False)
    else:
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)


@pytest.mark.parametrize(
    "page", [name for name in sorted(PAGES) if PAGES[name] != RUN.get(name, [])]
)
def test_examples_held_back(page):
    held = [each for each in PAGES[page] if each.mark.startswith("not run")]
    pytest.skip("; ".join(dict.fromkeys(f"{each.place} {each.mark}" for each in held)))
