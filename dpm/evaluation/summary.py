"""The outcome of an evaluation, class by class, and its forms as a table and as JSON."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np

from dpm.evaluation.coco import coco_ap
from dpm.evaluation.curve import Curve, Rule
from dpm.evaluation.masks import MaskScores
from dpm.evaluation.matching import MIN_OVERLAP, Objects, match
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import Results
from dpm.runtime.terminal import aligned, printable


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """How well one class was found. APs are fractions."""

    label: str
    results: Results
    """Ranked by confidence, ties by score."""
    objects: Objects
    curve: Curve
    ap: float
    coco_ap: float

    @classmethod
    def of(cls, label: str, results: Results, dataset: Dataset, rule: Rule) -> Self:
        results = results[np.lexsort((-results.score, -results.confidence))]
        objects = Objects.of(dataset, label)
        outcome, _ = match(objects, results.image, results.boxes)
        curve = Curve.of(outcome, results.confidence, objects.to_find)
        coco = coco_ap(objects, results.image, results.boxes, results.confidence)
        return cls(label, results, objects, curve, curve.ap(rule), coco)

    @property
    def recall(self) -> float:
        """The share of the objects that is found at any score."""
        return float(self.curve.recall.max(initial=0))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The figures of every class. It prints as a table."""

    dataset: Dataset
    rule: Rule
    classes: dict[str, ClassEvaluation]
    unreadable: tuple[str, ...] = ()
    """The names of the images that could not be searched. Their objects count as missed."""
    notes: tuple[str, ...] = ()
    """What a reader of the figures should know, such as that a model has seen the images."""
    masks: MaskScores | None = None

    @property
    def map(self) -> float:
        return fmean(each.ap for each in self.classes.values())

    @property
    def coco_map(self) -> float:
        return fmean(each.coco_ap for each in self.classes.values())

    @property
    def measure(self) -> str:
        source = "VOC2007" if self.rule == "11-point" else "area under the curve"
        return f"{self.rule} AP ({source}) at IoU {MIN_OVERLAP}"

    def rows(self) -> list[list[str]]:
        """The table's cells, its heading first. Shares are in per cent."""
        rows = [["class", "objects", "detections", "recall", "AP", "COCO AP"]]
        for label, each in self.classes.items():
            shares = [f"{100 * share:.1f}" for share in (each.recall, each.ap, each.coco_ap)]
            rows.append([label, str(each.objects.to_find), str(len(each.results)), *shares])
        if len(self.classes) > 1:
            rows.append(["mean", "", "", "", f"{100 * self.map:.1f}", f"{100 * self.coco_map:.1f}"])
        if masks := self.masks:
            rows[0] += ["mask AP", "pixel IoU"]
            pairs = [
                *zip(masks.ap.values(), masks.iou.values(), strict=True),
                (masks.map, masks.mean_iou),
            ]
            for row, pair in zip(rows[1:], pairs, strict=False):
                row += [f"{100 * share:.1f}" for share in pair]
            background = ["background", *[""] * 6, f"{100 * masks.background_iou:.1f}"]
            rows.insert(len(self.classes) + 1, background)
        return rows

    def as_dict(self) -> dict[str, Any]:
        """The figures as JSON values. Shares are fractions."""
        figures: dict[str, Any] = {
            "map": self.map,
            "coco_map": self.coco_map,
            "rule": self.rule,
            "overlap": MIN_OVERLAP,
            "split": self.dataset.split,
            "images": len(self.dataset),
            "classes": {
                label: {
                    "ap": each.ap,
                    "coco_ap": each.coco_ap,
                    "recall": each.recall,
                    "objects": each.objects.to_find,
                    "detections": len(each.results),
                }
                for label, each in self.classes.items()
            },
            "unreadable": list(self.unreadable),
            "notes": list(self.notes),
        }
        if masks := self.masks:
            figures |= {
                "mask_map": masks.map,
                "mean_iou": masks.mean_iou,
                "background_iou": masks.background_iou,
            }
            for label, own in figures["classes"].items():
                own |= {"mask_ap": masks.ap[label], "iou": masks.iou[label]}
        return figures

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Draw the precision/recall curves, in the format that the suffix names."""
        from dpm.drawing.curves import save_curves

        save_curves(self, Path(path))

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page with the curves, the best thresholds and the worst mistakes."""
        from dpm.drawing.report import save_report

        save_report(self, Path(path))

    def __repr__(self) -> str:
        rows = [[printable(cell) for cell in row] for row in self.rows()]
        measures = f"{self.measure}; COCO AP at IoU 0.5:0.95; in per cent"
        return "\n".join([printable(self.dataset.subject), measures, "", *aligned(rows, gap=2)])
