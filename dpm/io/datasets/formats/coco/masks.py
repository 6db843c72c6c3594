"""The "segmentation" of COCO's annotations: polygons or run lengths."""

import marshal
import reprlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io import run_length
from dpm.io.datasets.parsing import describe_fault
from dpm.structures.masks import Cutout, Segmentation


class PackedMask(NamedTuple):
    """An unchecked segmentation, serialised to take a third of the memory of its parsed lists."""

    number: int
    """The annotation's place in its file."""
    data: bytes


def pack_mask(entry: dict[str, Any], number: int) -> PackedMask | None:
    """Pack an annotation's segmentation, or return None if it has none."""
    value = entry.get("segmentation")
    return PackedMask(number, marshal.dumps(value)) if value and value != [[]] else None


def read_masks(path: Path, masks: list[PackedMask | None], width: int, height: int) -> Segmentation:
    return Segmentation([each and _unpack(path, each, width, height) for each in masks])


def _unpack(path: Path, mask: PackedMask, width: int, height: int) -> Cutout:
    value = marshal.loads(mask.data)
    try:
        if isinstance(value, dict):
            return run_length.decode(value, width, height)
        return run_length.fill_polygons(_polygons(value), width, height)
    except ValueError as error:
        where = f'{path}: the "segmentation" of annotation number {mask.number}'
        raise DpmError(describe_fault(where, error)) from error


def _polygons(value: Any) -> list[np.ndarray]:
    if isinstance(value, list):
        # Scripts also write a single polygon bare, as numbers or as pairs.
        is_bare = not any(isinstance(each, list) and len(each) != 2 for each in value)
        with suppress(TypeError, ValueError, OverflowError):
            lists = [value] if is_bare else value
            polygons = [np.array(each, float).reshape(-1, 2) for each in lists]
            if all(np.isfinite(each).all() for each in polygons):
                return polygons
    raise ValueError(f"{reprlib.repr(value)} is not a list of polygons, each [x1, y1, x2, y2, …]")
