"""What the detectors of boxes and of poses share: how images reach them, and what they show."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.images import ImageLike, as_rgb
from dpm.io.sources import each_frame, each_image
from dpm.model.base import BaseModel
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections


class Request(NamedTuple):
    """The options of `detect`. With neither limit, each model's own operating point applies."""

    threshold: float | None
    min_confidence: float | None
    masks: bool

    def least_confidence(self, model: BaseModel) -> float:
        """The confidence that this model's detections need in order to be shown."""
        if self.min_confidence is not None:
            return self.min_confidence
        return model.min_confidence if self.threshold is None else 0.0


class BaseDetector:
    """A detector keeps nothing of the images that it sees, so threads may share it.

    Its results do not depend on the number of threads.
    """

    models: Sequence[Any]
    full_recall_threshold: float
    """Scores below this add no recall."""

    def __init__(self, jobs: int | None, scheduler: str | None, overlap: float | None) -> None:
        if overlap is not None and not 0 <= overlap <= 1:
            raise DpmError(f"the overlap must be between 0 and 1, not {overlap}")
        self.workers = Workers(jobs, scheduler)
        self._overlap = overlap

    @forgiving
    def detect(
        self,
        image: ImageLike,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
    ) -> Detections:
        """Find the objects in one image, using all threads.

        Parameters
        ----------
        image : path, PIL.Image or ndarray
            An array is (height, width) or (height, width, 1 to 4), in RGB order.
        threshold : float, optional
            The raw score that a detection must exceed, in place of the default cut on its
            confidence. Lower values find more, down to −1.1 for boxes and −2 for poses.
        min_confidence : float, optional
            The confidence, from 0 to 1, that a detection must reach. By default it is each
            model's own `min_confidence`.
        masks : bool
            Whether to find each object's pixels too.

        Returns
        -------
        Detections
            The most confident first, in pixels of the upright image.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> found = dpm.Detector("person").detect(skimage.data.astronaut())
        >>> found[0].label, found.xyxy.shape[1]
        ('person', 4)
        """
        pixels, request = as_rgb(image), self._request(threshold, min_confidence, masks)
        return replace(self._detect(pixels, self.workers.local_threads, request), image=pixels)

    @forgiving
    def detect_alone(
        self,
        image: ImageLike,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
    ) -> Detections:
        """Find the objects in one image on the calling thread, for callers with their own pool.

        Parameters
        ----------
        image, threshold, min_confidence, masks
            As for `detect`.

        Returns
        -------
        Detections
            They do not keep the image.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> len(dpm.Detector("car").detect_alone(np.zeros((60, 80), np.uint8)))
        0
        """
        return self._detect(as_rgb(image), 1, self._request(threshold, min_confidence, masks))

    @forgiving
    def detect_each(
        self,
        images: Iterable[ImageLike | Sample] | ImageLike,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
    ) -> Iterator[Detections | DpmError]:
        """Search many images in parallel, with one image on each thread.

        Parameters
        ----------
        images : iterable, Dataset or path
            The images, or a folder of them.
        threshold, min_confidence, masks
            As for `detect`.

        Yields
        ------
        Detections or DpmError
            One for each image, in order. An unreadable image gives its error, and is not raised.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> results = dpm.Detector("car").detect_each([np.zeros((60, 80), np.uint8), "lost.jpg"])
        >>> [type(result).__name__ for result in results]
        ['Detections', 'DpmError']
        """
        request = self._request(threshold, min_confidence, masks)
        search = partial(self._detect, threads=1, request=request)
        return self.workers.map(partial(_search_or_explain, search), each_image(images))

    @forgiving
    def detect_frames(
        self,
        frames: Iterable[ImageLike] | ImageLike,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
    ) -> Generator[Detections, None, None]:
        """Search a video's frames in parallel. Poses are linked from one frame to the next.

        Parameters
        ----------
        frames : iterable or path
            The frames as images, a video file, a TIFF of several pages, or a folder of frames.
        threshold, min_confidence, masks
            As for `detect`.

        Yields
        ------
        Detections
            One for each frame, in order.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> frames = np.zeros((3, 60, 80, 3), np.uint8)
        >>> [len(found) for found in dpm.Detector("car").detect_frames(frames)]
        [0, 0, 0]
        """
        request = self._request(threshold, min_confidence, masks)
        return self._detect_frames(each_frame(frames), request)

    def require_masks(self) -> None:
        """Raise a `DpmError` unless every model has masks."""
        raise DpmError("this kind of model has no masks")

    def _request(
        self, threshold: float | None, min_confidence: float | None, masks: bool
    ) -> Request:
        if threshold is not None and math.isnan(threshold):
            raise DpmError("the threshold must be a number, not nan")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise DpmError(f"a confidence lies between 0 and 1, and {min_confidence} does not")
        if masks:
            self.require_masks()
        return Request(threshold, min_confidence, masks)

    def _least_score(self, model: BaseModel, request: Request) -> float:
        """The score that a window needs, if its confidence follows from its score alone."""
        if request.threshold is not None:
            return request.threshold
        return model.threshold if request.min_confidence is None else self.full_recall_threshold

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        raise NotImplementedError

    def _detect_frames(
        self, frames: Iterable[ImageLike], request: Request
    ) -> Generator[Detections, None, None]:
        return self.workers.map(partial(self._detect_frame, request), frames)

    def _detect_frame(self, request: Request, frame: ImageLike) -> Detections:
        return self._detect(as_rgb(frame), 1, request)


def _search_or_explain(search: Callable, image: ImageLike | Sample) -> Detections | DpmError:
    try:
        pixels = image.read() if isinstance(image, Sample) else as_rgb(image)
    except DpmError as error:
        return error
    return search(pixels)
