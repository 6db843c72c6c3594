"""Scoring a pose model on a data set."""

import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.evaluation.notes import note_training_images
from dpm.io.datasets.dataset import Dataset, matching_names
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.pose import sides
from dpm.pose.detector import PoseDetector
from dpm.pose.evaluation import accuracy
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, PCP_TOLERANCE, Errors
from dpm.pose.evaluation.oks import Found, oks_ap
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import PoseSource
from dpm.runtime.keywords import forgiving
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import aligned, printable
from dpm.structures.skeleton import Skeleton, in_order, keypoint_order

log = logging.getLogger("dpm")


class Accuracy(NamedTuple):
    """The errors of the keypoints, which give PCK, and of the limbs, which give PCP."""

    keypoints: Errors
    limbs: Errors

    @classmethod
    def of(
        cls, guesses: np.ndarray, truth: np.ndarray, spans: np.ndarray, skeleton: Skeleton
    ) -> "Accuracy":
        limbs = accuracy.limbs_of(skeleton)
        by_limb = accuracy.limb_errors(guesses, truth, [limb for _, limb in limbs])
        return cls(
            Errors(skeleton.names, accuracy.keypoint_errors(guesses, truth, spans), PCK_TOLERANCE),
            Errors(tuple(name for name, _ in limbs), by_limb, PCP_TOLERANCE),
        )


@dataclass(frozen=True, eq=False, repr=False)
class PoseEvaluation:
    """The result of `dpm.pose.evaluate`. It prints as a table.

    Attributes
    ----------
    dataset : Dataset
    guesses, truth : ndarray, (n, K, 2)
        The x and y of the keypoints in pixels, as found and as labelled. An object that was not
        found is at infinity, and an unlabelled point is NaN.
    conventions : dict
        The errors under each way of naming left and right. Bodies are scored both as
        "observer-centric" and as "person-centric", and the model's own way comes first.
    oks : dict
        COCO's average precision by object keypoint similarity: "ap" over the thresholds from 0.5
        to 0.95, "ap50" and "ap75".
    unreadable : tuple of str
        The images that could not be read. Their objects count as missed.
    """

    dataset: Dataset
    guesses: np.ndarray
    truth: np.ndarray
    conventions: dict[str, Accuracy]
    oks: dict[str, float]
    unreadable: tuple[str, ...] = ()

    @property
    def pck(self) -> float | None:
        """The share of keypoints that lie within 0.1 of the object's size from their label."""
        return next(iter(self.conventions.values())).keypoints.share()

    @property
    def pcp(self) -> float | None:
        """The share of limbs with both ends within half their length, or None without limbs."""
        return next(iter(self.conventions.values())).limbs.share()

    @property
    def found(self) -> int:
        """The number of labelled objects on which a pose was found."""
        return int(np.isfinite(self.guesses[:, 0, 0]).sum())

    def as_dict(self) -> dict[str, Any]:
        """Give the figures that `dpm pose evaluate --json` prints.

        Returns
        -------
        dict
            Plain numbers, text and lists. Shares are fractions from 0 to 1.

        See Also
        --------
        dpm.pose.evaluate : Its example calls this method.
        """
        conventions = {
            name: {
                "pck": keypoints.share(),
                "pcp": limbs.share(),
                "keypoints": keypoints.by_name(),
                "limbs": limbs.by_name(),
            }
            for name, (keypoints, limbs) in self.conventions.items()
        }
        counts = {"images": len(self.dataset), "objects": len(self.truth), "found": self.found}
        facts = {"split": self.dataset.split, **counts, "unreadable": list(self.unreadable)}
        return {
            "pck": self.pck,
            "pcp": self.pcp,
            "oks": self.oks,
            **facts,
            "conventions": conventions,
        }

    def save_plot(self, path: str | PathLike[str], force: bool = False) -> None:
        """Draw PCK and strict PCP against their tolerance.

        Parameters
        ----------
        path : str or path
            A `.png`, `.svg` or `.pdf` file. An earlier plot of dpm's there is replaced.
        force : bool
            Whether to replace any other file.

        See Also
        --------
        dpm.pose.evaluate : Its example calls this method.
        """
        from dpm.drawing.pose_curves import save_pose_curves

        save_pose_curves(self, Path(path), force)

    def __repr__(self) -> str:
        rows = []
        titles = f"PCK at {PCK_TOLERANCE}", f"strict PCP at {PCP_TOLERANCE}"
        for title, errors in zip(titles, zip(*self.conventions.values(), strict=True), strict=True):
            if names := dict.fromkeys(errors[0].names):
                rows += [[""] * (1 + len(errors)), [title, *self.conventions]]
                for name in [*names, None]:
                    shares = (each.share(name=name) for each in errors)
                    cells = ["-" if share is None else f"{100 * share:.1f}" for share in shares]
                    rows.append([printable(name or "all"), *cells])
        blank = [""] * len(self.conventions)
        rows += [["", *blank], ["OKS", *blank]]
        for name, key in (("AP at 0.5", "ap50"), ("AP at 0.75", "ap75"), ("AP", "ap")):
            rows.append([name, f"{100 * self.oks[key]:.1f}", *blank[1:]])
        counts = f"{self.found} of {len(self.truth)} objects found; in per cent"
        return "\n".join(
            [printable(self.dataset.subject), counts, *map(str.rstrip, aligned(rows, gap=2))]
        )


