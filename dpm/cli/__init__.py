"""The `dpm` command. The subcommand NAME is the function NAME in `dpm.cli.commands.NAME`."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from dpm.errors import DpmError
from dpm.runtime.progress import without_progress
from dpm.runtime.terminal import printable

_COMMANDS = ("detect", "train", "evaluate", "show", "check", "pose", "stereo", "flow")
_SIGNALLED = 128  # Shells report this plus the number of the signal that ended a program.

log = logging.getLogger("dpm")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.title()}: " if record.levelno > logging.INFO else ""
        # A message that nobody can receive must not stop the work.
        with suppress(OSError), without_progress(sys.stderr):
            click.echo(kind + printable(record.getMessage()), err=True)


class _LazyGroup(click.Group):
    """Imports only the subcommand that runs, and reports every expected failure in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"dpm.cli.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_SIGNALLED + signal.SIGINT)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        log.setLevel(logging.INFO)
        log.addHandler(handler := _StandardError())
        try:
            return super().main(*args, **kwargs)  # Click ends quietly on a closed pipe.
        except DpmError as error:
            log.error("%s", error)
        except OSError as error:
            name = error.filename or (_give_up(sys.stdout) and "standard output: cannot write")
            log.error("%s%s", f"{name}: " if name else "", error.strerror or error)
        finally:
            log.removeHandler(handler)
            _give_up(sys.stderr)
        _give_up(sys.stdout)
        sys.exit(1)


def _give_up(stream: Any) -> bool:
    """If the stream cannot be flushed, discard its text, or Python would complain at exit."""
    try:
        if stream:
            stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return True
    return False


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dpm-detector", message="dpm %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Detect objects with deformable part models, and train your own."""
    atexit.register(gc.freeze)  # A last garbage collection would only delay the exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output has the bytes that -o would write, whatever the locale.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", newline="")
    logging.getLogger("distributed.client").disabled = True  # Its tracebacks repeat our one line.
    with suppress(ValueError):  # Only the main thread may handle signals.
        # Ending by an exception removes the drafts of unfinished files.
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNALLED + number))
        ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
