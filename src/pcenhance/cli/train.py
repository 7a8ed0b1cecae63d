"""`pcenhance train`."""

from dataclasses import asdict
from pathlib import Path

import click

import pcenhance
from pcenhance.cli import common

_MODELS = ["poge", "poae", "refinement", "octree", "colour", "upsample"]


@click.command("train")
@click.argument("model", type=click.Choice(_MODELS))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=common.FILE, required=True, help="The weights file to write.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30.0,
    show_default=True,
    help="How long to train, counting any run that this one resumes.",
)
@click.option(
    "--steps", type=click.IntRange(1), help="Train for so many steps, repeatably, instead."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--cache", type=common.FILE, help="A folder in which to keep the prepared clouds.")
@common.force_option
@common.with_toolkit
@common.with_console
def command(
    model: str,
    data: Path,
    out: Path,
    minutes: float,
    steps: int | None,
    seed: int,
    cache: Path | None,
    force: bool,
    toolkit: "pcenhance.Toolkit",
    console: common.Console,
) -> None:
    """Train a model on the meshes or clouds under DATA.

    Progress is saved beside the output, as OUT.checkpoint. The same command resumes from it.
    """
    from pcenhance.io import check_output

    check_output(out, force=force)
    from pcenhance.training.loop import Schedule
    from pcenhance.training.train import train

    schedule = Schedule(minutes, steps, seed)
    with console.progress("training") as progress:
        outcome = train(model, data, out, schedule, toolkit, cache, force=force, progress=progress)
    console.report(
        f"{out}: {model}, {outcome.steps:,} steps in {outcome.minutes:.1f} minutes",
        {"output": out, "model": model} | asdict(outcome),
        {name: f"{value:.4f}" for name, value in outcome.validation.items()},
    )
