"""`pcenhance doctor`."""

from dataclasses import asdict

import click

import pcenhance
from pcenhance.cli import common


@click.command("doctor")
@common.with_toolkit
@common.with_console
def command(toolkit: "pcenhance.Toolkit", console: common.Console) -> None:
    """Check TMC13, the device and the models, and that this machine's arithmetic is exact."""
    from pcenhance.pipeline.checkup import check_up

    with console.progress("checking") as progress:
        findings = check_up(toolkit, progress)
    failed = [name for name, finding in findings.items() if not finding.ok]
    console.report(
        f"problems with: {', '.join(failed)}" if failed else "everything works",
        {"ok": not failed} | {name: asdict(finding) for name, finding in findings.items()},
        {name: finding.text for name, finding in findings.items()},
    )
    if failed:
        raise pcenhance.PcenhanceError(findings[failed[0]].text)
