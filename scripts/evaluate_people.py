"""Measure `body` on ordinary photos: skeletons on VOC2007's people, and LSP half covered."""

import time
from pathlib import Path

import click
import numpy as np

import dpm
from dpm.cli import options
from dpm.evaluation.matching import Overlaps, pair_by_overlap
from dpm.pose.evaluation.accuracy import pair_up
from dpm.pose.labelled import PoseLabels
from dpm.pose.training.views.crops import whole_image
from dpm.pose.training.views.obstruction import covered
from dpm.structures.boxes import areas, around, sizes
from dpm.structures.skeleton import LSP, SHOWN

FOLDER = click.Path(exists=True, path_type=Path)


def fits(keypoints, boxes, by_area=False):
    """Give, as (poses, boxes), how much of a box a pose's shown points span, if they lie in it.

    Nine tenths of them must lie in the box, grown by a tenth. They must span over half of its
    longer side, or with `by_area` half of its area. Otherwise the result is 0.
    """
    shown = keypoints[..., 2:] >= SHOWN
    points, growth = np.where(shown, keypoints[..., :2], np.nan), 0.1 * sizes(boxes)
    places = points[:, :, None]
    inside = ((places >= boxes[:, :2] - growth) & (places <= boxes[:, 2:] + growth)).all(axis=3)
    own = np.nan_to_num(around(points))
    span = sizes(own).max(axis=1)[:, None] / sizes(boxes).max(axis=1)
    span = areas(own)[:, None] / areas(boxes) if by_area else span
    return span * (span > 0.5) * (inside.sum(axis=1) >= 0.9 * shown.sum(axis=1))


def judged(keypoints, sample, by_area=False):
    """Mark each pose 1 if it is the first on a person, 0 if it is wrong, and NaN if ignored."""
    boxes, difficult = sample.objects("person")
    fit = fits(keypoints, boxes, by_area)
    rows = pair_by_overlap(Overlaps.of_matrix(fit * ~difficult, 0.5), len(boxes))
    marks = np.where(fit[:, difficult].any(axis=1), np.nan, 0)
    marks[rows[rows >= 0]] = 1
    return marks


def on_people(detector, samples):
    start = time.process_time()
    found = [each.keypoints for each in detector.detect_each(samples)]
    click.echo(f"{1000 * (time.process_time() - start) / len(samples):.0f} CPU ms a photo")
    people = sum((~sample.objects("person")[1]).sum() for sample in samples)
    for by_area in (False, True):
        marks = np.concatenate(
            [judged(*pair, by_area) for pair in zip(found, samples, strict=True)]
        )
        right, drawn = np.nansum(marks), np.isfinite(marks).sum()
        click.echo(
            f"by {'area' if by_area else 'length'}: precision {right / drawn:.1%}, recall "
            f"{right / people:.1%} of {people} people, F1 {200 * right / (drawn + people):.1f}"
        )


def half_covered(detector, samples, covers):
    """Cover each picture's lower half. An athlete who is not found has scores of 0."""
    rng, rows = np.random.default_rng(0), []
    for sample, cover in zip(samples, covers, strict=False):
        image = PoseLabels.of(sample, "person", len(LSP.names)).observer_centric(LSP)
        height, width, _ = (pixels := sample.read()).shape
        view = whole_image(image, pixels)
        view = covered(
            view, [0, height // 2, width, height], view._replace(pixels=cover.read()), rng
        )
        in_sight = view.in_sight(view.points[0])
        found = detector.detect(view.pixels, detector.full_recall_threshold).keypoints
        (row,), _ = pair_up(
            found[..., :2], np.where(in_sight[:, None], view.points, np.nan), image.spans
        )
        rows.append([found[row, :, 2] if row >= 0 else 0 * in_sight, in_sight, view.hidden])
    scores, in_sight, hidden = np.swapaxes(rows, 0, 1)
    low, high = scores[in_sight == 0] < SHOWN, scores[in_sight > hidden] > SHOWN
    click.echo(
        f"covered joints under {SHOWN}: {low.mean():.1%}; visible over it: {high.mean():.1%}"
    )


@click.command()
@click.argument("voc", type=FOLDER)
@click.argument("lsp", type=FOLDER)
@click.option("-m", "--model", default="body", show_default=True)
@click.option("--every", default=8, show_default=True, help="Use every n-th of VOC's test photos.")
@options.jobs
def main(voc, lsp, model, every, jobs):
    """Both data sets' test splits are used. VOC's photos without people cover those of LSP."""
    detector, photos = dpm.pose.PoseDetector(model, jobs), dpm.load_dataset(voc, "test").samples
    detector.detect(photos[0].read())
    on_people(detector, photos[::every])
    covers = [sample for sample in photos if "person" not in sample.labels]
    half_covered(detector, dpm.load_dataset(lsp, "test"), covers)


if __name__ == "__main__":
    main()
