"""Pairing annotations with their images: the real size, the EXIF orientation, clipping."""

import os
import struct
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Annotation, Findings, LabelledBox
from dpm.io.datasets.dataset import Sample
from dpm.io.datasets.stored_masks import StoredMasks
from dpm.io.images import Frame, read_frame
from dpm.io.orientation import Turn
from dpm.runtime.progress import with_progress
from dpm.structures.boxes import clipped, sizes

# Tools disagree by a pixel about where an image starts and ends.
_SLACK = 1.0


def pair_with_images(annotations: list[Annotation], findings: Findings) -> tuple[Sample, ...]:
    """Only the images' headers are read. An unreadable image is left to `Sample.read`."""
    annotations = _one_for_each_image(annotations, findings)
    frames = [_frame(each) for each in with_progress(annotations, "reading", len(annotations))]
    # The images that show how the labelling tool treats EXIF speak for those that cannot.
    verdicts = set(map(_ignored_exif, annotations, frames)) - {None}
    habit = verdicts.pop() if len(verdicts) == 1 else None
    return tuple(
        _sample(name, annotation, frame, habit, findings)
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
    """Where images share a name, their paths tell them apart."""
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
    """Whether the file starts as an unrotated JPEG of this size. Far quicker than Pillow."""
    width, height = size
    if not (0 < width < 2**16 and 0 < height < 2**16):
        return False
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    before, found, _ = start.partition(struct.pack(">HHBHH", 0xFFC0, 17, 8, height, width))
    return bool(found) and b"Exif" not in before and b"Orientation" not in before


def _ignored_exif(annotation: Annotation, frame: Frame | None) -> bool | None:
    """Whether the boxes were drawn on the pixels as stored. None where nothing tells."""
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
    name: str, annotation: Annotation, frame: Frame | None, habit: bool | None, findings: Findings
) -> Sample:
    def note(text: str) -> None:
        findings.note(annotation.source, f"{annotation.image.name}: {text}")

    boxes = np.array([each.box for each in annotation.objects], float).reshape(-1, 4)
    labels = np.array([each.label for each in annotation.objects], str)
    difficult = np.array([each.difficult for each in annotation.objects], bool)
    keypoints = _keypoints(annotation.objects, findings)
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
        if annotation.relative:  # Rounded, to undo the rounding of the fractions.
            boxes = np.round(boxes * (*size, *size), 2)
        if turn := _turn_of_labels(annotation, frame, habit, note):
            boxes = turn.boxes(boxes, size)
            keypoints = None if keypoints is None else turn.points(keypoints, size)

    if size and not _are_sound(boxes, *size):
        labelled, boxes = boxes, clipped(boxes, *(side if side > 0 else np.inf for side in size))
        # One pixel is what a stray click leaves.
        kept = (sizes(boxes).min(axis=1) > 0) & (sizes(boxes).max(axis=1) > 1)
        for label in labels[~kept].tolist():
            note(f"a box of {label!r} has no area inside the image, and is left out")
        boxes, labels, difficult = boxes[kept], labels[kept], difficult[kept]
        keypoints = None if keypoints is None else keypoints[kept]
        rows = np.flatnonzero(kept).tolist()
        unclipped = None if np.array_equal(labelled[kept], boxes) else labelled[kept]

    masks = None
    if annotation.masks and any(annotation.objects[row].segmented for row in rows):
        masks = StoredMasks(annotation.masks, rows, size, turn)
    image, image_id = annotation.image, annotation.image_id
    return Sample(
        name, image, boxes, labels, difficult, image_id, fault, keypoints, masks, None, unclipped
    )


def _keypoints(objects: list[LabelledBox], findings: Findings) -> np.ndarray | None:
    if not findings.skeletons:
        return None
    longest = max(len(skeleton.names) for skeleton in findings.skeletons.values())
    keypoints = np.full((len(objects), longest, 2), np.nan)
    for row, each in zip(keypoints, objects, strict=True):
        if each.points is not None:
            row[: len(each.points)] = each.points
    return keypoints


def _is_for_turned_copy(annotation: Annotation, frame: Frame) -> bool:
    """The image was turned after labelling, and nothing tells which way."""
    swapped = annotation.declared_size == frame.size[::-1] != frame.size
    return swapped and not frame.sideways and not _fits(annotation, frame.size)


def _turn_of_labels(
    annotation: Annotation, frame: Frame, habit: bool | None, note: Callable[[str], None]
) -> Turn | None:
    """What takes the labels to the upright image, if they need it. What is in doubt is noted."""
    (width, height), declared = frame.size, annotation.declared_size
    if frame.turn:
        ignored_exif = _ignored_exif(annotation, frame)
        if habit if ignored_exif is None else ignored_exif:
            clue = "width and height are swapped" if ignored_exif else "like other images here"
            note(f"labelled without its EXIF rotation ({clue}); the boxes are turned upright")
            return frame.turn
        if annotation.objects and ignored_exif is None and habit is None:
            note("it has an EXIF rotation, and its boxes are assumed to be for the upright picture")
    if declared and declared != frame.size:
        swapped = " (width and height are swapped)" if declared == (height, width) else ""
        note(
            f"declared as {declared[0]} × {declared[1]}, but it is {width} × {height}{swapped}; "
            "the real size is used, and the boxes may be off"
        )
    return None


def _are_sound(boxes: np.ndarray, width: int, height: int) -> bool:
    """On an image's few boxes, plain Python takes a fraction of NumPy's time."""
    return all(
        0 <= x1 < x2 - 1 <= width - 1 and 0 <= y1 < y2 - 1 <= height - 1
        for x1, y1, x2, y2 in boxes.tolist()
    )
