import runpy
import shutil
from pathlib import Path

from click.testing import CliRunner

from pcenhance.report.plan import Selection
from pcenhance.report.results import Results, to_json

ROOT = Path(__file__).parents[2]
FACTORS = {"builtin": 100, "tmc13": 200, "plain": 400, "draco": 800, "laz": 900, "xz": 999}
FACTORS["trisoup"] = 300


def test_tables_are_filled_and_the_prose_is_kept(made_up, tmp_path):
    script = runpy.run_path(str(ROOT / "bin/write_results.py"))
    page = Path(shutil.copy(ROOT / "docs/results.md", tmp_path))
    before = page.read_text()
    curves = {
        series: [(FACTORS[series.method] * 2**n, 30 + 3 * n) for n in range(5)]
        for series in Selection().series(coloured=True, voxelised=False)
    }

    def write(stems):
        clouds = tuple(made_up(curves, f"{stem}.npz") for stem in stems)
        (tmp_path / "results.json").write_bytes(to_json(Results({}, clouds)))
        done = CliRunner().invoke(
            script["main"], [str(tmp_path / "results.json"), "--docs", str(tmp_path)]
        )
        assert done.exit_code == 0, done.output
        return done.output, page.read_text()

    output, text = write([])
    assert text == before and output.count("No points") == len(script["TABLES"]) + 1

    output, text = write(script["NAMES"].keys() - {"phil9_frame0000"})
    assert output == ""
    assert "| 8i, built-in codec | −75.0% / +6.00 dB |" in text and "| MVUB, built" not in text
    assert text.split("<!--")[0] == before.split("<!--")[0]
    assert text.split("-->")[-1] == before.split("-->")[-1]
    assert b"Geometry bits per point" in (tmp_path / "images/loot.svg").read_bytes()
