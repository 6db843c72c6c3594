"""Try a variant of training on VOC2007, train to val. The test split is never read."""

import ast
import json
import logging
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import click

import dpm

# Rigid, articulated, deformable and small.
CLASSES = ("bicycle", "horse", "cat", "pottedplant", "bus")


@click.command()
@click.argument("voc", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.argument("changes", nargs=-1)
@click.option("--class", "classes", multiple=True, default=CLASSES, show_default=True)
@click.option(
    "--backgrounds", default=300, help="Val images to keep that have none of the classes."
)
@click.option("--jobs", type=int)
def main(
    voc: Path,
    out: Path,
    changes: tuple[str, ...],
    classes: tuple[str, ...],
    backgrounds: int,
    jobs: int,
) -> None:
    """Train and evaluate in the folder OUT. Run it again to resume.

    Each of CHANGES is an option of `dpm.train`, as in colour=False, or a constant of the
    package, as in training.mining.hard_negatives.MAX_OVERLAP=0.5.
    Fewer backgrounds make a quicker
    evaluation, with an AP that is higher than on the whole split.
    """
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    options = {}
    for change in changes:
        name, value = change.split("=")
        module, _, constant = name.rpartition(".")
        if module:
            getattr(import_module(f"dpm.{module}"), constant)
            setattr(import_module(f"dpm.{module}"), constant, ast.literal_eval(value))
        else:
            options[name] = ast.literal_eval(value)

    if not (out / "models").exists():
        start = time.process_time()
        data = dpm.load_dataset(voc, "train")
        for model in dpm.train(data, classes, checkpoint=out, jobs=jobs, **options):
            model.save(out / "draft" / f"{model.label}.npz")
        (out / "draft").rename(out / "models")
        click.echo(f"training took {time.process_time() - start:.0f} CPU seconds")

    val = dpm.load_dataset(voc, "val")
    empty = [sample for sample in val if not set(sample.labels) & set(classes)]
    dropped = set(empty[backgrounds:])
    val = replace(val, samples=tuple(sample for sample in val if sample not in dropped))
    evaluation = dpm.evaluate(out / "models", val, rule="all-point", jobs=jobs)
    (out / "ap.json").write_text(json.dumps({"changes": changes, **evaluation.as_dict()}))
    click.echo(evaluation)


if __name__ == "__main__":
    main()
