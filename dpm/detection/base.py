"""What all detectors share: the ways in which images reach them."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.images import ImageLike, as_rgb
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections


class Request(NamedTuple):
    """The options of `detect`."""

    threshold: float | None
    """None stands for each model's own operating point."""
    min_confidence: float
    masks: bool


class BaseDetector:
    """It keeps nothing of the images that it sees, so threads may share it.

    Its results do not depend on the number of threads.
    """

    models: Sequence[Any]
    full_recall_threshold: float
    """Scores below this add no recall."""

    def __init__(self, threads: int | None, scheduler: str | None, overlap: float | None) -> None:
        if overlap is not None and not 0 <= overlap <= 1:
            raise DpmError(f"the overlap must be between 0 and 1, not {overlap}")
        self.workers = Workers(threads, scheduler)
        self._overlap = overlap

    def detect(
        self,
        image: ImageLike,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
    ) -> Detections:
        """Search one image, a path, a Pillow image or an RGB array, on all threads.

        `threshold` is the score that a detection must exceed: lower finds more, down to
        `full_recall_threshold`. Default: each model's own operating point, unless `min_confidence`
        takes its place. `masks` gives the detections their `mask`.
        """
        pixels, request = as_rgb(image), self._request(threshold, min_confidence, masks)
        return replace(self._detect(pixels, self.workers.local_threads, request), image=pixels)

    def detect_alone(
        self, image: ImageLike, threshold: float | None = None, **options: Any
    ) -> Detections:
        """Like `detect`, on the calling thread only, for callers who run their own pool."""
        return self._detect(as_rgb(image), 1, self._request(threshold, **options))

    def detect_each(
        self, images: Iterable[ImageLike | Sample], threshold: float | None = None, **options: Any
    ) -> Iterator[Detections | DpmError]:
        """Search many images, one to a thread. An unreadable one yields its error."""
        # As a Path, a relative name still means our folder on a cluster's workers.
        inputs = (Path(image) if isinstance(image, str) else image for image in images)
        search = partial(self.detect_alone, threshold=threshold, **options)
        return self.workers.map(partial(_search_or_explain, search), inputs)

    def detect_frames(
        self, frames: Iterable[ImageLike], threshold: float | None = None, **options: Any
    ) -> Generator[Detections, None, None]:
        """Search a video's frames, one to a thread."""
        return self.workers.map(partial(self.detect_alone, threshold=threshold, **options), frames)

    def require_masks(self) -> None:
        """Raise unless every model has masks."""
        raise DpmError("this kind of model has no masks")

    def _request(
        self, threshold: float | None, min_confidence: float | None = None, masks: bool = False
    ) -> Request:
        if threshold is not None and math.isnan(threshold):
            raise DpmError("the threshold must be a number, not nan")
        if masks:
            self.require_masks()
        if threshold is None and min_confidence is not None:
            threshold = self.full_recall_threshold
        return Request(threshold, min_confidence or 0.0, masks)

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        raise NotImplementedError


def _search_or_explain(search: Callable, image: ImageLike | Sample) -> Detections | DpmError:
    try:
        pixels = image.read() if isinstance(image, Sample) else as_rgb(image)
    except DpmError as error:
        return error
    return search(pixels)
