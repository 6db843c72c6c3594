"""What `dpm detect` and `dpm pose detect` do: check every output, then search and write."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from dpm.cli.batch import Search
from dpm.detection.base import BaseDetector
from dpm.errors import DpmError
from dpm.io.addresses import address_of
from dpm.io.files import class_files, is_stream
from dpm.io.marks import has_mark
from dpm.io.outputs import CROP, DRAWING, claim
from dpm.io.results import formats
from dpm.io.results.coco_ids import ids_from_ground_truth, ids_from_names
from dpm.io.results.crops import Crops
from dpm.io.results.deeplabcut import DeepLabCut
from dpm.io.results.labels.ledger import copies_among
from dpm.io.results.spreadsheets import Counts, Csv, DistinctCounts
from dpm.io.results.writer import RESULTS, Writer
from dpm.io.sequences import in_sequences
from dpm.io.sources import MEDIA_SUFFIXES, Source, find_sources
from dpm.structures.skeleton import Skeleton

log = logging.getLogger("dpm")


def detect_files(
    detector: BaseDetector,
    paths: Sequence[str],
    model_files: Sequence[Path],
    *,
    output_format: str,
    output: Path | None,
    ids_from: Path | None,
    draw: Path | None,
    crops: Path | None,
    labels: Path | None,
    labels_format: str | None,
    force: bool,
    threshold: float | None,
    min_confidence: float | None,
    track: bool,
    every: int,
    blur: bool,
    masks: bool = False,
) -> bool:
    """Write the results of every readable input, log the others, and say whether all were read."""
    if output and output.suffix.lower() in {*MEDIA_SUFFIXES, ".mat", ".npz"}:
        raise DpmError(f"{output}: -o takes a text file for the results; for pictures, use --draw")
    if ids_from and output_format != "coco":
        raise DpmError(f"{ids_from}: --ids-from goes with --format coco")
    if labels_format and not labels:
        raise DpmError("--labels-format goes with --labels DIR")
    if blur and not draw:
        raise DpmError("--blur goes with --draw DIR")
    if masks:
        detector.require_masks()
        if output_format == "voc":
            raise DpmError("the voc format has no room for masks; use coco or jsonl")
    folders = list(filter(None, [draw, crops, labels]))
    sources, errors = _inputs(paths, folders)
    for error in errors:
        log.error("%s", error)
    if track:
        sources = in_sequences(sources)
    if sources and not any(source.is_video or source.sequence for source in sources):
        if every > 1:
            raise DpmError(
                "--every needs a video; --track makes one of a folder of numbered frames"
            )
        if track:
            log.warning("no input is a video or a run of numbered frames, so nothing is tracked")

    classes = list(dict.fromkeys(model.label for model in detector.models))
    inputs = list(
        filter(None, [*(each.path for each in sources if not each.address), *model_files, ids_from])
    )
    files = _voc_files(output, classes) if output_format == "voc" else [output]
    claim(filter(None, files), RESULTS, force, inputs)
    drawings = dict.fromkeys(source.drawing(draw) for source in sources) if draw else {}
    claim(drawings, DRAWING, force, inputs)
    writers: list[Any] = []
    if labels:
        from dpm.io.results.labels.writer import LabelWriter

        skeleton = _skeleton(detector)
        writers.append(LabelWriter(labels, labels_format, sources, classes, skeleton, force))
    forms = (
        list(map(formats.Voc, classes))
        if output_format == "voc"
        else [_format(output_format, detector, classes, sources, masks, track, ids_from)]
    )
    writers += [Writer(path, form, force) for path, form in zip(files, forms, strict=True)]
    request = {"threshold": threshold, "min_confidence": min_confidence, "masks": masks}
    cropper = Crops(crops, classes, sources, force) if crops else None
    search = Search(
        detector,
        request,
        draw,
        cropper,
        force,
        track=track,
        every=every,
        blur=blur,
        keep_frames=bool(labels),
    )
    return _write_all(search, sources, writers, writes_files=bool(folders)) and not errors


def _inputs(paths: Sequence[str], outputs: list[Path]) -> tuple[list[Source], list[DpmError]]:
    """Find the inputs, without this run's output folders and the pictures of earlier runs."""
    named = [address_of(path) or Path(path) for path in paths]
    sources, errors = find_sources(named, exclude=outputs)
    files = [source.path for source in sources if not source.address]
    if ours := _our_pictures(files, {path for path in named if isinstance(path, Path)}):
        log.info("Left out the pictures that dpm made earlier, such as %s.", min(ours))
        return find_sources(named, exclude=[*outputs, *ours])
    return sources, errors


def _write_all(search: Search, sources: list[Source], writers: list, writes_files: bool) -> bool:
    all_read = True
    with ExitStack() as stack:
        for writer in writers:
            stack.enter_context(writer)
        for outcome in stack.enter_context(closing(search.run(sources))):
            if isinstance(outcome, DpmError):
                log.error("%s", outcome)
                all_read = False
                continue
            for writer in list(writers):
                try:
                    writer.write(outcome)
                except BrokenPipeError:
                    if not writes_files:
                        raise
                    writers.remove(writer)  # The files are wanted even if the printout is not.
    return all_read


def _our_pictures(files: list[Path], named: set[Path]) -> set[Path]:
    """Find the drawings, crops and copies of earlier runs that lie among a folder's photos."""
    ours = {file for file in files if file not in named and _is_our_picture(file)}
    # A folder that holds nothing else was named for their sake.
    with_photos = {folder for file in files if ours and file not in ours for folder in file.parents}
    ours = {file for file in ours if named.intersection(file.parents) <= with_photos}
    return ours | (copies_among(files) - named)


def _is_our_picture(path: Path) -> bool:
    try:
        return path.is_file() and (has_mark(path, DRAWING.name) or has_mark(path, CROP.name))
    except OSError:
        return False


def _format(
    name: str,
    detector: BaseDetector,
    classes: list[str],
    sources: list[Source],
    masks: bool,
    tracked: bool,
    ground_truth: Path | None,
) -> formats.Format:
    skeleton = _skeleton(detector)
    match name:
        case "csv":
            oriented = any(getattr(model, "rotate", False) for model in detector.models)
            return Csv(
                sources, classes, oriented, masks, skeleton.names if skeleton else (), tracked
            )
        case "counts":
            return (DistinctCounts if tracked else Counts)(sources, classes)
        case "deeplabcut":
            if not skeleton:
                raise DpmError(
                    "the deeplabcut format holds keypoints; use it with `dpm pose detect`"
                )
            if tracked:
                raise DpmError("the deeplabcut format holds one animal; with --track, use csv")
            return DeepLabCut(sources, skeleton.names)
        case "jsonl":
            return formats.JsonLines()
        case "coco" if ground_truth:
            return formats.Coco(ids_from_ground_truth(ground_truth, sources, classes, skeleton))
        case "coco":
            return formats.Coco(ids_from_names(sources, classes))
    return formats.Table(classes, tracked)


def _skeleton(detector: BaseDetector) -> Skeleton | None:
    return getattr(detector.models[0], "skeleton", None)


def _voc_files(output: Path | None, classes: list[str]) -> Sequence[Path | None]:
    """VOC's lines do not name their class, so several classes need a folder of files."""
    if len(classes) == 1 and not (output and output.is_dir()):
        return [output]
    if output is None or is_stream(output):
        raise DpmError("the voc format has a file per class: name their folder with -o")
    return class_files(output, classes, ".txt")
