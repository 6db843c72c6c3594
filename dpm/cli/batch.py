"""Running a detector over files, folders and videos: what `dpm detect` and `dpm pose detect` do."""

import logging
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
from dpm.io.files import replacing
from dpm.io.images import read_image
from dpm.io.results import writers
from dpm.io.results.coco_ids import ids_from_ground_truth, ids_from_names
from dpm.io.results.writers import Result
from dpm.io.sources import MEDIA_SUFFIXES, Source, find_sources, refuse_overwriting
from dpm.io.video import Frame, reading_video, writing_video
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import printable
from dpm.structures.detections import Detections

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class Search:
    """What to do with each image. It travels to the workers, which also read and draw."""

    detector: BaseDetector
    request: dict[str, Any]
    """The options of `detect`."""
    drawings: Path | None
    """The folder to draw in."""

    def run(self, sources: Sequence[Source]) -> Generator[Result | DpmError, None, None]:
        """A result for each image and frame, in order, or the reason why there is none."""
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
                    writing_video(source.drawing(self.drawings), video.rate)
                )
            outcomes = stack.enter_context(closing(self._search_frames(video.frames())))
            title = printable(source.path.name)
            for frame, found in with_progress(outcomes, title, video.length, "frame"):
                if self.drawings:
                    append(frame)
                yield Result(source, found, frame.number, frame.time)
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
            with replacing(source.drawing(self.drawings)) as draft:
                draw_detections(pixels, found).save(draft, quality=92, compress_level=1)
        return found

    def _search_frames(
        self, frames: Iterator[Frame]
    ) -> Generator[tuple[Frame, Detections], None, None]:
        """Each frame, drawn on if that is wanted, with what was found in it."""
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
                else pairs
            )


def _drawn(pair: tuple[Frame, Detections]) -> tuple[Frame, Detections]:
    frame, found = pair
    return replace(frame, pixels=np.asarray(draw_detections(frame.pixels, found))), found


def detect_files(
    detector: BaseDetector,
    paths: Sequence[Path],
    *,
    output_format: str,
    output: Path | None,
    ids_from: Path | None,
    draw: Path | None,
    model_files: Sequence[Path],
    **request: Any,
) -> bool:
    """Write the results of every readable input, log the others, and say whether all were read."""
    if output and output.suffix.lower() in {*MEDIA_SUFFIXES, ".mat", ".npz"}:
        raise DpmError(f"{output}: -o takes a text file for the results; for pictures, use --draw")
    if request.get("masks"):
        detector.require_masks()
        if output_format == "voc":
            raise DpmError("the voc format has no room for masks; use coco or jsonl")
    sources, empty_folders = find_sources(paths)
    for error in empty_folders:
        log.error("%s", error)
    labels = list(dict.fromkeys(model.label for model in detector.models))
    writer = _writer(output_format, output, labels, sources, ids_from)
    drawings = [source.drawing(draw) for source in sources] if draw else []
    refuse_overwriting(
        outputs=filter(None, [*writer.paths, *drawings]),
        inputs=filter(None, [*(source.path for source in sources), *model_files, ids_from]),
    )

    all_read = not empty_folders
    with writer, closing(Search(detector, request, draw).run(sources)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, DpmError):
                log.error("%s", outcome)
                all_read = False
            else:
                writer.write(outcome)
    return all_read


def _writer(
    output_format: str,
    output: Path | None,
    labels: list[str],
    sources: list[Source],
    ground_truth: Path | None,
) -> writers.Writer:
    if ground_truth and output_format != "coco":
        raise DpmError(f"{ground_truth}: --ids-from goes with --format coco")
    match output_format:
        case "table":
            return writers.TableWriter(output, labels)
        case "jsonl":
            return writers.JsonLinesWriter(output)
        case "voc":
            return writers.VocWriter(output, labels)
        case "coco" if ground_truth:
            return writers.CocoWriter(output, ids_from_ground_truth(ground_truth, sources, labels))
        case "coco":
            return writers.CocoWriter(output, ids_from_names(sources, labels))
    raise DpmError(f"no format {output_format!r}; use table, jsonl, coco or voc")


def _result(source: Source, outcome: Detections | DpmError) -> Result | DpmError:
    return outcome if isinstance(outcome, DpmError) else Result(source, outcome)
