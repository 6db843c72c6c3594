"""Scoring a pose model on a data set."""

import logging
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.evaluation.notes import note_training_images
from dpm.io.datasets.dataset import Dataset
from dpm.pose import sides
from dpm.pose.detector import PoseDetector
from dpm.pose.evaluation import accuracy
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, PCP_TOLERANCE, Errors
from dpm.pose.labelled import Labelled
from dpm.pose.model import PoseSource
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import aligned, printable
from dpm.structures.skeleton import Skeleton

log = logging.getLogger("dpm")


class Accuracy(NamedTuple):
    keypoints: Errors
    limbs: Errors

    @classmethod
    def of(cls, guesses: np.ndarray, truth: np.ndarray, skeleton: Skeleton) -> "Accuracy":
        limbs = accuracy.limbs_of(skeleton)
        by_limb = accuracy.limb_errors(guesses, truth, [limb for _, limb in limbs])
        return cls(
            Errors(skeleton.names, accuracy.keypoint_errors(guesses, truth), PCK_TOLERANCE),
            Errors(tuple(name for name, _ in limbs), by_limb, PCP_TOLERANCE),
        )


@dataclass(frozen=True, eq=False, repr=False)
class PoseEvaluation:
    """PCK and strict PCP, as fractions. It prints as a table."""

    dataset: Dataset
    guesses: np.ndarray
    truth: np.ndarray
    """Both (n, K, 2), as found and as labelled. An object that was not found is at infinity."""
    conventions: dict[str, Accuracy]
    """Bodies are judged both observer-centric and person-centric, the model's own way first."""
    unreadable: tuple[str, ...] = ()

    @property
    def pck(self) -> float | None:
        return next(iter(self.conventions.values())).keypoints.share()

    @property
    def pcp(self) -> float | None:
        """None for keypoints that no limbs join."""
        return next(iter(self.conventions.values())).limbs.share()

    @property
    def found(self) -> int:
        return int(np.isfinite(self.guesses[:, 0, 0]).sum())

    def as_dict(self) -> dict[str, Any]:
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
        return {"pck": self.pck, "pcp": self.pcp, **facts, "conventions": conventions}

    def save_plot(self, path: str | PathLike[str], force: bool = False) -> None:
        """Draw PCK and PCP against their tolerance, in the format that the suffix names."""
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
        counts = f"{self.found} of {len(self.truth)} objects found; in per cent"
        return "\n".join(
            [printable(self.dataset.subject), counts, *map(str.rstrip, aligned(rows, gap=2))]
        )


def evaluate(
    model: PoseDetector | PoseSource,
    dataset: Dataset,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
) -> PoseEvaluation:
    """Judge each labelled object by the most confident pose that is found on it.

    Keypoints are paired by name, and those that the model lacks are left out. If no names agree,
    they are paired in order. `threads` and `scheduler` are the `PoseDetector`'s.
    """
    detector = (
        model
        if isinstance(model, PoseDetector)
        else PoseDetector(model, threads, scheduler=scheduler)
    )
    own = detector.model
    label, skeleton = dataset.posed_class(own.label if own.label in dataset.skeletons else None)
    ours, theirs = _shared_keypoints(own.skeleton, skeleton, dataset)
    note_training_images([own], dataset, log.warning)
    images = [Labelled.of(sample, label, len(skeleton.names)) for sample in dataset]
    images = [image for image in images if len(image.points)]
    if not images:
        raise DpmError(f"{dataset.path}: no {label} has two labelled keypoints or more")
    outcomes = detector.detect_each(
        (each.sample for each in images), detector.full_recall_threshold
    )
    guesses, truths, unreadable = [], [], []
    for image, found in zip(
        images, with_progress(outcomes, "Evaluating", len(images)), strict=True
    ):
        truths.append(truth := np.full_like(image.points, np.nan))
        truth[:, theirs] = image.points[:, theirs]
        if isinstance(found, DpmError):
            log.warning("%s; its objects count as missed", found)
            unreadable.append(image.sample.name)
            guesses.append(np.full_like(truth, np.inf))
        else:
            assert found.keypoints is not None
            keypoints = np.zeros((len(found), len(skeleton.names), 3))
            keypoints[:, theirs] = found.keypoints[:, ours]
            guesses.append(accuracy.pair_up(replace(found, keypoints=keypoints), truth)[1])
    guess, truth = np.concatenate(guesses), np.concatenate(truths)
    conventions = _conventions(guess, truth, skeleton, own.observer_centric)
    return PoseEvaluation(dataset, guess, truth, conventions, tuple(unreadable))


def _shared_keypoints(ours: Skeleton, theirs: Skeleton, dataset: Dataset) -> np.ndarray:
    """(2, shared): the indices in each."""
    pairs = [(at, theirs.keys.index(key)) for at, key in enumerate(ours.keys) if key in theirs.keys]
    same_count = len(ours.names) == len(theirs.names)
    numbered = any(all(map(str.isdecimal, each.names)) for each in (ours, theirs))
    if len(pairs) < 2 or numbered:
        if not same_count:
            raise DpmError(
                f"{dataset.path}: its {len(theirs.names)} keypoints are not the model's "
                f"{len(ours.names)}, by name or by number"
            )
        pairs = [(at, at) for at in range(len(ours.names))]
    return np.transpose(pairs)


def _conventions(
    guess: np.ndarray, truth: np.ndarray, skeleton: Skeleton, observer_centric: bool
) -> dict[str, Accuracy]:
    as_labelled = Accuracy.of(guess, truth, skeleton)
    if not sides.torso(skeleton):
        return {"as labelled": as_labelled}
    if not observer_centric:
        with np.errstate(invalid="ignore"):
            guess = sides.observer_centric(guess, skeleton)
    facing = Accuracy.of(guess, sides.observer_centric(truth, skeleton), skeleton)
    both = [("observer-centric", facing), ("person-centric", as_labelled)]
    return dict(both if observer_centric else reversed(both))
