"""Train the bundled `body` model, and fit its gate. Run it again to resume."""

import logging
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from evaluate_people import FOLDER, judged
from sklearn.linear_model import LogisticRegression

import dpm
from dpm.cli import options
from dpm.pose import sides
from dpm.pose.inference.gate import gate_features, in_box_features
from dpm.pose.inference.visibility import RIGHTLY_PLACED
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import GATE_FEATURES, Gate
from dpm.pose.training.calibration import keypoint_weights
from dpm.structures.boxes import iou, mirrored
from dpm.structures.skeleton import LSP, keypoint_order

VIEWS, BACKGROUNDS, GATE_PHOTOS, MIN_CONFIDENCE = 14_000, 1000, 420, 0.3
# The longer side of the box around a whole athlete's joints, in cells.
SPAN = 33
UNCHANGED = np.array([1.0, 0, 0, 0, 0])


def proposals_in(detector, pixels):
    """Give the proposals that have a box, and the candidates for their keypoints."""
    proposals, variants = detector._gated.find(pixels, detector.workers.local_threads)
    proposals = proposals._replace(poses=proposals.poses.take(np.arange(len(proposals.boxes))))
    return proposals, detector._vote(proposals.poses, variants, 1, pixels.shape[1::-1])


def both_ways(sample, skeleton):
    """Yield a photo's pixels, boxes and visible joints, and then those of its mirror image."""
    image = PoseLabels.of(sample, "person", len(skeleton.names))
    posed = (sample.labels == "person") & (np.isfinite(sample.keypoints[..., 0]).sum(axis=1) > 1)
    pixels, boxes = sample.read(), sample.boxes[posed & ~sample.difficult]
    points = np.dstack([image.points, image.hidden])
    partners, width = sides.partners_by_name(skeleton), pixels.shape[1]
    left, right = (points[:, skeleton.find(side, "shoulder"), 0] for side in "lr")
    points = np.where((left < right)[:, None, None], points[:, partners], points)
    points = np.where(points[..., 2:], np.nan, points[..., :2])
    yield pixels, boxes, points
    yield pixels[:, ::-1].copy(), mirrored(boxes, width), points[:, partners] * (-1, 1) + (width, 0)


def fit_keypoints(detector, coco):
    """Learn from COCO's people how a box bears on the scores of the joints in it."""
    skeleton, features, placed = coco.skeletons["person"], [], []
    order = keypoint_order(skeleton, LSP, coco.path)
    for pixels, boxes, points in (each for sample in coco for each in both_ways(sample, skeleton)):
        if not len(boxes):
            continue
        proposals, objects = proposals_in(detector, pixels)
        for truth, same in zip(points, iou(boxes[:, None], proposals.boxes) > 0.5, strict=True):
            for row in np.flatnonzero(same)[:1]:
                found, _, cell_size, _ = objects[row]
                cells = np.linalg.norm(found[:, 0, :2] - truth[order], axis=1) / cell_size
                placed.append(cells <= RIGHTLY_PLACED * SPAN)
                # COCO lacks the neck and the top of the head, which follow the shoulders instead.
                features.append(
                    in_box_features(proposals, row, found)[:, 0] * (order >= 0)[:, None]
                )
    weights = keypoint_weights(np.array(features), np.array(placed), UNCHANGED)
    weights[order < 0] = weights[[LSP.find(side, "shoulder") for side in "lr"]].mean(axis=0)
    return weights


def fit_confidence(detector, photos):
    """Learn from VOC's boxes which poses lie on a person, and span them."""
    features, marks = [], []
    for sample in photos:
        proposals, objects = proposals_in(detector, sample.read())
        detector._gated.judge(proposals, objects)
        keypoints = np.reshape([each.points[:, 0] for each in objects], (-1, len(LSP.names), 3))
        features.append(gate_features(proposals, keypoints))
        marks.append(judged(keypoints, sample))
    features, marks = np.concatenate(features), np.concatenate(marks)
    fit = LogisticRegression(C=10, fit_intercept=False)
    return fit.fit(features[np.isfinite(marks)], marks[np.isfinite(marks)]).coef_[0]


def with_gate(model, coco, photos, jobs):
    gate = Gate("person", np.zeros(GATE_FEATURES), np.tile(UNCHANGED, (len(LSP.names), 1)))

    def detector():
        return dpm.pose.PoseDetector(replace(model, gate=gate), jobs)

    gate = replace(gate, keypoint_weights=fit_keypoints(detector(), coco))
    gate = replace(gate, weights=fit_confidence(detector(), photos))
    return replace(model, gate=gate, min_confidence=MIN_CONFIDENCE)


@click.command()
@click.argument("lsp", type=FOLDER)
@click.argument("voc", type=FOLDER)
@click.argument("coco", type=FOLDER)
@click.option(
    "-o", "--output", default=Path(__file__).parents[1] / "models/pose/body.npz", type=Path
)
@options.jobs
def main(lsp, voc, coco, output, jobs):
    """LSP teaches the poses, VOC2007 trainval the clutter, and a sample of COCO the scores."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    athletes = dpm.load_dataset(lsp, "train")
    clutter = [sample for sample in dpm.load_dataset(voc, "train") if "person" not in sample.labels]
    photos = dpm.load_dataset(voc, "val").samples[::6][:GATE_PHOTOS]
    people = dpm.load_dataset(coco, keypoints=True)
    dpm.pose.train(
        replace(athletes, samples=(*athletes, *clutter[:BACKGROUNDS])),
        views=VIEWS,
        observer_centric=True,
        memory=6,
        checkpoint=output.with_suffix(".checkpoint"),
        save=lambda model: with_gate(model, people, photos, jobs).save(output),
        jobs=jobs,
    )


if __name__ == "__main__":
    main()
