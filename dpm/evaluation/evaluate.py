"""`dpm.evaluate`, which scores models or saved detections on a data set."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from dpm.errors import DpmError
from dpm.evaluation.curve import Rule
from dpm.evaluation.from_file import evaluate_file
from dpm.evaluation.notes import Notes
from dpm.evaluation.summary import Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.runtime.keywords import forgiving

if TYPE_CHECKING:
    from dpm.detection.detector import Detector
    from dpm.model.loading import ModelSource


@forgiving
def evaluate(
    models: "Detector | ModelSource | Sequence[ModelSource] | None",
    dataset: DatasetLike,
    *,
    results: str | PathLike[str] | None = None,
    classes: str | Sequence[str] = (),
    split: str | None = None,
    rule: Rule = "11-point",
    min_confidence: float | None = None,
    masks: bool = False,
    fast: bool | None = None,
    context: bool | None = None,
    overlap: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Measure average precision (AP), counts and confused classes on labelled images.

    Detections are matched to objects by the rules of the PASCAL VOC development kit.

    Parameters
    ----------
    models : Detector, Model, name, path, list of those, or None
        What to run on the images. Give None to evaluate `results` instead.
    dataset : Dataset or path
        The labelled images.
    results : path, optional
        Saved detections: JSON lines, CSV, COCO JSON, VOC text, or a folder of VOC text files.
    classes : str or list of str, optional
        The classes to evaluate. The default is the models' classes, or all the data set's classes
        for `results`. A single VOC text file holds one class.
    split : str, optional
        The split to read if `dataset` is a path. The default is the test split, or else the
        validation split, or else every image.
    rule : {"11-point", "all-point"}
        AP as VOC2007's mean precision at 11 recalls, or as the area under the curve.
    min_confidence : float, optional
        The confidence from which detections are counted. It does not affect AP. The default is
        each model's own. Results are counted in full, unless they include very weak detections,
        and then from 0.5.
    masks : bool
        Whether to evaluate the models' masks too. Only the segmented images are then used.
    fast, context, overlap, min_size, max_size, jobs, scheduler : optional
        The settings of the `Detector` that runs the models. They are refused if `models` is
        already a `Detector`.

    Returns
    -------
    Evaluation
        Print it for the tables, or read `map`, `count_error`, `confusions` and `classes`.

    Examples
    --------
    One of two coins is found, which gives a precision of 1 up to a recall of 0.5.

    >>> import dpm, numpy as np, pathlib
    >>> boxes = [[10, 20, 40, 50], [45, 5, 75, 35]]
    >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [boxes], "coin")
    >>> _ = pathlib.Path("coin.txt").write_text("0 0.9 11 21 40 50")
    >>> evaluation = dpm.evaluate(None, dataset, results="coin.txt", rule="all-point")
    >>> evaluation.map, evaluation.count_error
    (0.5, 1.0)
    """
    if (models is None) == (results is None):
        raise DpmError("give either models or results to evaluate")
    if rule not in get_args(Rule):
        raise DpmError(f"no rule {rule!r}; use {' or '.join(get_args(Rule))}")
    if min_confidence is not None and not math.isfinite(min_confidence):
        raise DpmError(f"the minimum confidence must be a number, not {min_confidence}")
    settings = {
        "fast": fast,
        "context": context,
        "overlap": overlap,
        "min_size": min_size,
        "max_size": max_size,
        "jobs": jobs,
        "scheduler": scheduler,
    }
    search = {name: value for name, value in settings.items() if value is not None}
    dataset = as_dataset(dataset, "test", split)
    if masks and results is None:
        dataset = _segmented(dataset)
    names = [classes] if isinstance(classes, str) else classes or ()
    wanted = list(dict.fromkeys(map(dataset.require_class, names)))
    notes = Notes()

    if results is not None:
        asked = {"masks": masks, "fast": fast, "no context": context is False}
        asked |= {name: name in search for name in ("overlap", "min_size", "max_size")}
        if name := next(filter(asked.get, asked), None):
            raise DpmError(f"{results}: {name!r} applies to models, not to saved results")
        evaluation = evaluate_file(Path(results), dataset, wanted, rule, min_confidence, notes)
    else:
        # This loads Numba, which saved results do not need.
        from dpm.evaluation.from_models import evaluate_models

        evaluation = evaluate_models(
            models, dataset, wanted, rule, min_confidence, notes, masks, search
        )
    return replace(evaluation, notes=tuple(notes))


def _segmented(dataset: Dataset) -> Dataset:
    if not (samples := tuple(sample for sample in dataset if sample.segmented)):
        raise DpmError(f"{dataset.path}: no segmentations in {dataset.split or 'the data set'}")
    return replace(dataset, samples=samples)
