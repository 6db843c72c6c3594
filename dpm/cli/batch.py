"""Running a detector over images and videos, and saving the pictures that come of it."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import KW_ONLY, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from dpm.detection.base import BaseDetector
from dpm.errors import DpmError
from dpm.io.images import read_image
from dpm.io.outputs import DRAWING, writing
from dpm.io.results.crops import Crops
from dpm.io.results.formats import Result
from dpm.io.sequences import decoded_frames
from dpm.io.sources import Source
from dpm.io.video import Frame, Video, reading_video, writing_video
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
    _: KW_ONLY
    track: bool = False
    every: int = 1
    blur: bool = False
    keep_frames: bool = False
    """Whether a frame's detections must keep its pixels, which cannot be read again from a file."""

    def run(self, sources: Sequence[Source]) -> Generator[Result | DpmError, None, None]:
        """Yield the result of each image and frame in order, or the error that prevented it."""
        for video, group in groupby(sources, lambda each: each if each.is_video else each.sequence):
            if video is None:
                yield from self._run_images(list(group))
            elif (members := list(group))[0].sequence:
                yield from self._run_sequence(members)
            else:
                yield from self._run_video(video)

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
        video, with_sound = None, bool(self.drawings)
        try:
            with reading_video(source.address or source.path, self.every, with_sound) as video:
                yield from self._run_frames(video, source, lambda _: source)
        except DpmError as error:
            if video and error is not video.fault:
                raise  # Only a fault of the input leaves the other inputs worth searching.
            yield error

    def _run_sequence(self, frames: list[Source]) -> Iterator[Result | DpmError]:
        errors: list[DpmError] = []
        paths, threads = [frame.path for frame in frames], self.detector.workers.local_threads
        decoded = decoded_frames(paths, self.every, threads, errors.append)
        video = Video(decoded, len(frames), every=self.every)
        yield from self._run_frames(video, frames[0], frames.__getitem__)
        yield from errors

    def _run_frames(
        self, video: Video, first: Source, source_of: Callable[[int], Source]
    ) -> Iterator[Result | DpmError]:
        """Search an open video. `source_of` gives the input that holds a frame, by its number."""
        with ExitStack() as stack:
            if self.drawings:
                path = first.drawing(self.drawings)
                append = stack.enter_context(
                    writing_video(path, video.rate, self.force, video.sound)
                )
            results = stack.enter_context(closing(self._search_frames(video)))
            threads = self.detector.workers.threads if self.drawings and not video.is_live else 1
            outcomes = stack.enter_context(closing(Workers(threads).map(self._drawn, results)))
            title = printable((first.sequence or first).name)
            length = video.length and math.ceil(video.length / video.every)
            for found, drawing in with_progress(outcomes, title, length, "frame"):
                assert found.frame is not None
                if drawing is not None:
                    append(Frame(found.frame, found.time, drawing))
                result = Result(source_of(found.frame), found, found.frame, found.time)
                if self.crops and found.image is not None:
                    self.crops.save(result, found.image)
                yield result
            if video.fault:
                raise video.fault  # This keeps the drawing from replacing an earlier one.

    def _search_image(self, source: Source, all_threads: bool = False) -> Detections | DpmError:
        try:
            pixels = read_image(source.path)
        except DpmError as error:
            return error
        detect = self.detector.detect if all_threads else self.detector.detect_alone
        found = replace(detect(pixels, **self.request), image=None)
        if self.track:
            found = replace(found, track=np.arange(1, len(found) + 1))
        if self.drawings:
            with writing(source.drawing(self.drawings), DRAWING, self.force) as draft:
                found.plot(pixels, blur=self.blur).save(draft, quality=92, compress_level=1)
        if self.crops:
            self.crops.save(Result(source, found), pixels)
        return found

    def _search_frames(self, video: Video) -> Generator[Detections, None, None]:
        keep_image = bool(self.keep_frames or self.drawings or self.crops)
        try:
            yield from self.detector.detect_frames(
                video, track=self.track, keep_image=keep_image, **self.request
            )
        except DpmError as error:
            if error is not video.fault:  # That one is raised again after the frames being drawn.
                raise

    def _drawn(self, found: Detections) -> tuple[Detections, np.ndarray | None]:
        return found, np.asarray(found.plot(blur=self.blur)) if self.drawings else None


def _result(source: Source, outcome: Detections | DpmError) -> Result | DpmError:
    return outcome if isinstance(outcome, DpmError) else Result(source, outcome)
