from importlib.metadata import version

import pytest
from click.testing import CliRunner

from pcenhance.cli.main import program


def test_version():
    assert CliRunner().invoke(program, ["--version"]).stdout.split()[-1] == version("pcenhance")


@pytest.mark.parametrize(
    ("words", "offer"),
    [
        ("enc", "plain,encode"),
        ("encode --skip", "plain,--skip-existing"),
        ("decode --to pl", "plain,ply"),
        ("encode fra", "file,fra"),
        ("upsample a.ply b.ply c", "file,c"),
        ("info ou", "file,ou"),
        ("decode --out-dir de", "dir,de"),
    ],
)
def test_shell_completion(words, offer):
    shell = {
        "_PCENHANCE_COMPLETE": "bash_complete",
        "COMP_WORDS": f"pcenhance {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert CliRunner().invoke(program, env=shell, prog_name="pcenhance").stdout.split() == [offer]
