"""What `dpm detect` and `dpm pose detect` do: check every output, then search and write."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from dpm.cli.batch import Search
from dpm.detection.base import BaseDetector
from dpm.errors import DpmError
from dpm.io.files import class_files, is_stream
from dpm.io.marks import has_mark
from dpm.io.outputs import CROP, DRAWING, claim
from dpm.io.results import formats
from dpm.io.results.coco_ids import ids_from_ground_truth, ids_from_names
from dpm.io.results.crops import Crops
from dpm.io.results.spreadsheets import Counts, Csv
from dpm.io.results.writer import Writer
from dpm.io.sources import MEDIA_SUFFIXES, Source, find_sources

log = logging.getLogger("dpm")


def detect_files(
    detector: BaseDetector,
    paths: Sequence[Path],
    model_files: Sequence[Path],
    *,
    output_format: str,
    output: Path | None,
    ids_from: Path | None,
    draw: Path | None,
    crops: Path | None,
    force: bool,
    threshold: float | None,
    min_confidence: float | None,
    masks: bool = False,
) -> bool:
    """Write the results of every readable input, log the others, and say whether all were read."""
    if output and output.suffix.lower() in {*MEDIA_SUFFIXES, ".mat", ".npz"}:
        raise DpmError(f"{output}: -o takes a text file for the results; for pictures, use --draw")
    if ids_from and output_format != "coco":
        raise DpmError(f"{ids_from}: --ids-from goes with --format coco")
    if masks:
        detector.require_masks()
        if output_format == "voc":
            raise DpmError("the voc format has no room for masks; use coco or jsonl")
    folders = list(filter(None, [draw, crops]))
    sources, errors = find_sources(paths, exclude=folders)
    sources = _without_our_pictures(sources, paths)
    for error in errors:
        log.error("%s", error)

    classes = list(dict.fromkeys(model.label for model in detector.models))
    inputs = list(filter(None, [*(source.path for source in sources), *model_files, ids_from]))
    files: dict[Path | None, formats.Format] = (
        _voc_files(output, classes)
        if output_format == "voc"
        else {output: _format(output_format, detector, classes, sources, masks, ids_from)}
    )
    writers: list[Any] = [Writer(path, form, force, inputs) for path, form in files.items()]
    claim([source.drawing(draw) for source in sources] if draw else [], DRAWING, force, inputs)
    request = {"threshold": threshold, "min_confidence": min_confidence, "masks": masks}
    cropper = Crops(crops, classes, sources, force) if crops else None
    search = Search(detector, request, draw, cropper, force)
    return _write_all(search, sources, writers, writes_files=bool(folders)) and not errors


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


def _without_our_pictures(sources: list[Source], paths: Sequence[Path]) -> list[Source]:
    """Leave out the drawings and crops of earlier runs that lie among a folder's photos."""
    named = set(paths)
    ours = {each for each in sources if each.path not in named and _is_our_picture(each.path)}
    photos = [each.path for each in sources if each not in ours]
    # A folder that holds nothing else was named for their sake.
    for folder in named if ours else ():
        if not any(photo.is_relative_to(folder) for photo in photos):
            ours = {each for each in ours if not each.path.is_relative_to(folder)}
    if not ours:
        return sources
    log.info(
        "Left out %d pictures that dpm made earlier, such as %s.",
        len(ours),
        min(e.path for e in ours),
    )
    return [each for each in sources if each not in ours]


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
    ground_truth: Path | None,
) -> formats.Format:
    match name:
        case "csv":
            oriented = any(getattr(model, "rotate", False) for model in detector.models)
            skeleton = getattr(detector.models[0], "skeleton", None)
            return Csv(sources, classes, oriented, masks, skeleton.names if skeleton else ())
        case "counts":
            return Counts(sources, classes)
        case "jsonl":
            return formats.JsonLines()
        case "coco" if ground_truth:
            return formats.Coco(ids_from_ground_truth(ground_truth, sources, classes))
        case "coco":
            return formats.Coco(ids_from_names(sources, classes))
    return formats.Table(classes)


def _voc_files(output: Path | None, classes: list[str]) -> dict[Path | None, formats.Format]:
    """VOC's lines do not name their class, so several classes need a folder of files."""
    if len(classes) == 1 and not (output and output.is_dir()):
        return {output: formats.Voc(classes[0])}
    if output is None or is_stream(output):
        raise DpmError("the voc format has a file per class: name their folder with -o")
    return dict(zip(class_files(output, classes, ".txt"), map(formats.Voc, classes), strict=True))
