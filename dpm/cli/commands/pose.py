"""The commands `dpm pose detect`, `dpm pose train` and `dpm pose evaluate`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options
from dpm.cli.commands.detect import run, take_search

_model = click.option(
    "-m",
    "--model",
    metavar="MODEL",
    default="body",
    show_default=True,
    help="A bundled pose model's name, or a .npz file.",
)


@click.group()
def pose() -> None:
    """Find body joints and other keypoints, and train your own."""


@pose.command()
@_model
@options.detecting
@options.jobs
@options.scheduler
def detect(model: str, jobs: int | None, **given: Any) -> None:
    """Find keypoints in images and videos.

    Each PATH is an image, a video, or a folder of them. In a video, each
    object's poses are linked from frame to frame.
    """
    from dpm.pose.detector import PoseDetector

    detector = PoseDetector(model, jobs, **take_search(given))
    run(detector, (model,), **given)


@pose.command()
@options.dataset
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    type=options.PATH,
    required=True,
    help="The .npz file to write.",
)
@click.option(
    "--class", "label", metavar="NAME", help="The class to train, if several have keypoints."
)
@options.split
@click.option(
    "--rotate/--no-rotate",
    default=None,
    help="Whether the objects lie at any angle, as seen from above." + options.ADAPTS,
)
@click.option("--types", type=int, help="How many appearances a part has." + options.ADAPTS)
@click.option("--views", type=int, help="How many augmented copies to use." + options.ADAPTS)
@click.option(
    "--observer-centric",
    is_flag=True,
    help="Swap left and right on people who face away. Joints are then found more exactly.",
)
@options.training
@options.force
@options.jobs
@options.scheduler
def train(
    path: Path,
    output: Path,
    label: str | None,
    force: bool,
    split: str | None,
    jobs: int | None,
    mirror: bool | None,
    **settings: Any,
) -> None:
    """Train a keypoint detector from labelled points.

    DATASET is any data set that has keypoints, such as a COCO file or a DeepLabCut project.
    Without --split, its training split is used, or else every image. If the run is interrupted,
    the same command resumes it.
    """
    from dpm.cli.model_files import Output
    from dpm.io.datasets.layouts import as_dataset
    from dpm.io.outputs import POSE_MODEL
    from dpm.pose.training.train import train

    dataset = as_dataset(path, "train", split, keypoints=True)
    label, _ = dataset.posed_class(label)
    target = Output(output, [label], force, POSE_MODEL)
    settings |= {"mirror": mirror is not False, "checkpoint": target.checkpoint}
    train(dataset, label, save=lambda model: target.save([model]), jobs=jobs, **settings)


@pose.command()
@options.dataset
@_model
@options.split
@options.figures
@options.force
@options.jobs
@options.scheduler
def evaluate(
    path: Path,
    model: str,
    split: str | None,
    plot: Path | None,
    as_json: bool,
    force: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Measure how exactly a model places labelled keypoints.

    PCK is the share of keypoints that are placed rightly, and strict PCP is the share of limbs.
    OKS AP is COCO's measure, which also counts false alarms.
    Without --split, the test split is used, or else the validation split, or else every image.
    """
    from dpm.cli.evaluation_files import Outputs
    from dpm.io.datasets.layouts import as_dataset
    from dpm.pose.evaluation.evaluate import evaluate

    dataset = as_dataset(path, "test", split, keypoints=True)
    outputs = Outputs(plot, force=force)
    outputs.check(dataset, [Path(model)])
    outputs.finish(evaluate(model, dataset, jobs=jobs, scheduler=scheduler), as_json)
