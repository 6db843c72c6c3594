"""Train with default settings on small public sets, and measure boxes and counts on unseen photos.

DATA holds the sets as their repositories have them, in folders named raccoon (VOC layout), fruit
and cards (images and XML, all in one folder), nwpu and dota. The coins come with scikit-image.
"""

import logging
import re
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage
from skimage import data, filters, segmentation

import dpm
from dpm.evaluation.curve import judge
from dpm.evaluation.matching import Outcome
from dpm.model.rotation import turned_points, upright_boxes

NWPU_CLASSES = {1: "airplane", 2: "ship", 10: "vehicle"}


def subset(dataset, samples):
    return replace(dataset, samples=tuple(samples))


def with_objects(sample, rows):
    columns = {name: getattr(sample, name) for name in ("boxes", "labels", "difficult", "corners")}
    kept = {name: column[rows] for name, column in columns.items() if column is not None}
    return replace(sample, unclipped=None, **kept)


def splits(folder):
    """A set without splits is sorted by name, and every fourth image is for testing."""
    if (folder / "ImageSets").exists():
        return [dpm.load_dataset(folder, split) for split in ("trainval", "test")]
    whole = read_nwpu(folder) if (folder / "ground_truth").exists() else dpm.load_dataset(folder)
    samples = sorted(whole, key=lambda sample: sample.image.name)
    training = [sample for at, sample in enumerate(samples) if at % 4 != 3]
    return subset(whole, training), subset(whole, samples[3::4])


def read_nwpu(folder):
    images, boxes, labels = sorted((folder / "positive_image_set").glob("*.jpg")), [], []
    for image in images:
        text = (folder / "ground_truth" / f"{image.stem}.txt").read_text()
        rows = np.array(re.findall(r"\d+", text), int).reshape(-1, 5)
        boxes.append(rows[:, :4])
        labels.append([NWPU_CLASSES.get(number, "other") for number in rows[:, 4]])
    return dpm.Dataset.from_arrays(images, boxes, labels)


def timed_training(dataset, classes=None, **options):
    start = time.process_time()
    models = dpm.train(dataset, classes, **options)
    return models, f"trained in {time.process_time() - start:.0f} CPU-seconds"


def scores(models, test, jobs):
    """The mean AP in per cent, and a line with the all-point AP and the counts."""
    evaluation = dpm.evaluate(models, test, jobs=jobs)
    counts = [(c.counts.shown.sum(), c.counts.labelled.sum()) for c in evaluation.classes.values()]
    shown, objects = np.sum(counts, axis=0)
    all_point = np.mean([each.curve.ap("all-point") for each in evaluation.classes.values()])
    return (
        100 * evaluation.map,
        f"all-point {100 * all_point:.1f}, {shown} shown for {objects} objects",
    )


def whole_set(folder, jobs, classes=None, **options):
    training, test = splits(folder)
    models, cost = timed_training(training, classes, jobs=jobs, **options)
    ap, counts = scores(models, test, jobs)
    yield f"AP {ap:.1f}, {counts}, {cost}"


