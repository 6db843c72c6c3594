"""Compare the masks of correct detections with a filled box, and with one fixed mask a class."""

import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from PIL import Image

import dpm
from dpm.cli import options
from dpm.detection.model_sets import with_masks
from dpm.evaluation.masks import PAINTED_CONFIDENCE, mask_iou
from dpm.evaluation.matching import MIN_OVERLAP, Outcome, Overlaps, match
from dpm.structures.boxes import iou
from dpm.structures.masks import Cutout


def fixed_masks(dataset):
    """Give each class's mean mask within its labelled boxes, mirror images included."""
    seen = defaultdict(list)
    for sample in filter(lambda sample: sample.segmented, dataset):
        for box, label, cutout in zip(
            sample.boxes, sample.labels, sample.read_masks().objects, strict=True
        ):
            if cutout is not None:
                own = (box - np.tile(cutout.box[:2], 2)).tolist()
                mask = np.float32(Image.fromarray(cutout.pixels).crop(own).resize((48, 48)))
                seen[label] += [mask, mask[:, ::-1]]
    return {label: Image.fromarray(np.mean(masks, axis=0)) for label, masks in seen.items()}


def overlaps(sample, found, fixed):
    """Yield each correct detection's confidence, and the IoU of its box, fixed mask and mask."""
    cutouts, void = sample.read_masks()
    for label in set(found.label):
        own, rows = found[found.label == label], np.flatnonzero(sample.labels == label)
        pairs = Overlaps.of_matrix(iou(own.xyxy[:, None], sample.boxes[rows]), MIN_OVERLAP)
        outcomes, targets = match(pairs, len(own), sample.difficult[rows])
        for detection, outcome, target in zip(own, outcomes, targets, strict=True):
            if outcome == Outcome.TRUE and (truth := cutouts[rows[target]]) is not None:
                x1, y1, x2, y2 = map(round, detection.box)
                mean = np.asarray(
                    fixed[label].resize((x2 - x1, y2 - y1), Image.Resampling.BILINEAR)
                )
                masks = Cutout(x1, y1, mean >= 0), Cutout(x1, y1, mean >= 0.5), detection.cutout
                yield detection.confidence, *(mask_iou(mask, truth, ~void) for mask in masks)


@click.command()
@click.argument("voc", type=click.Path(exists=True, path_type=Path))
@options.jobs
def main(voc, jobs):
    """Score the bundled models on the test segmentations of the folder VOC."""
    fixed, detector = fixed_masks(dpm.load_dataset(voc, "trainval")), dpm.Detector(None, jobs)
    samples = [sample for sample in dpm.load_dataset(voc, "test") if sample.segmented]
    results = list(detector.detect_each(samples, min_confidence=0.05, masks=True))
    rows = np.array(
        [row for pair in zip(samples, results, strict=True) for row in overlaps(*pair, fixed)]
    )
    for least in (PAINTED_CONFIDENCE, 0.05):
        chosen = rows[rows[:, 0] >= least, 1:]
        box, mean, ours = 100 * chosen.mean(axis=0)
        click.echo(
            f"confidence {least} and up, {len(chosen)} objects: "
            f"box {box:.1f}, fixed mask {mean:.1f}, ours {ours:.1f}"
        )

    models, taken = {model.label: model for model in detector.models}, 0.0
    for sample, found in zip(samples, results, strict=True):
        pixels, start = sample.read(), time.perf_counter()
        with_masks(found, [models[label] for label in found.label], pixels)
        taken += time.perf_counter() - start
    click.echo(f"{1000 * taken / sum(map(len, results)):.1f} ms a detection")


if __name__ == "__main__":
    main()
