"""The result of an evaluation, for each class and as a whole."""

from collections import Counter
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dpm.evaluation.coco import USUAL_MAX_DETECTIONS
from dpm.evaluation.counts import Counts
from dpm.evaluation.curve import Curve, Rule
from dpm.evaluation.masks import MaskScores
from dpm.evaluation.matching import MIN_OVERLAP, Objects
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import Results
from dpm.runtime.terminal import aligned, printable

_PRINTED_CONFUSIONS = 10

Table = list[list[str]]


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """How well one class was found.

    Attributes
    ----------
    label : str
        The class, as the data set spells it.
    ap, coco_ap : float
        The average precision by the evaluation's rule and by COCO's, as fractions.
    curve : Curve
        The `precision` and `recall` at each confidence.
    counts : Counts
        The `precision`, `recall`, `f1` and count `error` at the operating point.
    results, objects : Results, Objects
        The n detections, the most confident first, and the labelled objects.
    outcome : (n,) int8 array
        0 for a false positive, 1 for a true positive, and 2 on a difficult object.
    target : (n,) int array
        The index in `objects` of the object that each detection is on, or -1.

    Examples
    --------
    >>> import dpm, numpy as np, pathlib
    >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
    >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
    >>> coin = dpm.evaluate(None, dataset, results="coin.txt").classes["coin"]
    >>> coin.ap, coin.counts.f1, coin.counts.error
    (1.0, 1.0, 0.0)
    """

    label: str
    ap: float
    coco_ap: float
    curve: Curve = field(repr=False)
    counts: Counts = field(repr=False)
    results: Results = field(repr=False)
    objects: Objects = field(repr=False)
    outcome: np.ndarray = field(repr=False)
    target: np.ndarray = field(repr=False)

    @property
    def recall(self) -> float:
        """The fraction of the objects that are found at any confidence."""
        return float(self.curve.recall.max(initial=0))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The figures of every class. Printing it gives the tables of `dpm evaluate`.

    Attributes
    ----------
    dataset : Dataset
    rule : {"11-point", "all-point"}
    classes : dict of str to ClassEvaluation
    operating_point : str
        Which detections the counts and the confusions are based on, in words.
    confusions : Counter of (str, str)
        For each labelled class and each other class, how many objects of the first were detected
        as the second.
    coco_max_detections : int
        How many detections of one class in one image count towards COCO AP.
    unreadable : tuple of str
        The names of the images that could not be searched. Their objects count as missed.
    notes : tuple of str
        What a reader of the figures should know, such as that a model has seen the images.
    masks : MaskScores or None
        The masks' scores, if they were asked for.

    Examples
    --------
    >>> import dpm, numpy as np, pathlib
    >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
    >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
    >>> evaluation = dpm.evaluate(None, dataset, results="coin.txt")
    >>> evaluation.map, evaluation.coco_map, evaluation.count_error
    (1.0, 1.0, 0.0)
    """

    dataset: Dataset
    rule: Rule
    classes: dict[str, ClassEvaluation]
    operating_point: str
    confusions: Counter[tuple[str, str]]
    coco_max_detections: int
    unreadable: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    masks: MaskScores | None = None

    @property
    def map(self) -> float:
        """The mean of the classes' APs, as a fraction."""
        return fmean(each.ap for each in self.classes.values())

    @property
    def coco_map(self) -> float:
        """The mean of the classes' COCO APs, as a fraction."""
        return fmean(each.coco_ap for each in self.classes.values())

    @property
    def count_error(self) -> float:
        """The mean absolute error of one class's count in one image, in objects."""
        return fmean(each.counts.error for each in self.classes.values())

    @property
    def measure(self) -> str:
        """The AP's rule and overlap, in words."""
        source = "VOC2007" if self.rule == "11-point" else "area under the curve"
        return f"{self.rule} AP ({source}) at IoU {MIN_OVERLAP}"

    def as_dict(self) -> dict[str, Any]:
        """Give the figures as `dpm evaluate --json` prints them.

        Returns
        -------
        dict
            It holds only JSON values. AP, precision, recall and F1 are fractions.

        Examples
        --------
        >>> import dpm, numpy as np, pathlib
        >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
        >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
        >>> dpm.evaluate(None, dataset, results="coin.txt").as_dict()["classes"]["coin"]["ap"]
        1.0
        """
        figures: dict[str, Any] = {
            "map": self.map,
            "coco_map": self.coco_map,
            "count_error": self.count_error,
            "rule": self.rule,
            "overlap": MIN_OVERLAP,
            "coco_max_detections": self.coco_max_detections,
            "operating_point": self.operating_point,
            "split": self.dataset.split,
            "images": len(self.dataset),
            "classes": {label: _class_as_dict(each) for label, each in self.classes.items()},
            "confusions": [
                {"labelled": labelled, "detected": detected, "objects": count}
                for (labelled, detected), count in self.confusions.most_common()
            ],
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

    def save_plot(self, path: str | PathLike[str], force: bool = False) -> None:
        """Draw the precision/recall curves, with a panel for each class.

        Parameters
        ----------
        path : str or path
            Its suffix gives the format, such as .png, .svg or .pdf.
        force : bool
            Whether to replace a file that is not an earlier plot by dpm.

        Examples
        --------
        >>> import dpm, numpy as np, pathlib
        >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
        >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
        >>> dpm.evaluate(None, dataset, results="coin.txt").save_plot("curves.png")
        """
        from dpm.drawing.curves import save_curves

        save_curves(self, Path(path), force)

    def save_report(self, path: str | PathLike[str], force: bool = False) -> None:
        """Write one HTML page with the tables, the curves and pictures of the worst mistakes.

        Parameters
        ----------
        path : str or path
            The page's file.
        force : bool
            Whether to replace a file that is not an earlier report by dpm.

        Examples
        --------
        >>> import dpm, numpy as np, pathlib
        >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
        >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
        >>> dpm.evaluate(None, dataset, results="coin.txt").save_report("report.html")
        """
        from dpm.drawing.report import save_report

        save_report(self, Path(path), force)

    def __repr__(self) -> str:
        sections = [
            "\n".join([caption, "", *aligned([list(map(printable, row)) for row in rows], gap=2)])
            for caption, rows in tables(self, _PRINTED_CONFUSIONS).items()
        ]
        return printable(self.dataset.subject) + "\n" + "\n\n".join(sections)


def _class_as_dict(evaluation: ClassEvaluation) -> dict[str, Any]:
    counts = evaluation.counts
    return {
        "ap": evaluation.ap,
        "coco_ap": evaluation.coco_ap,
        "recall": evaluation.recall,
        "objects": evaluation.objects.to_find,
        "detections": len(evaluation.results),
        "count_error": counts.error,
        "count_bias": counts.bias,
        "operating_point": {
            "min_confidence": counts.min_confidence,
            "shown": int(counts.shown.sum()),
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
        },
    }


def tables(evaluation: Evaluation, most_confusions: int | None = None) -> dict[str, Table]:
    """Lay out the figures as tables of text, each under its caption and with its heading first."""
    cap, confusions = evaluation.coco_max_detections, evaluation.confusions
    raised = f", up to {cap} detections an image" if cap > USUAL_MAX_DETECTIONS else ""
    laid_out = {
        f"{evaluation.measure}; COCO AP at IoU 0.5:0.95{raised}; in per cent": _aps(evaluation),
        f"Counting {evaluation.operating_point}; errors in objects per image": _counts(evaluation),
    }
    if listed := confusions.most_common(most_confusions):
        part = f", the commonest {len(listed)} pairs" if len(listed) < len(confusions) else ""
        rows = [[*classes, str(count)] for classes, count in listed]
        laid_out[f"Confused classes{part}"] = [["labelled", "detected as", "objects"], *rows]
    return laid_out


def _aps(evaluation: Evaluation) -> Table:
    rows = [["class", "objects", "detections", "recall", "AP", "COCO AP"]]
    for label, each in evaluation.classes.items():
        shares = _per_cent(each.recall, each.ap, each.coco_ap)
        rows.append([label, str(each.objects.to_find), str(len(each.results)), *shares])
    if len(evaluation.classes) > 1:
        rows.append(["mean", "", "", "", *_per_cent(evaluation.map, evaluation.coco_map)])
    if masks := evaluation.masks:
        rows[0] += ["mask AP", "pixel IoU"]
        aps, ious = [*masks.ap.values(), masks.map], [*masks.iou.values(), masks.mean_iou]
        for row, ap, iou in zip(rows[1:], aps, ious, strict=False):
            row += _per_cent(ap, iou)
        background = ["background", *[""] * 6, *_per_cent(masks.background_iou)]
        rows.insert(len(evaluation.classes) + 1, background)
    return rows


def _counts(evaluation: Evaluation) -> Table:
    rows = [
        ["class", "min confidence", "shown", "precision", "recall", "F1", "count error", "bias"]
    ]
    for label, each in evaluation.classes.items():
        counts = each.counts
        shown = f"{counts.min_confidence:.3g}", str(counts.shown.sum())
        shares = _per_cent(counts.precision, counts.recall, counts.f1)
        rows.append([label, *shown, *shares, f"{counts.error:.2f}", f"{counts.bias:+z.2f}"])
    return rows


def _per_cent(*fractions: float) -> list[str]:
    return [f"{100 * fraction:.1f}" for fraction in fractions]
