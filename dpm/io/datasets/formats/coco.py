"""COCO's JSON, one file a split."""

import json
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpm.io.datasets.annotations import (
    MEGABYTE,
    Annotation,
    Findings,
    LabelledBox,
    Layout,
    box_around,
    declared_size,
    flag,
    from_corner_and_size,
    locate,
    number,
    read_bytes,
    subfolders,
)
from dpm.io.datasets.formats.coco_keypoints import KeypointReader
from dpm.io.datasets.formats.coco_masks import pack_mask, read_masks
from dpm.io.files import listing

_SIZE_LIMIT = 1024 * MEGABYTE
_COCO_START = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[|"info"\s*:\s*\{')
_BOXES, _KEYPOINTS = "instances_", "person_keypoints_"


def find_coco(path: Path, keypoints: bool) -> Layout | None:
    """With `keypoints`, the files that hold them go first, and faulty points are an error."""
    if path.is_dir():
        folders = filter(None, (path, subfolders(path).get("annotations")))
        files = [file for each in folders for file in listing(each, {".json"}) if _is_coco(file)]
        # COCO itself keeps captions and keypoints beside the boxes.
        for prefix in (_KEYPOINTS, _BOXES) if keypoints else (_BOXES, _KEYPOINTS):
            files = [file for file in files if file.name.startswith(prefix)] or files
    else:
        files = [path] if path.suffix.lower() == ".json" else []
    by_split = {_split_name(file): file for file in files}
    return Layout.of_files("COCO JSON", by_split, partial(_read, keypoints))


def _is_coco(path: Path) -> bool:
    """Judged from the start of the file alone."""
    with path.open("rb") as file:
        start = file.read(4096)
    return bool(_COCO_START.search(start.decode(json.detect_encoding(start), "ignore")))


def _split_name(path: Path) -> str:
    return path.stem.removeprefix(_BOXES).removeprefix(_KEYPOINTS)


def _read(needs_keypoints: bool, path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path):
        document = _parse(path)
        labels = _by_id(document, "categories", "name")
        for category in labels.values():
            findings.category_ids[_text(category, "name")] = _category_id(category["id"])
        folders = _image_folders(path)
        annotations = {
            key: _annotation(path, image, folders)
            for key, image in _by_id(document, "images", "file_name").items()
        }
        keypoints, masks = KeypointReader(path, findings, needs_keypoints), defaultdict(list)
        for at, entry in enumerate(_entries(document, "annotations"), 1):
            try:
                annotation = _referent(entry, "image_id", annotations)
                category = _referent(entry, "category_id", labels)
                label = _text(category, "name")
                points = keypoints.read(entry, at, category, label)
                mask = pack_mask(entry, at)
                annotation.objects.append(_read_object(entry, label, points, mask is not None))
                masks[annotation.image_id].append(mask)
            except ValueError as error:
                findings.refuse(f"{path}: annotation number {at}", error)
        for annotation in annotations.values():
            annotation.masks = partial(read_masks, path, masks[annotation.image_id])
            yield annotation


def _parse(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, _SIZE_LIMIT))
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply to be a COCO file") from error


def _entries(document: Any, key: str) -> list[dict[str, Any]]:
    entries = document.get(key) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise ValueError(f'not a COCO data set: it has no list of objects under "{key}"')
    return entries


def _by_id(document: Any, key: str, name_key: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in _entries(document, key):
        first = found.setdefault(_text(entry, "id"), entry)
        if _text(first, name_key) != _text(entry, name_key):
            raise ValueError(f'two of the "{key}" have the id {entry["id"]}')
    return found


def _text(entry: dict[str, Any], key: str) -> str:
    """A name or an id. Scripts mix 7, 7.0 and "7", which all mean the same."""
    value = entry.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int) or not (text := str(value).strip()):
        raise ValueError(f'no usable "{key}" in {reprlib.repr(entry)}')
    return text


def _category_id(value: Any) -> int:
    return int(number(value, "a category's id"))


def _referent(entry: dict[str, Any], key: str, known: dict[str, Any]) -> Any:
    if (wanted := _text(entry, key)) not in known:
        raise ValueError(f"its {key} {wanted} is not listed in the file")
    return known[wanted]


def _image_folders(path: Path) -> list[Path]:
    """Where exports put the images, the most specific place first."""
    roots = [path.parent]
    if path.absolute().parent.name.lower() == "annotations":
        roots.append(path.absolute().parent.parent)
    split = _split_name(path)
    places = (split, f"images/{split}", ".", "images", "data", "JPEGImages")
    return [root / place for place in places for root in roots if (root / place).is_dir()]


def _annotation(path: Path, entry: dict[str, Any], folders: list[Path]) -> Annotation:
    image = locate(_text(entry, "file_name"), folders)
    size = declared_size(entry.get("width"), entry.get("height"))
    return Annotation(path, image.stem, image, [], size, entry["id"])


def _read_object(
    entry: dict[str, Any], label: str, points: np.ndarray | None, segmented: bool
) -> LabelledBox:
    bbox = entry.get("bbox")
    if points is not None and (not bbox or bbox == [0, 0, 0, 0]):  # Only points were drawn.
        box = box_around(points)
    elif isinstance(bbox, list) and len(bbox) == 4:
        box = from_corner_and_size(*[number(value, 'a value in "bbox"') for value in bbox])
    else:
        raise ValueError(f'"bbox" is {reprlib.repr(bbox)}, not [x, y, width, height]')
    difficult = flag(entry.get("iscrowd"), '"iscrowd"') or flag(entry.get("ignore"), '"ignore"')
    return LabelledBox(box, label, difficult, points, segmented)
