"""Making samples by fitting annotations to their images' real sizes and EXIF orientations."""

import os
import struct
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Annotation, Findings, LabelledBox, box_corners
from dpm.io.datasets.dataset import Sample
from dpm.io.datasets.stored_masks import StoredMasks
from dpm.io.images import Frame, read_frame
from dpm.io.orientation import Turn
from dpm.runtime.progress import with_progress
from dpm.structures.boxes import clipped, sizes
from dpm.structures.oriented_boxes import clockwise

# Tools disagree by a pixel about where an image starts and ends.
_SLACK = 1.0


def pair_with_images(annotations: list[Annotation], findings: Findings) -> tuple[Sample, ...]:
    """Only the images' headers are read. `Sample.read` reports an image that is unreadable."""
    annotations = _one_for_each_image(annotations, findings)
    frames = [_frame(each) for each in with_progress(annotations, "reading", len(annotations))]
    # Where an image does not show whether the labelling tool ignored EXIF, the others decide.
    verdicts = set(map(_ignored_exif, annotations, frames)) - {None}
    others_ignored = verdicts.pop() if len(verdicts) == 1 else None
    oriented = any(found.corners is not None for each in annotations for found in each.objects)
    return tuple(
        _sample(name, annotation, frame, others_ignored, oriented, findings)
        for name, annotation, frame in zip(_names(annotations), annotations, frames, strict=True)
    )


def _one_for_each_image(annotations: list[Annotation], findings: Findings) -> list[Annotation]:
    firsts: dict[str, Annotation] = {}
    for each in annotations:
        if (first := firsts.setdefault(str(each.image), each)) is not each:
            fault = f"{each.image.name} is already described in {first.source.name}; keep only one"
            findings.refuse(each.source, ValueError(fault))
    return list(firsts.values())


def _names(annotations: list[Annotation]) -> list[str]:
    """Each image's name, or its path below their common folder if several share the name."""
    counts = Counter(each.name for each in annotations)
    clashing = [each.image.absolute() for each in annotations if counts[each.name] > 1]
    common = os.path.commonpath([image.parent for image in clashing]) if clashing else ""
    return [
        each.image.absolute().relative_to(common).as_posix() if counts[each.name] > 1 else each.name
        for each in annotations
    ]


def _frame(annotation: Annotation) -> Frame | None:
    try:
        if annotation.declared_size and _is_plain_jpeg(annotation.image, annotation.declared_size):
            return Frame(annotation.declared_size)
        return read_frame(annotation.image)
    except (DpmError, OSError, ValueError):
        return None


def _is_plain_jpeg(path: Path, size: tuple[int, int]) -> bool:
    """Whether the file starts as an unrotated JPEG of this size. Pillow is far slower to tell."""
    width, height = size
    if not (0 < width < 2**16 and 0 < height < 2**16):
        return False
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    before, found, _ = start.partition(struct.pack(">HHBHH", 0xFFC0, 17, 8, height, width))
    return bool(found) and b"Exif" not in before and b"Orientation" not in before


def _ignored_exif(annotation: Annotation, frame: Frame | None) -> bool | None:
    """Whether the boxes were drawn on the pixels as stored, or None if nothing shows it."""
    if frame is None or not frame.sideways or annotation.relative:
        return None
    upright, stored = frame.size, frame.size[::-1]
    if annotation.declared_size == upright != stored:
        return False
    if (fits_stored := _fits(annotation, stored)) != _fits(annotation, upright):
        return fits_stored
    return True if annotation.declared_size == stored != upright else None


def _fits(annotation: Annotation, size: tuple[int, int]) -> bool:
    width, height = size[0] + _SLACK, size[1] + _SLACK
    return all(each.box[2] <= width and each.box[3] <= height for each in annotation.objects)


