"""Options that several commands share. Each passes the argument of its own name."""

import click

models = click.option(
    "-m",
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    help="A bundled model's name, a .npz or voc-release5 .mat file, or a folder of models. "
    "Repeat it for several.",
)
jobs = click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="How many threads to use.  [default: one per core]",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address. Its workers must see the same files.",
)
split = click.option(
    "--split", metavar="NAME", help="The part of the data set to use, such as trainval or test."
)
context = click.option(
    "--context/--no-context",
    default=True,
    help="Whether models that were trained as a set, and all run, rescore each other.",
)
