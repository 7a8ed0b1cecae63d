import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
LITTER = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "*.checkpoint")


def test_the_archives_hold_everything_and_no_tmc3(tmp_path):
    tree = tmp_path / "tree"
    for name in "src", "docs":
        shutil.copytree(ROOT / name, tree / name, ignore=LITTER)
    for name in "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tree)
    files = {path.relative_to(tree / "src").as_posix() for path in tree.glob("src/**/*.*")}
    assert {"pcenhance/py.typed", "pcenhance/weights/poge.safetensors"} <= files
    (tree / "third_party/tmc13").mkdir(parents=True)
    (tree / "third_party/tmc13/tmc3").touch()

    # This builds the sdist, and the wheel from that.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", tree], check=True)
    with tarfile.open(next(tree.glob("dist/*.tar.gz"))) as sdist:
        sources = {name.partition("/")[2] for name in sdist.getnames()}
    with zipfile.ZipFile(next(tree.glob("dist/*.whl"))) as wheel:
        names = set(wheel.namelist())

    assert {name for name in names if ".dist-info/" not in name} == files
    licences = {name.partition("/licenses/")[2] for name in names}
    assert {"LICENSE", "docs/training-data.md"} <= licences & sources
    assert "docs/api.md" in sources and "third_party/tmc13/tmc3" not in sources


def test_a_plain_install_needs_no_torch(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = {"plain": project["dependencies"], **project["optional-dependencies"]}
    assert {name for name, group in groups.items() if "torch" in str(group)} == {"cuda", "train"}
    code = """
import sys
sys.modules.update(torch=None, scipy=None, trimesh=None)
import numpy as np, pcenhance
from pcenhance.cli.main import main
from pcenhance.nn import gpu
gpu.has_driver = lambda: True
xyz = np.indices((20, 20, 1)).reshape(3, -1).T
assert len(pcenhance.upsample(pcenhance.decode(pcenhance.encode(xyz, lossless=True)), 2)) == 800
try:
    pcenhance.upsample(xyz, 2, device="cuda")
except pcenhance.PcenhanceError as error:
    print(error)
sys.argv[1:] = "train", "upsample", ".", "--out", "new"
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "[cuda]" in done.stdout and "[train]" in done.stderr, done.stderr
