"""The `pcenhance` program. Every failure ends here, as one line and an exit status."""

import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from pcenhance import own_process
from pcenhance.cli import bench, common, decode, doctor, encode, info, train, upsample, verify, view
from pcenhance.cli import eval as evaluate
from pcenhance.errors import PcenhanceError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pcenhance")
def program() -> None:
    """A learned codec and upsampler for coloured point clouds."""


for module in (encode, decode, verify, info, evaluate, view, bench, upsample, train, doctor):
    program.add_command(module.command)


def main() -> NoReturn:
    own_process.tune()
    # Being told to stop unwinds as Ctrl-C does, so that children and temporary files go too.
    signal.signal(signal.SIGTERM, lambda *_: _fail("terminated", 143))
    # Under nohup, a hang-up is to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: _fail("hung up", 129))
    try:
        sys.exit(program(standalone_mode=False, prog_name="pcenhance"))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except PcenhanceError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("there is not enough memory", 1)
    except OSError as error:
        _fail(str(error), 1)
    except click.Abort:
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):  # after a hang-up there may be no terminal
        common.complain(message)
    sys.exit(status)
