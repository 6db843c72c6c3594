"""The `Detector`: models in, images in, detections out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dpm.context.rescoring import complete_sets, with_context
from dpm.detection.base import BaseDetector, Request
from dpm.detection.exact.search import ExactSearch
from dpm.detection.fast.search import FastSearch
from dpm.detection.matches import Matches
from dpm.detection.postprocessing import VOTING_THRESHOLD, select
from dpm.detection.scales import SizeRange
from dpm.errors import DpmError
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import FULL_RECALL_THRESHOLD, Model
from dpm.segmentation.inference import cut_out_objects
from dpm.structures.detections import Detections


class Detector(BaseDetector):
    """Finds objects with one or more models over one shared pyramid.

    Parameters
    ----------
    models
        A `Model`, a bundled model's name, a `.npz` or voc-release5 `.mat` file or a folder of
        models, or a list of those. Default: all bundled models.
    threads
        Default: all cores.
    fast
        Score only the promising windows, in 8 bits. That misses a few weak detections.
    scheduler
        The address of a Dask scheduler, on whose workers `detect_each` then runs.
    overlap
        A detection is dropped when a better one of its model covers more than this share of
        it. Default: each model's own.
    min_size, max_size
        The sizes of object to search for, as the square root of the box's area in pixels.
        Images are enlarged where a model needs that to see objects of `min_size`.
    context
        Whether models that were trained as a set, and are all here, rescore each other.
    """

    full_recall_threshold = FULL_RECALL_THRESHOLD

    def __init__(
        self,
        models: ModelSource | Iterable[ModelSource] | None = None,
        threads: int | None = None,
        fast: bool = False,
        *,
        scheduler: str | None = None,
        overlap: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        context: bool = True,
    ) -> None:
        super().__init__(threads, scheduler, overlap)
        self.models: tuple[Model, ...] = load_models(models)
        self._search = (FastSearch if fast else ExactSearch)(
            self.models, SizeRange(min_size, max_size)
        )
        self._sets = complete_sets(self.models) if context else []
        self._most_parts = max(model.part_count for model in self.models)

    def require_masks(self) -> None:
        if bare := [model.label for model in self.models if not model.masks]:
            raise DpmError(
                f"the {bare[0]!r} model has no masks; `dpm train DATASET --add-masks MODEL -o OUT` "
                "learns them from segmented images"
            )

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        models, (threshold, min_confidence, masks) = self.models, request
        lowest = [model.threshold if threshold is None else threshold for model in models]
        # Voting, and context with it, look at weak windows whatever the caller wants to see.
        floors = [
            min(least, VOTING_THRESHOLD) if model.voting else least
            for model, least in zip(models, lowest, strict=True)
        ]
        size = pixels.shape[1], pixels.shape[0]
        candidates = self._search.find(pixels, floors, threads)
        by_model = [self._detections(*pair, size) for pair in zip(models, candidates, strict=True)]
        found, counts = Detections.joined(by_model), list(map(len, by_model))
        shown = found.score > np.repeat(lowest, counts)
        if shown.any():
            found = with_context(found, self._sets, pixels)
        least = [m.least_confidence if threshold is None else min_confidence for m in models]
        rows = np.flatnonzero(shown & (found.confidence >= np.repeat(least, counts)))
        rows = rows[np.lexsort((-found.score[rows], -found.confidence[rows]))]
        found = found[rows]
        if not masks:
            return found
        owners = [models[at] for at in np.repeat(np.arange(len(models)), counts)[rows]]
        return replace(found, cutouts=cut_out_objects(pixels, found, owners))

    def _detections(self, model: Model, candidates: Matches, size: tuple[int, int]) -> Detections:
        overlap = model.overlap if self._overlap is None else self._overlap
        matches, boxes, evidence = select(model, candidates, size, overlap)
        parts = np.full((len(boxes), self._most_parts, 4), np.nan)
        parts[:, : matches.parts.shape[1]] = matches.part_boxes()
        score, label = matches.score.astype(np.float64), np.full(len(boxes), model.label)
        confidence = model.confidence(evidence)
        return Detections(boxes, score, confidence, label, matches.component, parts, size)
