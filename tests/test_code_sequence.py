import os
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "bin" / "code_sequence.sh"


def test_decoding_gets_the_options_that_it_shares_with_encoding(tmp_path):
    program = tmp_path / "pcenhance"
    program.write_text('#!/bin/sh\nmkdir -p out/streams\nprintf "%s\\n" "$@" >"$1.txt"\n')
    program.chmod(0o755)
    shared = ["--weights", "my *.safetensors", "--threads=2", "--tmc3", "-q", "--weights", "b"]
    options = ["--rate", "r03", *shared[:3], "--drop", "rgb", *shared[3:]]
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run([SCRIPT, "frames", "out", *options], cwd=tmp_path, env=path, check=True)
    assert (tmp_path / "encode.txt").read_text().splitlines()[5:] == options
    assert (tmp_path / "decode.txt").read_text().splitlines()[5:] == shared
