"""Running a detector over images and videos, and saving the pictures that come of it."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from dpm.detection.base import BaseDetector
from dpm.drawing.detections import draw_detections
from dpm.errors import DpmError
from dpm.io.images import read_image
from dpm.io.outputs import DRAWING, writing
from dpm.io.results.crops import Crops
from dpm.io.results.formats import Result
from dpm.io.sources import Source
from dpm.io.video import Frame, reading_video, writing_video
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import printable
from dpm.structures.detections import Detections


@dataclass(frozen=True)
class Search:
    """What to do with each image. It is sent to the workers, which also read, draw and crop."""

    detector: BaseDetector
    request: dict[str, Any]
    """The keywords of the detector's `detect`."""
    drawings: Path | None = None
    """The folder to draw in."""
    crops: Crops | None = None
    force: bool = False

    def run(self, sources: Sequence[Source]) -> Generator[Result | DpmError, None, None]:
        """Yield the result of each image and frame in order, or the error that prevented it.

        A frame's detections keep its pixels, since these cannot be read again from a file.
        """
        for are_videos, group in groupby(sources, lambda source: source.is_video):
            if are_videos:
                for source in group:
                    yield from self._run_video(source)
            else:
                yield from self._run_images(list(group))

    def _run_images(self, sources: list[Source]) -> Iterator[Result | DpmError]:
        workers = self.detector.workers
        if len(sources) == 1 and workers.scheduler is None:
            outcome = self._search_image(sources[0], all_threads=True)
            yield _result(sources[0], outcome)
            return
        with closing(workers.map(self._search_image, sources)) as outcomes:
            counted = with_progress(outcomes, "Detecting", len(sources))
            for source, outcome in zip(sources, counted, strict=True):
                yield _result(source, outcome)

    def _run_video(self, source: Source) -> Iterator[Result | DpmError]:
        with ExitStack() as stack:
            try:
                video = stack.enter_context(reading_video(source.path))
            except DpmError as error:
                yield error
                return
            if self.drawings:
                append = stack.enter_context(
                    writing_video(source.drawing(self.drawings), video.rate, self.force)
                )
            outcomes = stack.enter_context(closing(self._search_frames(video.frames())))
            title = printable(source.path.name)
            for frame, drawn, found in with_progress(outcomes, title, video.length, "frame"):
                if self.drawings:
                    append(drawn)
                result = Result(
                    source, replace(found, image=frame.pixels), frame.number, frame.time
                )
                if self.crops:
                    self.crops.save(result, frame.pixels)
                yield result
            if video.fault:
                yield video.fault

    def _search_image(self, source: Source, all_threads: bool = False) -> Detections | DpmError:
        try:
            pixels = read_image(source.path)
        except DpmError as error:
            return error
        detect = self.detector.detect if all_threads else self.detector.detect_alone
        found = replace(detect(pixels, **self.request), image=None)
        if self.drawings:
            with writing(source.drawing(self.drawings), DRAWING, self.force) as draft:
                draw_detections(pixels, found).save(draft, quality=92, compress_level=1)
        if self.crops:
            self.crops.save(Result(source, found), pixels)
        return found

    def _search_frames(
        self, frames: Iterator[Frame]
    ) -> Generator[tuple[Frame, Frame, Detections], None, None]:
        """Yield each frame, its drawing if one is wanted, and its detections."""
        waiting: deque[Frame] = deque()

        def pixels() -> Iterator[np.ndarray]:
            for frame in frames:
                waiting.append(frame)
                yield frame.pixels

        with closing(self.detector.detect_frames(pixels(), **self.request)) as results:
            pairs = ((waiting.popleft(), found) for found in results)
            yield from (
                Workers(self.detector.workers.threads).map(_drawn, pairs)
                if self.drawings
                else ((frame, frame, found) for frame, found in pairs)
            )


def _drawn(pair: tuple[Frame, Detections]) -> tuple[Frame, Frame, Detections]:
    frame, found = pair
    return frame, replace(frame, pixels=np.asarray(draw_detections(frame.pixels, found))), found


def _result(source: Source, outcome: Detections | DpmError) -> Result | DpmError:
    return outcome if isinstance(outcome, DpmError) else Result(source, outcome)
