"""`dpm show`."""

from pathlib import Path

import click


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw its roots, parts and deformation costs: .png, .jpg, .pdf or .svg.",
)
def show(model: str, output: Path | None) -> None:
    """Describe a model, and draw it.

    MODEL is a bundled model's name, a .npz or voc-release5 .mat file, or a folder of models.
    """
    from dpm.data.sources import refuse_overwriting
    from dpm.model.facts import describe
    from dpm.model.loading import load_model, load_models

    models = [load_model(model)] if output else load_models([model])
    click.echo("\n\n".join(map(describe, models)))
    if output:
        from dpm.drawing.model import save_model_picture

        refuse_overwriting([output], [Path(model)])
        save_model_picture(models[0], output)
