"""The images, categories and boxes of COCO's JSON, which has one file for each split."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import (
    Annotation,
    Findings,
    LabelledBox,
    box_of_keypoints,
    from_corner_and_size,
)
from dpm.io.datasets.formats.coco.keypoints import KeypointReader
from dpm.io.datasets.formats.coco.masks import pack_mask, read_masks
from dpm.io.datasets.formats.cvat.datumaro import is_datumaro
from dpm.io.datasets.formats.cvat.shapes import with_attributes
from dpm.io.datasets.parsing import declared_size, flag, number, parse_json, start_of
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, image_folders, label_files, locate
from dpm.io.images import read_frame

_COCO_KEY = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[|"info"\s*:\s*\{')
_BOXES, _KEYPOINTS = "instances_", "person_keypoints_"
# This many overhanging boxes are no accident, if every box would fit as two corners.
_TELLING_OVERHANGS = 3


def find_coco(tree: Tree, path: Path, keypoints: bool = False) -> Layout | None:
    """With `keypoints`, the files that hold them go first, and faulty points are an error."""

    def is_coco(file: Path) -> bool:
        start = start_of(file)
        # Label Studio's YOLO export lists its categories in notes.json.
        is_other = start.startswith("[") or is_datumaro(file) or file.name == "notes.json"
        return not is_other and (file == path or bool(_COCO_KEY.search(start)))

    files = label_files(path, ".json", is_coco)
    # COCO itself keeps captions and keypoints beside the boxes.
    for prefix in (_KEYPOINTS, _BOXES) if keypoints else (_BOXES, _KEYPOINTS):
        files = [file for file in files if file.name.startswith(prefix)] or files
    by_split = {_split_name(file): file for file in files}
    # Evaluation needs no images, so the folders around a lone file are not searched for them.
    find_image = tree.locate if path.is_dir() else locate
    return Layout.of_files("COCO JSON", by_split, partial(_read, find_image, keypoints))


def _split_name(path: Path) -> str:
    return path.stem.removeprefix(_BOXES).removeprefix(_KEYPOINTS)


def _read(
    find_image: Callable[[str, list[Path]], Path],
    needs_keypoints: bool,
    path: Path,
    findings: Findings,
) -> Iterator[Annotation]:
    with findings.reading(path):
        document = parse_json(path)
        labels = _by_id(document, "categories", "name")
        for category in labels.values():
            findings.category_ids[_text(category, "name")] = _category_id(category["id"])
        folders = image_folders(path, _split_name(path))
        annotations = {
            key: _annotation(path, entry, find_image(_text(entry, "file_name"), folders))
            for key, entry in _by_id(document, "images", "file_name").items()
        }
        keypoints, masks = KeypointReader(path, findings, needs_keypoints), defaultdict(list)
        entries = _entries(document, "annotations")
        for at, entry in enumerate(entries, 1):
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
        _check_convention(path, annotations.values(), entries, findings)
        for annotation in annotations.values():
            annotation.masks = partial(read_masks, path, masks[annotation.image_id])
            yield annotation


def _check_convention(
    path: Path, annotations: Iterable[Annotation], entries: list[dict[str, Any]], findings: Findings
) -> None:
    """Scripts often write the far corner where COCO has the width and height."""
    overhanging = 0
    for annotation in filter(lambda each: each.objects, annotations):
        start, end = np.hsplit(np.array([each.box for each in annotation.objects]), 2)
        if (end - start <= start).any():
            return
        limit = np.add(_size(annotation), 1)
        if (end - start > limit).any():
            return
        overhanging += int((end > limit).any(axis=1).sum())
    if not overhanging:
        return
    doubt = (
        f'each "bbox" looks like two corners, not a corner and a size: {overhanging} of '
        f"{len(entries)} leave their images, and none would as corners; write [x, y, width, height]"
    )
    # A few boxes may truly overhang, and the areas then show that the sizes are meant.
    needed = _TELLING_OVERHANGS * (4 if all(map(_area_is_product, entries)) else 1)
    if overhanging >= max(needed, len(entries) / 4):
        raise ValueError(doubt)
    findings.note(path, doubt)


def _size(annotation: Annotation) -> tuple[float, float]:
    with suppress(DpmError):
        return annotation.declared_size or read_frame(annotation.image).size
    return np.inf, np.inf


def _area_is_product(entry: dict[str, Any]) -> bool:
    with suppress(LookupError, TypeError, OverflowError):
        return abs(entry["area"] - entry["bbox"][2] * entry["bbox"][3]) <= 1
    return False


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
    """Read a name or an id as text. Scripts mix 7, 7.0 and "7", which all mean the same."""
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


def _annotation(path: Path, entry: dict[str, Any], image: Path) -> Annotation:
    size = declared_size(entry.get("width"), entry.get("height"))
    return Annotation(path, image.stem, image, [], size, entry["id"])


def _read_object(
    entry: dict[str, Any], label: str, points: np.ndarray | None, segmented: bool
) -> LabelledBox:
    bbox = entry.get("bbox")
    if points is not None and (not bbox or bbox == [0, 0, 0, 0]):  # Only points were drawn.
        box = box_of_keypoints(points)
    elif isinstance(bbox, list) and len(bbox) == 4:
        box = from_corner_and_size(*[number(value, 'a value in "bbox"') for value in bbox])
    else:
        raise ValueError(f'"bbox" is {reprlib.repr(bbox)}, not [x, y, width, height]')
    difficult = flag(entry.get("iscrowd"), '"iscrowd"') or flag(entry.get("ignore"), '"ignore"')
    area = entry["area"] if isinstance(entry.get("area"), int | float) else None
    found = LabelledBox(box, label, difficult, points, segmented, area=area)
    return with_attributes(found, entry["attributes"]) if "attributes" in entry else found
