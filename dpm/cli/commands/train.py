"""`dpm train`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@options.dataset
@click.argument("more_classes", metavar="", nargs=-1)
@click.option(
    "--class",
    "classes",
    metavar="NAME...",
    multiple=True,
    help="The classes to train.  [default: all]",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=options.PATH,
    required=True,
    help="The .npz file to write, or a folder to get one for each class.",
)
@options.split
@click.option(
    "--partial/--no-partial",
    default=None,
    help="Whether only some of the objects are labelled." + options.ADAPTS,
)
@click.option("--rotate", is_flag=True, help="The objects lie at any angle, as seen from above.")
@click.option(
    "--add-masks",
    metavar="MODEL",
    multiple=True,
    help="Do not train, but give this model, or folder of models, masks from the segmentations.",
)
@click.option(
    "--components", type=int, help="Shapes of the object, mirror images aside." + options.ADAPTS
)
@click.option("--parts", type=int, help="Parts of each component." + options.ADAPTS)
@click.option("--root-cells", type=int, help="A root's area, in 8-pixel cells." + options.ADAPTS)
@click.option("--overlap", type=float, help="As for `dpm detect`." + options.ADAPTS)
@click.option("--upsample", type=int, help="Enlarge images 1, 2 or 4 times." + options.ADAPTS)
@click.option(
    "--colour/--no-colour", default=True, help="Whether colour and texture features join HOG."
)
@options.training
@options.force
@options.jobs
@options.scheduler
def train(
    path: Path,
    more_classes: tuple[str, ...],
    classes: tuple[str, ...],
    output: Path,
    split: str | None,
    add_masks: tuple[str, ...],
    force: bool,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Train detectors from labelled boxes.

    Without --split, the data set's training split is used, or else every image. If the run is
    interrupted, the same command resumes it. Classes that have segmentations also get masks.
    """
    if more_classes and not classes:
        raise click.UsageError(f"unexpected argument {more_classes[0]!r}; is --class missing?")

    import dpm
    from dpm.cli.model_files import Output
    from dpm.io.datasets.layouts import as_dataset
    from dpm.model.loading import load_models

    dataset, wanted = as_dataset(path, "train", split), [*classes, *more_classes]
    if add_masks:
        models = [m for m in load_models(add_masks) if m.label in wanted or not wanted]
        target = Output(output, [model.label for model in models], force)
        target.save(dpm.add_masks(models, dataset, jobs=jobs, scheduler=settings["scheduler"]))
        return
    labels = list(dict.fromkeys(map(dataset.require_class, wanted or dataset.classes)))
    target = Output(output, labels, force)
    dpm.train(
        dataset, labels, checkpoint=target.checkpoint, save=target.save, jobs=jobs, **settings
    )
