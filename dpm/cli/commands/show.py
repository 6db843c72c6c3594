"""`dpm show`."""

from pathlib import Path
from typing import Any

import click

from dpm.cli import options


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw its filters: .png, .jpg, .pdf or .svg.",
)
@options.force
def show(model: str, output: Path | None, force: bool) -> None:
    """Describe a model, and draw it.

    MODEL is a bundled model's name, a .npz or voc-release5 .mat file, or a folder of models.
    """
    from dpm.cli.facts import describe
    from dpm.io import outputs
    from dpm.model.base import BaseModel
    from dpm.model.loading import load_of_kind, load_one

    models: list[Any]
    if output:
        from dpm.drawing.model import save_model_picture

        outputs.claim([output], outputs.MODEL_PICTURE, force, inputs=[Path(model)])
        models = [load_one(model, BaseModel)]
        save_model_picture(models[0], output, force)
    else:
        models = load_of_kind(model, BaseModel)
    click.echo("\n\n".join(map(describe, models)))
