"""`dpm train`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options

_PATH = click.Path(path_type=Path)
_ADAPTS = "  [default: from the data]"


@click.command()
@click.argument("path", metavar="DATASET", type=_PATH)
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
    type=_PATH,
    required=True,
    help="The .npz file to write, or a folder to get one for each class.",
)
@options.split
@click.option("--backgrounds", metavar="DIR", type=_PATH, help="Extra photos without the objects.")
@click.option("--components", type=int, help="Shapes of the object, mirror images aside." + _ADAPTS)
@click.option("--parts", type=int, help="Parts of each component." + _ADAPTS)
@click.option("--root-cells", type=int, help="A root's area, in 8-pixel cells." + _ADAPTS)
@click.option("--overlap", type=float, help="As for `dpm detect`." + _ADAPTS)
@click.option("--upsample", type=int, help="Enlarge images 1, 2 or 4 times." + _ADAPTS)
@click.option("-C", "c", type=float, help="The SVM's cost of an error." + _ADAPTS)
@click.option("--mirror/--no-mirror", default=True, help="Turn mirroring off for text and signs.")
@click.option("--colour/--no-colour", default=True, help="Without it, models use HOG alone.")
@click.option("--memory", metavar="GB", default=4.0, show_default=True, help="The memory budget.")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same model.")
@options.jobs
@options.scheduler
def train(
    path: Path,
    more_classes: tuple[str, ...],
    classes: tuple[str, ...],
    output: Path,
    split: str | None,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Train detectors from labelled boxes.

    Without --split, the data set's training split is used, or else every image. If the run is
    interrupted, the same command resumes it.
    """
    if more_classes and not classes:
        raise click.UsageError(f"unexpected argument {more_classes[0]!r}; is --class missing?")

    import dpm
    from dpm.data.layouts import default_split
    from dpm.training.output import Output

    dataset = dpm.load_dataset(path, split or default_split(path, "train"))
    labels = list(dict.fromkeys([*classes, *more_classes] or dataset.classes))
    target = Output(output, labels)
    target.save(dpm.train(dataset, labels, checkpoint=target.checkpoint, threads=jobs, **settings))
