"""Checking the arguments of `Dataset.from_arrays`."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.structures.boxes import clipped, sizes


def one_for_each_image(images: Any, boxes: Any, labels: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each image with its boxes and its labels."""
    if isinstance(images, np.ndarray) and (images.ndim == 2 or images.shape[2:] in [(3,), (4,)]):
        raise DpmError("images is a single image; give a list of images, such as [image]")
    images, boxes = _as_list(images, "images"), _as_list(boxes, "boxes")
    labels = [labels] * len(images) if isinstance(labels, str) else _as_list(labels, "labels")
    if not 0 < len(images) == len(boxes) == len(labels):
        raise DpmError(
            "images, boxes and labels must each have one item for each image, and at least one; "
            f"they have {len(images)}, {len(boxes)} and {len(labels)}"
        )
    return zip(images, boxes, labels, strict=True)


def _as_list(items: Any, name: str) -> list[Any]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        kind = type(items).__name__
        raise DpmError(f"{name} must be a list with one item for each image, not {kind}")
    return list(items)


def checked_boxes(given: Any, width: int, height: int, name: str) -> np.ndarray:
    """One image's boxes as a new (n, 4) float64 array."""
    try:
        boxes = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise DpmError(f"{name} is {reprlib.repr(given)}, not rows of four numbers") from error
    if boxes.size and (boxes.ndim > 2 or boxes.shape[-1:] != (4,)):
        raise DpmError(f"{name} has shape {boxes.shape}, not (n, 4): x1, y1, x2, y2 for each box")
    boxes = boxes.reshape(-1, 4)
    inside = sizes(clipped(boxes, width, height))
    faults = {
        "is not made of finite numbers": ~np.isfinite(boxes).all(axis=1),
        "has no area; give x1, y1, x2, y2, not a width and a height": sizes(boxes).min(axis=1) <= 0,
        f"lies outside the {width} × {height} image; x goes before y": inside.min(axis=1) <= 0,
        "covers a pixel at most; give pixels, not fractions of the image": inside.max(axis=1) <= 1,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise DpmError(f"{name}: the box {boxes[rows][0].tolist()} {fault}")
    return boxes


def checked_labels(given: Any, count: int, name: str) -> np.ndarray:
    """One image's class names as a (count,) str array."""
    labels = np.array(given, object)
    if labels.shape not in [(), (count,)]:
        raise DpmError(f"{name} has shape {labels.shape}, but the image has {count} boxes")
    names = []
    for label in np.broadcast_to(labels, count):
        is_whole = isinstance(label, float | np.floating) and label.is_integer()
        if not (is_whole or isinstance(label, str | int | np.integer)) or not str(label).strip():
            raise DpmError(f"{name} holds {reprlib.repr(label)}, which is not a class name")
        names.append(str(int(label) if is_whole else label).strip())
    return np.array(names, str)
