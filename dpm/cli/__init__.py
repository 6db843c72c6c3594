"""The `dpm` command. Each subcommand is the function of its name in the module of its name."""

import io
import logging
import sys
from importlib import import_module
from typing import Any

import click

from dpm.errors import DpmError
from dpm.runtime.terminal import erase_progress, printable

_COMMANDS = ("detect", "train", "evaluate", "show", "check", "pose")
_INTERRUPTED = 130  # What shells report after Ctrl-C.

log = logging.getLogger("dpm")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.title()}: " if record.levelno > logging.INFO else ""
        erase_progress()
        click.echo(kind + printable(record.getMessage()), err=True)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"dpm.cli.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        # A closed pipe needs no clause here: click ends quietly on it.
        try:
            return super().invoke(ctx)
        except DpmError as error:
            log.error("%s", error)
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dpm-detector", message="dpm %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Detect objects with deformable part models, and train your own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has every letter.
    logging.getLogger("distributed.client").disabled = True  # Its tracebacks repeat our one line.
    handler = _StandardError()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    ctx.call_on_close(lambda: log.removeHandler(handler))
