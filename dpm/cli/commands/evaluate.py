"""`dpm evaluate`."""

import json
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
    help="Score these detections instead of models: VOC text (or a folder of such files, one a "
    "class), COCO results JSON, or the jsonl of `dpm detect`.",
)
@click.option(
    "--class",
    "classes",
    metavar="NAME",
    multiple=True,
    help="The class to evaluate. Repeat it for several.  [default: all of the models or results]",
)
@options.split
@click.option(
    "--rule",
    type=click.Choice(["11-point", "all-point"]),
    default="11-point",
    show_default=True,
    help="AP as VOC2007's mean precision at 11 recalls, or as the area under the curve.",
)
@options.figures
@click.option(
    "--report",
    metavar="DIR",
    type=options.PATH,
    help="Write DIR/index.html: curves, best thresholds, kinds of mistakes and the worst of them.",
)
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
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    masks: bool,
    fast: bool,
    context: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Measure average precision on labelled images.

    Without --split, the test split is used, or else the validation split, or else every image.
    """
    if bool(models) == bool(results):
        raise click.UsageError("give either -m MODEL or --results FILE")

    import dpm
    from dpm.cli.evaluation_files import Outputs
    from dpm.io.datasets.layouts import as_dataset

    dataset = as_dataset(path, "test", split)
    outputs = Outputs(plot, report)
    outputs.check(dataset, [results] if results else map(Path, models))
    evaluation = dpm.evaluate(
        models or None,
        dataset,
        results=results,
        classes=classes,
        rule=rule,
        threads=jobs,
        scheduler=scheduler,
        context=context,
        fast=fast,
        masks=masks,
    )
    click.echo(json.dumps(evaluation.as_dict(), indent=2) if as_json else evaluation)
    outputs.save(evaluation)
    click.get_current_context().exit(1 if evaluation.unreadable else 0)
