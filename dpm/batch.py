"""Running a detector over files, folders and videos: what `dpm detect` does."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from dpm.data import writers
from dpm.data.coco_ids import ids_from_ground_truth, ids_from_names
from dpm.data.detections import Detections
from dpm.data.images import read_image
from dpm.data.sources import MEDIA_SUFFIXES, Source, find_sources, refuse_overwriting
from dpm.data.video import Frame, reading_video, writing_video
from dpm.data.writers import Result
from dpm.detection.detector import Detector
from dpm.drawing.detections import draw_detections
from dpm.errors import DpmError
from dpm.files import replacing
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.progress import with_progress
from dpm.terminal import printable

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class Search:
    """What to do with each image. It travels to the workers, which also read and draw."""

    detector: Detector
    threshold: float | None = None
    min_confidence: float | None = None
    """Given alone, it takes the place of the models' thresholds."""
    drawings: Path | None = None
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
            outcomes = self.detector.workers.map(self._search_frame, video.frames())
            stack.callback(outcomes.close)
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
        found = self._detect(pixels, all_threads)
        if self.drawings:
            with replacing(source.drawing(self.drawings)) as draft:
                draw_detections(pixels, found).save(draft, quality=92, compress_level=1)
        return found

    def _search_frame(self, frame: Frame) -> tuple[Frame, Detections]:
        """The frame comes back drawn on or else empty, as it may have far to travel."""
        found = self._detect(frame.pixels)
        pixels = draw_detections(frame.pixels, found) if self.drawings else frame.pixels[:0]
        return replace(frame, pixels=np.asarray(pixels)), found

    def _detect(self, pixels: np.ndarray, all_threads: bool = False) -> Detections:
        detect = self.detector.detect if all_threads else self.detector.detect_alone
        threshold = self.threshold
        if threshold is None and self.min_confidence is not None:
            threshold = FULL_RECALL_THRESHOLD
        found = replace(detect(pixels, threshold), image=None)
        return found[found.confidence >= (self.min_confidence or 0)]


def detect_files(
    search: Search,
    paths: Sequence[Path],
    *,
    output_format: str = "table",
    output: Path | None = None,
    ground_truth: Path | None = None,
    model_files: Sequence[Path] = (),
) -> bool:
    """Write the results of every readable input, log the others, and say whether all were read."""
    if output and output.suffix.lower() in {*MEDIA_SUFFIXES, ".mat", ".npz"}:
        raise DpmError(f"{output}: -o takes a text file for the results; for pictures, use --draw")
    sources, empty_folders = find_sources(paths)
    for error in empty_folders:
        log.error("%s", error)
    labels = list(dict.fromkeys(model.label for model in search.detector.models))
    writer = _writer(output_format, output, labels, sources, ground_truth)
    drawings = [source.drawing(search.drawings) for source in sources] if search.drawings else []
    refuse_overwriting(
        outputs=filter(None, [*writer.paths, *drawings]),
        inputs=filter(None, [*(source.path for source in sources), *model_files, ground_truth]),
    )

    all_read = not empty_folders
    with writer, closing(search.run(sources)) as outcomes:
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
