"""`dpm detect`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@options.models
@options.detecting
@click.option("--masks", is_flag=True, help="Also find each object's pixels.")
@options.fast
@options.context
@options.jobs
@options.scheduler
def detect(
    models: tuple[str, ...], jobs: int | None, fast: bool, context: bool, **given: Any
) -> None:
    """Find objects in images and videos.

    Each PATH is an image, a video, a stream's URL, a camera such as camera:0, or a folder, which is
    searched with its subfolders. With no -m, the bundled models are used.
    """
    from dpm.detection.detector import Detector

    detector = Detector(list(models) or None, jobs, fast, context=context, **take_search(given))
    run(detector, models, **given)


def take_search(given: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the options that go to any detector's constructor."""
    return {name: given.pop(name) for name in ("scheduler", "overlap", "min_size", "max_size")}


def run(detector: Any, models: tuple[str, ...], **given: Any) -> None:
    """Search the paths and write the outputs. The exit status is 1 if an input was unreadable."""
    from dpm.cli.detection_files import detect_files

    all_read = detect_files(detector, model_files=list(map(Path, models)), **given)
    click.get_current_context().exit(0 if all_read else 1)
