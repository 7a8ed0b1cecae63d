"""`pcenhance train`."""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import click

import pcenhance
from pcenhance.cli import common
from pcenhance.errors import InputError, PcenhanceError

_MODELS = ["poge", "poae", "refinement", "octree", "colour", "rows", "upsample"]
_MINUTES = 30


@click.command("train")
@click.argument("model", type=click.Choice(_MODELS))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=common.FILE, required=True, help="The weights file to write.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e6, min_open=True),
    help=f"How long to train, counting any run that this one resumes.  [default: {_MINUTES}]",
)
@click.option(
    "--steps", type=click.IntRange(1), help="Train for so many steps, repeatably, instead."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--cache", type=common.FILE, help="A folder in which to keep the prepared clouds.")
@click.option(
    "--weights",
    metavar="FILE",
    multiple=True,
    help="Start from these weights, or from the `shipped` ones, and compare the result with them.",
)
@common.force_option
@common.device_option
@common.threads_option
@common.tmc3_option
@common.with_console
def command(
    model: str,
    data: Path,
    out: Path,
    minutes: float | None,
    steps: int | None,
    seed: int,
    cache: Path | None,
    weights: list[str],
    force: bool,
    device: str,
    threads: int | None,
    tmc3: Path | None,
    console: common.Console,
) -> None:
    """Train a model on the meshes or clouds under DATA.

    Progress is saved beside the output, as OUT.checkpoint. The same command resumes from it.
    """
    from pcenhance.io import check_output

    if minutes is not None and steps is not None:
        raise InputError("give only one of --minutes and --steps")
    if tmc3 is not None and model != "poae":
        raise InputError(f"--tmc3 serves only to train poae, not {model}")
    if cache is not None and model in ("rows", "upsample"):
        raise InputError(f"--cache does not apply to {model}, which keeps no prepared clouds")
    check_output(out, force=force)
    if find_spec("torch") is None:
        raise PcenhanceError('training needs torch: pip install ".[train]"')
    from pcenhance.training.loop import Schedule
    from pcenhance.training.starting import sort_weights
    from pcenhance.training.train import train

    start, others = sort_weights(model, weights)
    check_output(out, force=force, inputs=[*others, *filter(None, [start])])
    toolkit = pcenhance.Toolkit(device=device, threads=threads, tmc3=tmc3, weights=others)
    schedule = Schedule(minutes or _MINUTES, steps, seed)
    with console.progress("training") as progress:
        outcome = train(
            model, data, out, schedule, toolkit, cache, start=start, force=force, progress=progress
        )
    summary = f"{out}: {model}, {outcome.steps:,} steps in {outcome.minutes:.1f} minutes"
    figures = {name: f"{value:.4f}" for name, value in outcome.validation.items()}
    facts = {"output": out, "model": model} | asdict(outcome)
    if outcome.start is not None and (change := outcome.change) is not None:
        verdict = "worse" if change > 0 else "better"
        summary += f", {abs(change):.2%} {verdict} than its start on the held-out files"
        figures = {name: f"{outcome.start[name]:.4f} → {text}" for name, text in figures.items()}
        facts |= {"change": change, "worse": change > 0}
        if change > 0 and console.quiet:
            common.complain(summary)
    if (health := outcome.health) is not None:
        figures["dead layers"] = ", ".join(health.dead) or "none"
        figures["saturated layers"] = ", ".join(health.saturated) or "none"
        figures["idle channels"] = f"{health.idle_channels:.1%}"
        if faults := len(health.dead + health.saturated):
            summary += f"; {faults} layers do no work, as in its start"
    console.report(summary, facts, figures)