def _sample(
    name: str,
    annotation: Annotation,
    frame: Frame | None,
    others_ignored: bool | None,
    oriented: bool,
    findings: Findings,
) -> Sample:
    def note(text: str) -> None:
        findings.note(annotation.source, f"{annotation.image.name}: {text}")

    objects = annotation.objects
    boxes = np.array([each.box for each in objects], float).reshape(-1, 4)
    labels = np.array([each.label for each in objects], str)
    difficult = np.array([each.difficult for each in objects], bool)
    # Keypoints and corners are both (n, k, 2), and both follow the boxes.
    points, hidden = {}, None
    if findings.skeletons:
        keypoints = _keypoints(objects, findings)
        points["keypoints"], hidden = keypoints[..., :2], keypoints[..., 2] == 1
    areas = np.array([each.area for each in objects], float)
    if oriented:
        points["corners"] = np.reshape([_corners(each) for each in objects], (-1, 4, 2))
    rows = list(range(len(boxes)))
    size = fault = turn = unclipped = None
    if frame is None:  # Evaluation still counts the boxes. A side of 0 stands for an unknown one.
        size = None if annotation.relative else annotation.declared_size or (0, 0)
    elif _is_for_turned_copy(annotation, frame):
        fault = (
            f"{annotation.image}: width and height are swapped in {annotation.source.name}, "
            "whose boxes are for a turned copy; turn the image back or label it again"
        )
    else:
        size = frame.size
        if annotation.relative:  # Rounding to 0.01 pixel undoes the rounding of the fractions.
            boxes = np.round(boxes * (*size, *size), 2) + 0.0  # This turns -0.0 into 0.0.
            points = {kind: np.round(each * size, 2) for kind, each in points.items()}
        if turn := _turn_of_labels(annotation, frame, others_ignored, note):
            boxes = turn.boxes(boxes, size)
            points = {kind: turn.points(each, size) for kind, each in points.items()}

    if size and not _are_sound(boxes, *size):
        labelled, boxes = boxes, clipped(boxes, *(side if side > 0 else np.inf for side in size))
        # A stray click in a labelling tool leaves a box of one pixel.
        kept = (sizes(boxes).min(axis=1) > 0) & (sizes(boxes).max(axis=1) > 1)
        for label in labels[~kept].tolist():
            note(f"a box of {label!r} has no area inside the image, and is left out")
        boxes, labels, difficult = boxes[kept], labels[kept], difficult[kept]
        points = {kind: each[kept] for kind, each in points.items()}
        rows = np.flatnonzero(kept).tolist()
        unclipped = None if np.array_equal(labelled[kept], boxes) else labelled[kept]

    masks = None
    if annotation.masks and any(objects[row].segmented for row in rows):
        masks = StoredMasks(annotation.masks, rows, size, turn)
    return Sample(
        *(name, annotation.image, boxes, labels, difficult, annotation.image_id, fault),
        keypoints=points.get("keypoints"),
        stored_masks=masks,
        corners=clockwise(points["corners"]) if oriented else None,
        unclipped=unclipped,
        hidden=None if hidden is None else hidden[rows],
        areas=areas[rows] if any(each.area is not None for each in objects) else None,
    )


def _corners(found: LabelledBox) -> np.ndarray:
    if found.corners is not None:
        return found.corners
    return box_corners(found.box) if found.zero_angle else np.full((4, 2), np.nan)


def _keypoints(objects: list[LabelledBox], findings: Findings) -> np.ndarray:
    longest = max(len(skeleton.names) for skeleton in findings.skeletons.values())
    keypoints = np.full((len(objects), longest, 3), np.nan)
    for row, each in zip(keypoints, objects, strict=True):
        if each.points is not None:
            row[: len(each.points), : each.points.shape[1]] = each.points
    return keypoints


def _is_for_turned_copy(annotation: Annotation, frame: Frame) -> bool:
    """Whether the image was turned after labelling, in a direction that nothing records."""
    swapped = annotation.declared_size == frame.size[::-1] != frame.size
    return swapped and not frame.sideways and not _fits(annotation, frame.size)


def _turn_of_labels(
    annotation: Annotation, frame: Frame, others_ignored: bool | None, note: Callable[[str], None]
) -> Turn | None:
    """The turn that fits the labels to the upright image, if any. Doubts get a warning."""
    (width, height), declared = frame.size, annotation.declared_size
    if frame.turn:
        ignored_exif = _ignored_exif(annotation, frame)
        if others_ignored if ignored_exif is None else ignored_exif:
            clue = "width and height are swapped" if ignored_exif else "like other images here"
            note(f"labelled without its EXIF rotation ({clue}); the boxes are turned upright")
            return frame.turn
        if annotation.objects and ignored_exif is None and others_ignored is None:
            note("it has an EXIF rotation, and its boxes are assumed to be for the upright picture")
    if declared and declared != frame.size:
        swapped = " (width and height are swapped)" if declared == (height, width) else ""
        note(
            f"declared as {declared[0]} × {declared[1]}, but it is {width} × {height}{swapped}; "
            "the real size is used, and the boxes may be off"
        )
    return None


def _are_sound(boxes: np.ndarray, width: int, height: int) -> bool:
    """Whether no box needs clipping. On so few boxes, plain Python is faster than NumPy."""
    return all(
        0 <= x1 < x2 - 1 <= width - 1 and 0 <= y1 < y2 - 1 <= height - 1
        for x1, y1, x2, y2 in boxes.tolist()
    )
