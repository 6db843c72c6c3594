"""Pairing annotations with their images: the real size, the EXIF orientation, clipping."""

import os
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from dpm.data.annotations import Annotation, Findings
from dpm.data.boxes import clipped, sizes
from dpm.data.dataset import Sample
from dpm.data.images import image_size
from dpm.errors import DpmError
from dpm.progress import with_progress

# From stored to upright pixels, by EXIF orientation: swap the axes, then mirror x, then y.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
# Tools disagree by a pixel about where an image starts and ends.
_SLACK = 1.0


@dataclass(frozen=True)
class _Frame:
    """An image's upright width and height, and its entry in `_TURNS` if it has one."""

    size: tuple[int, int]
    turn: tuple[bool, bool, bool] | None = None


def pair_with_images(annotations: list[Annotation], findings: Findings) -> tuple[Sample, ...]:
    """Only the images' headers are read. An unreadable image is left to `Sample.read`."""
    frames = [_frame(each) for each in with_progress(annotations, "reading", len(annotations))]
    # The images that show how the labelling tool treats EXIF speak for those that cannot.
    verdicts = set(map(_ignored_exif, annotations, frames)) - {None}
    habit = verdicts.pop() if len(verdicts) == 1 else None
    return tuple(
        _sample(name, annotation, frame, habit, findings)
        for name, annotation, frame in zip(_names(annotations), annotations, frames, strict=True)
    )


def _names(annotations: list[Annotation]) -> list[str]:
    """Where images share a name, their paths tell them apart."""
    counts = Counter(each.name for each in annotations)
    clashing = [each.image.absolute() for each in annotations if counts[each.name] > 1]
    common = os.path.commonpath([image.parent for image in clashing]) if clashing else ""
    return [
        each.image.absolute().relative_to(common).as_posix() if counts[each.name] > 1 else each.name
        for each in annotations
    ]


def _frame(annotation: Annotation) -> _Frame | None:
    try:
        if annotation.declared_size and _is_plain_jpeg(annotation.image, annotation.declared_size):
            return _Frame(annotation.declared_size)
        size = image_size(annotation.image)
        with Image.open(annotation.image) as image:
            # The base class's method, since PNG's own decodes every pixel.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (DpmError, OSError, ValueError, SyntaxError):
        return None
    return _Frame(size, _TURNS.get(orientation))


def _is_plain_jpeg(path: Path, size: tuple[int, int]) -> bool:
    """Whether a frame header of this size comes before any orientation: a tenth of Pillow's time."""
    width, height = size
    if not (0 < width < 2**16 and 0 < height < 2**16):
        return False
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    before, found, _ = start.partition(struct.pack(">HHBHH", 0xFFC0, 17, 8, height, width))
    return bool(found) and b"Exif" not in before and b"Orientation" not in before


def _ignored_exif(annotation: Annotation, frame: _Frame | None) -> bool | None:
    """Whether the boxes were drawn on the pixels as stored. None where nothing tells."""
    if frame is None or frame.turn is None or not frame.turn[0] or annotation.relative:
        return None
    upright, stored = frame.size, frame.size[::-1]
    if annotation.declared_size == upright != stored:
        return False
    if (fits_stored := _fits(annotation, stored)) != _fits(annotation, upright):
        return fits_stored
    return True if annotation.declared_size == stored != upright else None


def _fits(annotation: Annotation, size: tuple[int, int]) -> bool:
    width, height = size[0] + _SLACK, size[1] + _SLACK
    return all(box[2] <= width and box[3] <= height for box, _, _ in annotation.objects)


def _sample(
    name: str, annotation: Annotation, frame: _Frame | None, habit: bool | None, findings: Findings
) -> Sample:
    objects = annotation.objects
    boxes = np.array([each.box for each in objects], float).reshape(-1, 4)
    labels = np.array([each.label for each in objects], str)
    difficult = np.array([each.difficult for each in objects], bool)
    fault = None

    def note(text: str) -> None:
        findings.note(annotation.source, f"{annotation.image.name}: {text}")

    if frame is not None:
        width, height = frame.size
        declared = annotation.declared_size
        if annotation.relative:  # Rounded, to undo the rounding of the fractions.
            boxes = np.round(boxes * [width, height, width, height], 2)
        ignored_exif = _ignored_exif(annotation, frame)
        if frame.turn and (habit if ignored_exif is None else ignored_exif):
            boxes = _turned(boxes, frame.turn, width, height)
            clue = "width and height are swapped" if frame.turn[0] else "going by the other images"
            note(f"labelled without its EXIF rotation ({clue}); the boxes are turned upright")
        elif frame.turn and objects and ignored_exif is None and habit is None:
            note("it has an EXIF rotation, and its boxes are assumed to be for the upright picture")
        elif declared == (height, width) != frame.size:
            swapped = f"width and height are swapped: it is {width} × {height}"
            if _fits(annotation, frame.size):
                note(f"{swapped}; the boxes fit and are kept, but may be off")
            else:
                fault = (
                    f"{annotation.image}: {swapped}, and its boxes are for a turned copy; "
                    f"turn the image back or label it again in {annotation.source.name}"
                )
        elif declared and declared != frame.size:
            note(
                f"declared as {declared[0]} × {declared[1]}, but it is {width} × {height}; "
                "the real size is used, and the boxes may be off"
            )

    if fault or (frame is None and annotation.relative):
        return Sample(name, annotation.image, boxes, labels, difficult, annotation.image_id, fault)

    size = frame.size if frame else annotation.declared_size
    width, height = size if size and min(size) > 0 else (np.inf, np.inf)
    # Plain Python settles the usual case in a fraction of NumPy's time.
    if not all(
        0 <= x1 < x2 - 1 <= width - 1 and 0 <= y1 < y2 - 1 <= height - 1
        for x1, y1, x2, y2 in boxes.tolist()
    ):
        inside = clipped(boxes, width, height)
        # One pixel is what a stray click leaves.
        kept = (sizes(inside).min(axis=1) > 0) & (sizes(inside).max(axis=1) > 1)
        for label in labels[~kept].tolist():
            note(f"a box of {label!r} has no area inside the image, and is left out")
        boxes, labels, difficult = inside[kept], labels[kept], difficult[kept]
    return Sample(name, annotation.image, boxes, labels, difficult, annotation.image_id)


def _turned(
    boxes: np.ndarray, turn: tuple[bool, bool, bool], width: float, height: float
) -> np.ndarray:
    """Boxes on the stored pixels, as boxes on the upright image of this size."""
    swap, mirror_x, mirror_y = turn
    x1, y1, x2, y2 = boxes.T[[1, 0, 3, 2]] if swap else boxes.T
    if mirror_x:
        x1, x2 = width - x2, width - x1
    if mirror_y:
        y1, y2 = height - y2, height - y1
    return np.column_stack([x1, y1, x2, y2])
