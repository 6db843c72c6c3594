"""What the detectors of boxes and of poses share: how images reach them, and what they show."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.images import ImageLike, as_rgb
from dpm.io.sequences import opened_frames
from dpm.io.sources import each_image
from dpm.io.video import Frame, Video
from dpm.model.base import BaseModel, log_odds, logistic
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections
from dpm.tracking.tracker import SLACK
from dpm.tracking.trajectories import tracked


class Request(NamedTuple):
    """The options of `detect`. With neither limit, each model's own operating point applies."""

    threshold: float | None
    min_confidence: float | None
    masks: bool
    slack: float = 0.0
    """How far under the cut, in log-odds, detections are still wanted. A tracker uses those."""
    is_live: bool = False
    """Whether frames come as they happen, so that no result may wait for later ones."""

    def least_confidence(self, model: BaseModel) -> float:
        """The confidence that this model's detections need in order to be returned."""
        cut = self.cut(model)
        return float(logistic(log_odds(cut) - self.slack)) if self.slack and cut else cut

    def cut(self, model: BaseModel) -> float:
        """The confidence that this model's objects need in order to be shown."""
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
        frames: Iterable[ImageLike] | ImageLike | Video,
        threshold: float | None = None,
        *,
        min_confidence: float | None = None,
        masks: bool = False,
        track: bool = False,
        every: int = 1,
        keep_image: bool = False,
    ) -> Generator[Detections, None, None]:
        """Search a video's frames in parallel. Poses are linked from one frame to the next.

        Parameters
        ----------
        frames : iterable, path or str
            The frames as images, a video file, a TIFF of several pages, a folder of frames, a
            stream's URL, or a camera such as "camera:0". A live source drops the frames that come
            while all threads are busy.
        threshold, min_confidence, masks
            As for `detect`.
        track : bool
            Whether to give each object an id, in `Detections.track`. The cut then applies to an
            object's frames together. Unless the source is live, results come 30 frames late.
        every : int
            One frame in this many is searched, starting with the first.
        keep_image : bool
            Whether each result keeps its frame, for `Detections.plot`.

        Yields
        ------
        Detections
            One for each frame that is searched, in order, with its `frame` and `time`.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> frames = np.zeros((3, 60, 80, 3), np.uint8)
        >>> [len(found) for found in dpm.Detector("car").detect_frames(frames)]
        [0, 0, 0]
        >>> import skimage.data
        >>> frames = [skimage.data.astronaut()[::4, ::4]] * 3
        >>> results = dpm.Detector("person").detect_frames(frames, track=True, every=2)
        >>> [(found.frame, found[0].track) for found in results]
        [(0, 1), (2, 1)]
        """
        request = self._request(threshold, min_confidence, masks)
        if not isinstance(every, int | np.integer) or every < 1:
            raise DpmError(f"`every` must be a whole number of 1 or more, not {every!r}")
        opened = opened_frames(frames, int(every), self.workers.local_threads)
        return self._detect_video(opened, request, track, keep_image)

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
        if request.min_confidence is not None:
            return self.full_recall_threshold
        weakest = model.threshold - request.slack / model.calibration[0]
        return min(model.threshold, max(weakest, self.full_recall_threshold))

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        raise NotImplementedError

    def _detect_video(
        self, opened: AbstractContextManager[Video], request: Request, track: bool, keep_image: bool
    ) -> Generator[Detections, None, None]:
        waiting: deque[Frame] = deque()

        def pixels() -> Iterator[np.ndarray]:
            for frame in video.frames():
                waiting.append(frame)
                yield frame.pixels

        def searched(results: Iterable[Detections]) -> Iterator[tuple[Detections, np.ndarray]]:
            for found in results:
                frame = waiting.popleft()
                image = frame.pixels if keep_image else None
                yield replace(found, image=image, frame=frame.number, time=frame.time), frame.pixels

        with opened as video:
            request = request._replace(slack=SLACK * track, is_live=video.is_live)
            with closing(self._detect_frames(pixels(), request)) as results:
                if track:
                    cuts = {model.label: request.cut(model) for model in self.models}
                    yield from tracked(searched(results), cuts, not video.is_live, video.every)
                else:
                    yield from (found for found, _ in searched(results))
            if video.fault:
                raise video.fault

    def _map_frames(
        self, search: Callable, frames: Iterable[ImageLike], request: Request
    ) -> Generator[Any, None, None]:
        """Yield `search(frame)` for each frame in order, with one frame on each thread."""
        return replace(self.workers, is_live=request.is_live).map(search, frames)

    def _detect_frames(
        self, frames: Iterable[ImageLike], request: Request
    ) -> Generator[Detections, None, None]:
        return self._map_frames(partial(self._detect_frame, request), frames, request)

    def _detect_frame(self, request: Request, frame: ImageLike) -> Detections:
        return self._detect(as_rgb(frame), 1, request)


def _search_or_explain(search: Callable, image: ImageLike | Sample) -> Detections | DpmError:
    try:
        pixels = image.read() if isinstance(image, Sample) else as_rgb(image)
    except DpmError as error:
        return error
    return search(pixels)
