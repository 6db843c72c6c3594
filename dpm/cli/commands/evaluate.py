"""`dpm evaluate`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@options.dataset
@options.models
@click.option(
    "--results",
    metavar="FILE",
    type=options.PATH,
    help="Score these saved detections instead of models: jsonl, csv, COCO JSON, VOC text, or a "
    "folder with a VOC text file for each class.",
)
@click.option(
    "--class",
    "classes",
    metavar="NAME",
    multiple=True,
    help="The class to evaluate. Repeat it for several.  "
    "[default: the models' classes, or the data set's for --results]",
)
@options.split
@click.option(
    "--rule",
    type=click.Choice(["11-point", "all-point"]),
    default="11-point",
    show_default=True,
    help="AP as VOC2007's mean precision at 11 recalls, or as the area under the curve.",
)
@click.option(
    "--min-confidence",
    metavar="P",
    type=float,
    help="Count the detections from this confidence up. It does not affect AP.  "
    "[default: what `dpm detect` shows]",
)
@options.figures
@click.option(
    "--report",
    metavar="DIR",
    type=options.PATH,
    help="Write DIR/index.html: the curves, the best confidences and the worst mistakes.",
)
@options.force
@click.option("--masks", is_flag=True, help="Also judge masks, on the images that are segmented.")
@options.fast
@options.context
@options.jobs
@options.scheduler
def evaluate(
    path: Path,
    models: tuple[str, ...],
    results: Path | None,
    classes: tuple[str, ...],
    split: str | None,
    rule: Any,
    min_confidence: float | None,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    masks: bool,
    fast: bool,
    context: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Measure average precision, counts and confused classes on labelled images.

    Without --split, the test split is used, or else the validation split, or else every image.
    """
    if bool(models) == bool(results):
        raise click.UsageError("give either -m MODEL or --results FILE")

    import dpm
    from dpm.cli.evaluation_files import Outputs
    from dpm.io.datasets.layouts import as_dataset

    dataset = as_dataset(path, "test", split)
    outputs = Outputs(plot, report, force)
    outputs.check(dataset, [results] if results else map(Path, models))
    evaluation = dpm.evaluate(
        models or None,
        dataset,
        results=results,
        classes=classes,
        rule=rule,
        min_confidence=min_confidence,
        jobs=jobs,
        scheduler=scheduler,
        context=context,
        fast=fast,
        masks=masks,
    )
    outputs.finish(evaluation, as_json)
