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
def check(dataset: Path, split: str | None, output: Path | None, jobs: int | None) -> None:
    """Check a data set's labels, and draw its boxes.

    DATASET is a folder of VOC XML, COCO JSON, YOLO text or dlib imglab XML, or one such .json,
    .yaml or .xml file. The exit status is 1 if any file is broken.
    """
    from dpm.drawing.contact_sheet import save_contact_sheet
    from dpm.io.datasets.check import check_dataset
    from dpm.io.sources import refuse_overwriting

    report = check_dataset(dataset, split, jobs)
    click.echo(report)
    if report.classes:
        if output:
            refuse_overwriting([output], report.images)
        click.echo(f"contact sheet: {save_contact_sheet(report.classes, output)}")
    if report.broken:
        raise SystemExit(1)
