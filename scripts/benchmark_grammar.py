"""Time voc-release5's person grammar against its person star, on one thread."""

import time
from pathlib import Path

import click
import numpy as np

import dpm
from dpm.model.star import FULL_RECALL_THRESHOLD

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("voc", type=FOLDER)
@click.argument("release5", type=FOLDER)
@click.option("--images", "count", default=30, show_default=True)
def main(voc, release5, count):
    """VOC is the VOC2007 folder, and RELEASE5 that of voc-release5's models."""
    images = [sample.read() for sample in dpm.load_dataset(voc, "trainval").samples[:count]]
    names = "person_final.mat", "person_grammar_final.mat"
    detectors = [dpm.Detector(release5 / name, jobs=1) for name in names]

    def milliseconds(detector, image):
        start = time.process_time()
        detector.detect(image, FULL_RECALL_THRESHOLD)
        return 1000 * (time.process_time() - start)

    # The first row loads the kernels.
    rows = [[milliseconds(each, image) for each in detectors] for image in [images[0], *images]]
    star, grammar = np.mean(rows[1:], axis=0)
    click.echo(f"star {star:.1f} ms, grammar {grammar:.1f} ms, {grammar / star:.2f} times as long")


if __name__ == "__main__":
    main()
