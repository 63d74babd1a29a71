"""The commands, and how their faults become one line and an exit status."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from bridge.cli.ask import answers, ask
from bridge.cli.batch import batch
from bridge.cli.check import check
from bridge.cli.convert import convert
from bridge.cli.drive import drive
from bridge.cli.evaluate import evaluate
from bridge.cli.reconstruct import query, reconstruct
from bridge.cli.record import record
from bridge.cli.render import render
from bridge.cli.scenarios import scenarios
from bridge.cli.table import printable
from bridge.cli.train import train
from bridge.cli.view import view
from generator.errors import InputError

DONE, FAILED, BAD_INPUT = 0, 1, 2

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (render, convert, drive, view, check, scenarios, record, train, reconstruct, query, ask):
    app.command()(command)
evaluate.command()(answers)
app.add_typer(batch, name="batch")
app.add_typer(evaluate, name="eval")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"simreal {version('simreal')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _simreal(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Scenario file in, labelled surround video out."""


class _Terminal(logging.Handler):
    """One line a message, with any control characters from the user's files spelt out."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        text = printable(record.getMessage())
        # A terminal that has been closed must not keep a recording from being stored.
        with suppress(OSError):
            print(prefix + text, file=sys.stderr)


def _is_interrupt(error: BaseException | None) -> bool:
    """Numba turns an interrupt that arrives in a compiled function into the cause of a SystemError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__))


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit status."""
    if arguments is None:
        # The process is ours. By default the collector walks torch's objects for a second, as they load and at exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        arguments = sys.argv[1:]
    log, terminal = logging.getLogger("simreal"), _Terminal()
    log.setLevel(logging.INFO)
    log.addHandler(terminal)
    # A scheduler's SIGTERM then cleans up as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if app(list(arguments) or ["--help"], prog_name="simreal", standalone_mode=False):
            log.error("interrupted")
            return FAILED
    except SystemError as error:
        if not _is_interrupt(error):
            raise
        log.error("interrupted")
        return FAILED
    except InputError as error:
        log.error(error)
        return BAD_INPUT
    except typer.TyperException as error:
        log.error(error.format_message())
        return BAD_INPUT
    except (OSError, FloatingPointError, MemoryError) as error:
        log.error(str(error).strip().partition("\n")[0] or type(error).__name__)
        return FAILED
    finally:
        signal.signal(signal.SIGTERM, before)
        log.removeHandler(terminal)
    return DONE
