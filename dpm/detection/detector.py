"""The `Detector`: models in, images in, detections out."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dpm.data.dataset import Sample
from dpm.data.detections import Detections
from dpm.data.images import ImageLike, as_rgb
from dpm.detection.context import complete_sets, with_context
from dpm.detection.matcher import Matcher
from dpm.detection.matches import Matches
from dpm.detection.scales import Ladder, SizeRange
from dpm.detection.search import search
from dpm.detection.selection import VOTING_THRESHOLD, select
from dpm.errors import DpmError
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import Model
from dpm.parallel import Workers


class Detector:
    """Finds objects with one or more models over one shared pyramid.

    A detector keeps nothing of the images that it sees, so threads may share it, and its
    results do not depend on the number of threads.

    Parameters
    ----------
    models
        A `Model`, a bundled model's name, a `.npz` or voc-release5 `.mat` file or a folder of
        models, or a list of those. Default: all bundled models.
    threads
        Default: all cores.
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

    def __init__(
        self,
        models: ModelSource | Iterable[ModelSource] | None = None,
        threads: int | None = None,
        *,
        scheduler: str | None = None,
        overlap: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        context: bool = True,
    ) -> None:
        if overlap is not None and not 0 <= overlap <= 1:
            raise DpmError(f"the overlap must be between 0 and 1, not {overlap}")
        self.models = load_models(models)
        self.workers = Workers(threads, scheduler)
        self._overlap = overlap
        self._sizes = SizeRange(min_size, max_size)
        for model in self.models:
            Ladder.of(model, self._sizes)  # Refuses an impossible size before any work.
        self._sets = complete_sets(self.models) if context else []
        channels = max(model.channels for model in self.models)
        self._matchers = [Matcher(model, channels) for model in self.models]

    def detect(self, image: ImageLike, threshold: float | None = None) -> Detections:
        """Search one image, a path, a Pillow image or an RGB array, on all threads.

        `threshold` is the score that a detection must exceed: lower finds more, and at -1.1
        models reach their full recall. Default: each model's own operating point.
        """
        pixels = as_rgb(image)
        return replace(self._detect(pixels, threshold, self.workers.local_threads), image=pixels)

    def detect_alone(self, image: ImageLike, threshold: float | None = None) -> Detections:
        """Like `detect`, on the calling thread only, for callers who run their own pool."""
        return self._detect(as_rgb(image), threshold, 1)

    def detect_each(
        self, images: Iterable[ImageLike | Sample], threshold: float | None = None
    ) -> Iterator[Detections | DpmError]:
        """Search many images, one to a thread. An unreadable one yields its error."""
        # As a Path, a relative name still means our folder on a cluster's workers.
        inputs = (Path(image) if isinstance(image, str) else image for image in images)
        return self.workers.map(partial(self._detect_or_explain, threshold=threshold), inputs)

    def _detect_or_explain(
        self, image: ImageLike | Sample, threshold: float | None
    ) -> Detections | DpmError:
        try:
            pixels = image.read() if isinstance(image, Sample) else as_rgb(image)
        except DpmError as error:
            return error
        return self._detect(pixels, threshold, 1)

    def _detect(self, pixels: np.ndarray, threshold: float | None, threads: int) -> Detections:
        if threshold is not None and math.isnan(threshold):
            raise DpmError("the threshold must be a number, not nan")
        lowest = {m: m.model.threshold if threshold is None else threshold for m in self._matchers}
        # Voting, and context with it, look at weak windows whatever the caller wants to see.
        floors = {m: min(t, VOTING_THRESHOLD) if m.model.voting else t for m, t in lowest.items()}
        size = pixels.shape[1], pixels.shape[0]
        by_model, shown = [], []
        for matcher, candidates in search(pixels, floors, self._sizes, threads).items():
            by_model.append(self._detections(matcher.model, candidates, size))
            shown.append(by_model[-1].score > lowest[matcher])
        found = Detections.joined(by_model)
        if (rows := np.flatnonzero(np.concatenate(shown))).size:
            found = with_context(found, self._sets, pixels)
        if threshold is None:
            least = {model.label: model.least_confidence for model in self.models}
            rows = rows[found.confidence[rows] >= [least[label] for label in found.label[rows]]]
        return found[rows[np.lexsort((-found.score[rows], -found.confidence[rows]))]]

    def _detections(self, model: Model, candidates: Matches, size: tuple[int, int]) -> Detections:
        overlap = model.overlap if self._overlap is None else self._overlap
        matches, boxes, evidence = select(model, candidates, size, overlap)
        most_parts = max(matcher.part_count for matcher in self._matchers)
        parts = np.full((len(boxes), most_parts, 4), np.nan)
        parts[:, : matches.parts.shape[1]] = matches.part_boxes()
        score, label = matches.score.astype(np.float64), np.full(len(boxes), model.label)
        confidence = model.confidence(evidence)
        return Detections(boxes, score, confidence, label, matches.component, parts, size)
