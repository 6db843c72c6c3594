"""COCO's results, and the JSON lines of `dpm detect`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dpm.io.datasets.dataset import Dataset
from dpm.io.results.image_finder import as_number
from dpm.io.results.parsing.rows import Rows, joined_corners

Entry = dict[str, Any]


def parse_coco(text: str, dataset: Dataset, wanted: Sequence[str]) -> Rows:
    """Parse COCO results. The data set, or a single `wanted` class, explains their category ids."""
    with _explaining():
        entries = json.loads(text)
        boxes, confidence, corners = _numbers(entries, "bbox", "score")
        boxes[:, 2:] += boxes[:, :2]
        ids = {entry["category_id"] for entry in entries if not entry.get("category_name")}
        names = {category: _class_of_id(category, len(ids), dataset, wanted) for category in ids}
        classes = [str(each.get("category_name") or names[each["category_id"]]) for each in entries]
        images = [_image_name(entry["image_id"]) for entry in entries]
    return Rows(images, classes, boxes, confidence, corners)


def parse_json_lines(text: str) -> Rows:
    """Parse JSON lines, which have a line for each image."""
    searched, images, classes, pieces = [], [], [], []
    for at, line in enumerate(re.split("\r\n?|\n", text), 1):
        if line.strip():
            with _explaining(f"line {at} of its JSON lines: "):
                entry = json.loads(line)
                found = entry["detections"]
                pieces.append(_numbers(found, "box", "confidence"))
                classes += [str(each["label"]) for each in found]
                searched.append(_image_name(entry["image"]))
                images += searched[-1:] * len(found)
    boxes, confidence, corners = zip(*pieces, strict=True)
    oriented = joined_corners(corners, map(len, boxes))
    return Rows(images, classes, np.vstack(boxes), np.hstack(confidence), oriented, searched)


def _numbers(
    entries: list[Entry], box_key: str, confidence_key: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The entries' boxes, confidences and corners."""
    boxes = [entry[box_key] for entry in entries]
    if set(map(len, boxes)) - {4}:
        raise ValueError("a box does not have four numbers")
    confidence = np.array([entry[confidence_key] for entry in entries], float).reshape(len(boxes))
    corners = None
    if oriented := [at for at, entry in enumerate(entries) if entry.get("corners")]:
        corners = np.full((len(entries), 4, 2), np.nan)
        corners[oriented] = np.reshape([entries[at]["corners"] for at in oriented], (-1, 4, 2))
    return np.array(boxes, float).reshape(len(boxes), 4), confidence, corners


def _image_name(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise TypeError("an image must be a name or a number")
    return value


def _class_of_id(category: Any, ids: int, dataset: Dataset, wanted: Sequence[str]) -> str:
    """The class that a `category_id` stands for, in a file that uses this many ids."""
    known = {str(number): label for label, number in dataset.category_ids.items()}
    if (key := as_number(category)) is None:
        return str(category)
    if key in known:
        return known[key]
    if not known and ids == len(candidates := list(wanted or dataset.classes)) == 1:
        return candidates[0]
    raise ValueError(
        f"{dataset.path} does not say which class has the category_id {category}; "
        'add a "category_name" to each entry, or use a file of one class with --class'
    )


@contextmanager
def _explaining(place: str = "") -> Iterator[None]:
    """Turn whatever JSON of the wrong shape raises into a `ValueError` for the user."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise ValueError(f"{place}not valid JSON: {error}") from error
    except KeyError as error:
        raise ValueError(f"{place}an entry has no {error}; is this a results file?") from error
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{place}neither COCO results nor dpm's JSON lines ({error})") from error
    except ValueError as error:
        raise ValueError(f"{place}{error}") from error
