"""Train the 20 VOC2007 classes on learned features, and evaluate them. Run it again to resume.

The models are written to the folder OUT. They are not bundled.
"""

import logging
import time
from dataclasses import replace
from pathlib import Path

import click

import dpm
from dpm.cli import options


@click.command(help=__doc__)
@click.argument("voc", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--features", default="dinov2", show_default=True)
@click.option("--split", default="trainval", show_default=True, help="The split to train on.")
@click.option("--every", default=1, help="Evaluate on only one of this many test images.")
@options.fast
@options.jobs
def main(voc, out, features, split, every, fast, jobs):
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("dpm").setLevel(logging.INFO)

    def save(models):
        for model in models:
            model.save(out / "draft" / f"{model.label}.npz")
        (out / "draft").rename(out / "models")

    if not (out / "models").exists():
        # As for the bundled models, images are not enlarged for the smallest classes.
        settings = {"features": features, "upsample": 1, "partial": False, "memory": 8}
        dpm.train(voc, split=split, checkpoint=out / "checkpoint", save=save, jobs=jobs, **settings)
        click.echo(f"training took {time.process_time() / 60:.0f} CPU-minutes")
    test = dpm.load_dataset(voc, "test")
    test = replace(test, samples=test.samples[::every])
    click.echo(dpm.evaluate(out / "models", test, fast=fast, jobs=jobs))


if __name__ == "__main__":
    main()