@forgiving
def evaluate(
    model: PoseDetector | PoseSource,
    dataset: DatasetLike,
    *,
    split: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> PoseEvaluation:
    """Measure how exactly a model places the labelled keypoints of a data set.

    For PCK and PCP, each object is scored by the most confident pose that is found on it.
    Keypoints are paired by
    name, and those that the model lacks are left out. If no names agree, they are paired in order.

    Parameters
    ----------
    model : PoseModel, PoseDetector, str or path
        The model, its file, or "body" for the bundled one.
    dataset : Dataset, str or path
        The labelled images.
    split : str, optional
        The part of a path's data set to use. By default it is the test split, or else the
        validation split, or else every image.
    jobs, scheduler : optional
        As for `PoseDetector`. A detector that is given keeps its own.

    Returns
    -------
    PoseEvaluation

    Examples
    --------
    >>> import dpm, json, PIL.Image, skimage.data
    >>> PIL.Image.fromarray(skimage.data.camera()[::4, ::4]).save("man.png")
    >>> labels = {
    ...     "images": [{"id": 1, "file_name": "man.png"}],
    ...     "categories": [{"id": 1, "name": "person", "keypoints": ["head_top", "left_hip"]}],
    ...     "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 16, 75, 112],
    ...                      "keypoints": [53, 17, 2, 40, 90, 2]}],
    ... }
    >>> with open("labels.json", "w") as file:
    ...     json.dump(labels, file)
    >>> result = dpm.pose.evaluate("body", "labels.json")
    >>> result.guesses.shape, result.as_dict()["objects"]
    ((1, 2, 2), 1)
    >>> result.save_plot("curves.png")
    """
    if not isinstance(model, PoseDetector):
        model = PoseDetector(model, jobs, scheduler=scheduler)
    own, dataset = model.model, as_dataset(dataset, "test", split, keypoints=True)
    label, skeleton = _class_to_score(own.label, dataset)
    order = keypoint_order(own.skeleton, skeleton, dataset.path)
    note_training_images([own], dataset, log.warning)
    images = [PoseLabels.of(sample, label, len(order)) for sample in dataset]
    if not any(len(image.points) for image in images):
        raise DpmError(f"{dataset.path}: no {label} has two labelled keypoints or more")
    results, poses, unreadable = model.detect_each(dataset, model.full_recall_threshold), [], []
    for sample, found in zip(
        dataset, with_progress(results, "Evaluating", len(images)), strict=True
    ):
        if isinstance(found, DpmError):
            log.warning("%s; its objects count as missed", found)
            unreadable.append(sample.name)
            poses.append(Found(np.empty((0, len(order), 3)), np.empty(0)))
        else:
            assert found.keypoints is not None
            poses.append(Found(in_order(found.keypoints, order), found.confidence))
    truths = [np.where(order[:, None] >= 0, image.points, np.nan) for image in images]
    guesses = [
        accuracy.pair_up(found.keypoints[..., :2], truth, image.spans)[1]
        for found, truth, image in zip(poses, truths, images, strict=True)
    ]
    guess, truth, spans = map(np.concatenate, (guesses, truths, [each.spans for each in images]))
    conventions = _conventions(guess, truth, spans, skeleton, own.observer_centric)
    oks = oks_ap(dataset.samples, poses, label, skeleton)
    return PoseEvaluation(dataset, guess, truth, conventions, oks, tuple(unreadable))


def _class_to_score(label: str, dataset: Dataset) -> tuple[str, Skeleton]:
    """Find the model's class. Layouts such as `.pts` name none, so a lone other one will do."""
    if len(dataset.skeletons) > 1 or matching_names(label, dataset.classes):
        return dataset.posed_class(dataset.require_class(label))
    other, skeleton = dataset.posed_class(None)
    log.warning("%s: has no class %r, so the model is scored on %r", dataset.path, label, other)
    return other, skeleton


def _conventions(
    guess: np.ndarray,
    truth: np.ndarray,
    spans: np.ndarray,
    skeleton: Skeleton,
    observer_centric: bool,
) -> dict[str, Accuracy]:
    """Score the guesses under each way of naming left and right, the model's own first."""
    as_labelled = Accuracy.of(guess, truth, spans, skeleton)
    if not sides.torso(skeleton):
        return {"as labelled": as_labelled}
    if not observer_centric:
        with np.errstate(invalid="ignore"):
            guess = sides.observer_centric(guess, skeleton)
    facing = Accuracy.of(guess, sides.observer_centric(truth, skeleton), spans, skeleton)
    both = [("observer-centric", facing), ("person-centric", as_labelled)]
    return dict(both if observer_centric else reversed(both))
