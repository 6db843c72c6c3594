"""Train on LFPW's 68 points, and score nine of them on faces whose points span 80 pixels."""

import logging
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image

import dpm
from dpm.cli import options
from dpm.structures.boxes import around, centres, sizes

SPAN, SIDE, TOLERANCE = 80, 100, 2
# Four corners of the eyes, three points on the base of the nose, and two corners of the mouth.
NINE = [36, 39, 42, 45, 31, 33, 35, 48, 54]


def as_small_pictures(dataset, folder):
    """Put each face in the middle of a picture of its own, SIDE pixels square."""
    samples = []
    folder.mkdir(parents=True, exist_ok=True)
    for sample in dataset:
        box = around(sample.keypoints[0])
        scale = SPAN / sizes(box).max()
        corner, pad = centres(box) - SIDE / scale / 2, int(SIDE / scale)
        pixels = np.pad(sample.read(), [(pad, pad), (pad, pad), (0, 0)], "edge")
        source = (*corner + pad, *corner + pad + SIDE / scale)
        Image.fromarray(pixels).resize((SIDE, SIDE), box=source).save(
            path := folder / f"{sample.image.stem}.png"
        )
        points = (sample.keypoints - corner) * scale
        samples.append(replace(sample, image=path, keypoints=points, boxes=around(points)))
    return replace(dataset, samples=tuple(samples))


def report(title, model, dataset, jobs):
    result = dpm.pose.evaluate(model, dataset, jobs=jobs)
    unit = sizes(around(result.truth)).max(axis=1, keepdims=True) / SPAN
    errors = (np.linalg.norm(result.guesses - result.truth, axis=2) / unit)[:, NINE]
    within = np.mean(errors <= TOLERANCE)
    click.echo(f"{title}: {within:.1%} within {TOLERANCE} pixels, median {np.median(errors):.2f}")


@click.command()
@click.argument("lfpw", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--validate", is_flag=True, help="Score on the last 160 training faces instead.")
@options.jobs
def main(lfpw, out, validate, jobs):
    """LFPW holds trainset and testset. The model and the small pictures go to the folder OUT."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train = dpm.load_dataset(lfpw, "trainset")
    if validate:
        train, test = (
            replace(train, samples=s) for s in (train.samples[:-160], train.samples[-160:])
        )
    else:
        test = dpm.load_dataset(lfpw, "testset")
    if not (path := out / "face.npz").exists():
        dpm.pose.train(train, jobs=jobs).save(path)
    model, small = dpm.pose.load_model(path), as_small_pictures(test, out / "small")
    report(f"{SIDE} x {SIDE} pictures", model, small, jobs)
    report("the same, without the second pass", replace(model, refiner=None), small, jobs)
    report("the whole photos", model, test, jobs)


if __name__ == "__main__":
    main()
