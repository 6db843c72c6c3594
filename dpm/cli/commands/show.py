"""`dpm show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw its filters: .png, .jpg, .pdf or .svg.",
)
def show(model: str, output: Path | None) -> None:
    """Describe a model, and draw it.

    MODEL is a bundled model's name, a .npz or voc-release5 .mat file, or a folder of models.
    """
    from dpm.cli import facts, pose_facts
    from dpm.io.sources import refuse_overwriting
    from dpm.model import loading
    from dpm.pose import npz

    refuse_overwriting([output] if output else [], [Path(model)])
    models: Sequence[Any]
    if npz.is_pose_model(model):
        models = [npz.load_model(model)]
        click.echo(pose_facts.describe(*models))
    else:
        models = [loading.load_model(model)] if output else loading.load_models([model])
        click.echo("\n\n".join(map(facts.describe, models)))
    if output:
        from dpm.drawing.model import save_model_picture

        save_model_picture(models[0], output)
