"""`dpm stereo`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@click.argument("left", type=options.PATH)
@click.argument("right", type=options.PATH)
@click.option(
    "--max-disparity", metavar="PIXELS", type=int, help="The largest to look for." + options.ADAPTS
)
@click.option(
    "--min-disparity",
    metavar="PIXELS",
    type=int,
    help="The smallest to look for.  [default: from the data, or 0 with --max-disparity]",
)
@options.field(".pfm")
def stereo(left: Path, right: Path, output: Path, force: bool, **settings: Any) -> None:
    """Measure depth from two photos taken side by side.

    LEFT and RIGHT must be rectified, so that a point lies in the same row of both. The result is
    each left pixel's disparity: how far to the left it lies in RIGHT. Near things have the most.
    """
    import dpm
    from dpm.cli.field_files import claim_field, save_field

    kind = claim_field(output, "disparity map", force, [left, right, settings["parameters"]])
    save_field(dpm.stereo(left, right, **settings), output, kind, force)
