"""`dpm flow`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@click.argument("first", type=options.PATH)
@click.argument("second", type=options.PATH)
@options.field(".flo")
def flow(first: Path, second: Path, output: Path, force: bool, **settings: Any) -> None:
    """Measure the motion between two frames.

    The result is each pixel's motion from FIRST to SECOND: to the right, and then down.
    """
    import dpm
    from dpm.cli.field_files import claim_field, save_field

    kind = claim_field(output, "flow field", force, [first, second, settings["parameters"]])
    save_field(dpm.flow(first, second, **settings), output, kind, force)
