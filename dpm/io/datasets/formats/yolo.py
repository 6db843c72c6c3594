"""YOLO's text, one file an image, with the data.yaml that names the classes and the splits."""

import logging
import reprlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from dpm.errors import DpmError
from dpm.io.datasets.annotations import (
    MEGABYTE,
    Annotation,
    Findings,
    LabelledBox,
    Layout,
    Reader,
    describe_fault,
    from_corner_and_size,
    locate,
    number,
    read_bytes,
    read_lines,
)
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES

_SIZE_LIMIT = MEGABYTE
_SUFFIXES = (".yaml", ".yml")
_SPLITS = ("train", "val", "valid", "test")
# A box may overhang, but values past this are pixels and not fractions.
_LARGEST_FRACTION = 2.0


def find_yolo(path: Path) -> Layout | None:
    if path.is_dir():
        files = [file for file in listing(path, _SUFFIXES) if file.stem in ("data", "dataset")]
    else:
        files = [path] if path.suffix.lower() in _SUFFIXES else []
    if not files:
        return None
    try:
        return Layout("YOLO text", _readers(files[0]))
    except (OSError, ValueError) as error:
        raise DpmError(describe_fault(files[0], error)) from error


def _readers(path: Path) -> dict[str | None, Reader]:
    settings = _parse(path)
    read = partial(_read, _class_names(settings.get("names")), "kpt_shape" in settings)
    roots = [locate(root, [path.parent]) for root in _texts(settings, "path")] + [path.parent]
    readers: dict[str | None, Reader] = {}
    for split in _SPLITS:
        places = [locate(written, roots) for written in _texts(settings, split)]
        if any(place.exists() for place in places):
            readers[split] = partial(read, places)
        elif places:  # Exports list all three splits, whichever they hold.
            logging.getLogger("dpm").warning(f"{path}: no split {split!r}: {places[0]} is missing")
    if not readers and (path.parent / "images").is_dir():
        readers[None] = partial(read, [path.parent / "images"])
    if not readers:
        raise ValueError("none of train, val and test leads to a folder of images")
    return readers


def _parse(path: Path) -> dict[str, Any]:
    try:
        # This loader keeps every value as text, so a class may be called "no" or "007".
        settings = yaml.load(read_bytes(path, _SIZE_LIMIT), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply to be a data.yaml") from error
    return settings if isinstance(settings, dict) else {}


def _texts(settings: dict[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError(f"{key} must be a path or a list of paths")
    return [each for each in dict.fromkeys(values) if each not in ("", "~", "null")]


def _class_names(names: Any) -> dict[float, str]:
    by_id = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(by_id, dict) or not all(n and isinstance(n, str) for n in by_id.values()):
        raise ValueError("names must list the classes, as in `names: [cat, dog]`")
    return {number(key, "a key of names"): name for key, name in by_id.items()}


def _read(
    names: dict[float, str], has_keypoints: bool, places: list[Path], findings: Findings
) -> Iterator[Annotation]:
    images: list[Path] = []
    for place in places:
        with findings.reading(place):
            images += _images(place)
    unlabelled = []
    for image in dict.fromkeys(images):
        file, objects = _label_file(image), []
        with findings.reading(file):
            try:
                objects = _read_objects(file, names, has_keypoints)
            except FileNotFoundError:
                unlabelled.append(image)
            yield Annotation(file, image.stem, image, objects, relative=True)
    findings.note_unlabelled(unlabelled, "are backgrounds, as in YOLO")


def _images(place: Path) -> list[Path]:
    """Those in a folder and below it, or those that a text file lists."""
    if place.is_dir():
        return [
            image
            for folder in sorted(place.glob("**/"))
            for image in listing(folder, IMAGE_SUFFIXES)
        ]
    return [locate(line.strip(), [place.parent]) for line in read_lines(place) if line.strip()]


def _label_file(image: Path) -> Path:
    """Under labels/ in place of the last images/, or else beside the image."""
    beside = image.with_name(f"{image.stem}.txt")
    folder = next((parent for parent in image.parents if parent.name.lower() == "images"), None)
    if folder is None or beside.exists():
        return beside
    return folder.with_name("labels") / beside.relative_to(folder)


def _read_objects(path: Path, names: dict[float, str], has_keypoints: bool) -> list[LabelledBox]:
    objects = []
    for at, line in enumerate(read_lines(path), 1):
        if fields := line.split():
            try:
                objects.append(_read_object(fields[:5] if has_keypoints else fields, names))
            except ValueError as error:
                raise ValueError(f"line {at}, {reprlib.repr(line)}: {error}") from error
    return objects


def _read_object(fields: list[str], names: dict[float, str]) -> LabelledBox:
    class_id, *values = (number(field, "a value") for field in fields)
    if len(values) < 4 or len(values) % 2:
        raise ValueError("expected a class, then centre x, centre y, width and height")
    if class_id not in names:
        raise ValueError(f"class {class_id:g} is not among the {len(names)} names in the YAML file")
    if max(map(abs, values)) > _LARGEST_FRACTION:
        raise ValueError("coordinates must be fractions of the image's size, not pixels")
    if len(values) == 4:
        x, y, width, height = values
        box = from_corner_and_size(x - width / 2, y - height / 2, width, height)
    else:  # The points of an outline.
        xs, ys = values[::2], values[1::2]
        box = min(xs), min(ys), max(xs), max(ys)
    return LabelledBox(box, names[class_id])
