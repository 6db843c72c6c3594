"""`dpm detect`."""

from pathlib import Path

import click

from dpm.cli import options

_PATH = click.Path(readable=False, path_type=Path)  # One bad input must not stop the others.


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)
@options.models
@click.option(
    "-t",
    "--threshold",
    metavar="SCORE",
    type=float,
    help="The lowest score to report. Scores are unbounded margins, not probabilities: lower "
    "the threshold (down to -1.1) to find more, raise it for fewer false alarms.  "
    "[default: each model's own; see `dpm show`]",
)
@click.option(
    "--min-confidence",
    metavar="P",
    type=click.FloatRange(0, 1),
    help="The lowest confidence to report, in place of the models' own thresholds.",
)
@click.option(
    "--overlap",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    help="Drop a box when a better one of its class covers more than this share of it. "
    "Raise it for crowds.  [default: each model's own]",
)
@click.option(
    "--min-size",
    metavar="PIXELS",
    type=click.IntRange(min=1),
    help="The smallest objects to look for, as the square root of their area. "
    "Small values enlarge the image, which takes longer.",
)
@click.option(
    "--max-size",
    metavar="PIXELS",
    type=click.IntRange(min=1),
    help="The largest objects to look for.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "jsonl", "coco", "voc"]),
    default="table",
    show_default=True,
    help="How to write the results.",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=_PATH,
    help="Write the results to this file; for voc with several classes, to this folder.",
)
@click.option(
    "--ids-from",
    metavar="FILE",
    type=_PATH,
    help="For coco: take image and category ids from this COCO ground truth.",
)
@click.option(
    "--draw",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save each input in this folder, with boxes, parts and labels drawn on it.",
)
@options.context
@options.jobs
@options.scheduler
def detect(
    paths: tuple[Path, ...],
    models: tuple[str, ...],
    threshold: float | None,
    min_confidence: float | None,
    overlap: float | None,
    min_size: int | None,
    max_size: int | None,
    output_format: str,
    output: Path | None,
    ids_from: Path | None,
    draw: Path | None,
    context: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Find objects in images and videos.

    Each PATH is an image, a video, or a folder of them (without its subfolders). With no -m,
    the bundled models are used.
    """
    from dpm.batch import Search, detect_files
    from dpm.detection.detector import Detector

    detector = Detector(
        list(models) or None,
        jobs,
        scheduler=scheduler,
        context=context,
        overlap=overlap,
        min_size=min_size,
        max_size=max_size,
    )
    all_read = detect_files(
        Search(detector, threshold, min_confidence, draw),
        paths,
        output_format=output_format,
        output=output,
        ground_truth=ids_from,
        model_files=[Path(model) for model in models],
    )
    click.get_current_context().exit(0 if all_read else 1)