def ten_images(folder, jobs, **options):
    (training, test), aps = splits(folder), []
    step = len(training) // 10
    for offset in range(3):
        chosen = training.samples[offset * step // 3 :: step][:10]
        models, cost = timed_training(subset(training, chosen), jobs=jobs, **options)
        ap, counts = scores(models, test, jobs)
        aps.append(ap)
        yield f"AP {ap:.1f}, {counts}, {cost}"
    yield f"mean AP {np.mean(aps):.1f}"


def edited_copies(folder, jobs, **options):
    """33 photos, alone and then each at three brightnesses."""
    training, test = splits(folder)
    photos = training.samples[::4][:33]
    for factors in ([1], [1, 0.7, 1.3]):
        pictures = [
            (ImageEnhance.Brightness(Image.fromarray(sample.read())).enhance(factor), sample)
            for sample in photos
            for factor in factors
        ]
        columns = zip(*((picture, s.boxes, s.labels) for picture, s in pictures), strict=True)
        models, _ = timed_training(dpm.Dataset.from_arrays(*columns), jobs=jobs, **options)
        ap, counts = scores(models, test, jobs)
        yield f"{len(pictures)} images: AP {ap:.1f}, {counts}"


def partly_labelled(dataset, label, labels, tries, jobs, **options):
    """Label a few of one picture's objects at random, and find the rest of them."""
    [sample] = dataset
    candidates = np.flatnonzero((sample.labels == label) & ~sample.difficult)
    for seed in range(tries):
        few = with_objects(sample, np.random.default_rng(seed).permutation(candidates)[:labels])
        model, cost = timed_training(
            subset(dataset, [few]), label, partial=True, jobs=jobs, **options
        )
        found = dpm.Detector(model, jobs).detect(sample.read())
        outcome, _ = judge(dataset, label, np.zeros(len(found), int), found.xyxy, found.confidence)
        f1 = (
            200
            * np.sum(outcome == Outcome.TRUE)
            / (np.sum(outcome != Outcome.IGNORED) + len(candidates))
        )
        yield f"F1 {f1:.1f}, {len(found)} shown for {np.sum(sample.labels == label)}, {cost}"


def coins(_, jobs, **options):
    image = data.coins()
    markers = np.select([image < 30, image > 150], [1, 2])
    regions = ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(image), markers) == 2)
    places = ndimage.find_objects(ndimage.label(regions)[0])
    boxes = [[x.start, y.start, x.stop, y.stop] for y, x in places if x.stop - x.start > 20]
    yield from partly_labelled(
        dpm.Dataset.from_arrays([image], [boxes], "coin"), "coin", 8, 10, jobs, **options
    )


def harbour(folder, jobs, **options):
    whole = dpm.load_dataset(folder)
    picture = subset(whole, [sample for sample in whole if sample.image.stem == "P0706"])
    yield from partly_labelled(picture, "ship", 10, 2, jobs, rotate=True, **options)


def aerial(folder, jobs, label, **options):
    """The AP with `rotate`, and then on the pictures that show the class, unturned and turned.

    A turned picture has no true upright boxes, so its detections are turned back to be judged.
    """
    training, test = splits(folder)
    model, cost = timed_training(training, label, rotate=True, jobs=jobs, **options)
    ap, counts = scores(model, test, jobs)
    yield f"AP {ap:.1f}, {counts}, {cost}"
    test, detector = subset(test, [s for s in test if label in s.labels]), dpm.Detector(model, jobs)
    for name, most in (("unturned", 0), ("turned", 360)):
        rows = []
        for index, sample in enumerate(test):
            degrees, picture = (
                np.random.default_rng(index).uniform(0, most),
                Image.open(sample.image),
            )
            turned = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
            found = detector.detect(turned, threshold=-1.1)
            corners = turned_points(found.corners - np.divide(turned.size, 2), degrees)
            boxes = upright_boxes(corners + np.divide(picture.size, 2), model.outline.roundness)
            rows.append((np.full(len(found), index), boxes, found.confidence))
        _, curve = judge(test, label, *map(np.concatenate, zip(*rows, strict=True)))
        yield f"its {len(test)} pictures, {name}: AP {100 * curve.ap():.1f}"


# Each job is a function, the folder that it reads, and its further options.
JOBS = {
    "raccoons-ten": (ten_images, "raccoon", {}),
    "raccoons": (whole_set, "raccoon", {}),
    "raccoons-partial": (whole_set, "raccoon", {"partial": True}),
    "raccoons-copies": (edited_copies, "raccoon", {}),
    "fruit": (whole_set, "fruit", {}),
    "cards": (whole_set, "cards", {}),
    "coins": (coins, "", {}),
    "harbour": (harbour, "dota", {}),
    "nwpu": (whole_set, "nwpu", {"classes": list(NWPU_CLASSES.values())}),
    "ships": (aerial, "nwpu", {"label": "ship"}),
    "airplanes": (aerial, "nwpu", {"label": "airplane"}),
}


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.argument("names", metavar="[JOB]...", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--jobs", type=int, help="How many threads to use.")
@click.option("--features", default="hog", show_default=True)
def main(folder, names, jobs, features):
    logging.getLogger("dpm").addFilter(lambda record: "--partial" in record.getMessage())
    for name in names or JOBS:
        job, source, options = JOBS[name]
        for line in job(folder / source, jobs, features=features, **options):
            click.echo(f"{name}: {line}")


if __name__ == "__main__":
    main()
