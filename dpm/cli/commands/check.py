"""`dpm check`."""

from pathlib import Path

import click

from dpm.cli import options


@click.command()
@click.argument("dataset", type=click.Path(path_type=Path))
@options.split
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the contact sheet: .jpg or .png.  [default: a temporary file]",
)
@options.jobs
@options.force
def check(
    dataset: Path, split: str | None, output: Path | None, jobs: int | None, force: bool
) -> None:
    """Check a data set's labels, and draw its boxes.

    DATASET is the folder that a labelling tool exported, or its .json, .xml, .yaml or .csv file.
    The exit status is 1 if any file is broken.
    """
    from dpm.cli.check_report import describe
    from dpm.drawing.contact_sheet import require_sheet_name, save_contact_sheet
    from dpm.io import outputs
    from dpm.io.datasets.check import check_dataset

    if output:
        require_sheet_name(output)
        outputs.claim([output], outputs.CONTACT_SHEET, force)
    inspection = check_dataset(dataset, split, jobs)
    lines = [describe(inspection)]
    if inspection.classes:
        if output:  # Even --force must not replace one of the data set's own images.
            outputs.claim([output], outputs.CONTACT_SHEET, force, inputs=inspection.images)
        lines.append(f"contact sheet: {save_contact_sheet(inspection.classes, output, force)}")
    click.echo("\n".join(lines))
    if inspection.broken:
        raise SystemExit(1)
