"""YOLO sets whose classes and splits are named in Ultralytics' YAML file or Darknet's .data."""

# Unlike those of `Path`, the tests in `os.path` do not raise on a name that is too long.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Annotation, Findings
from dpm.io.datasets.formats.text.reader import YOLO, format_of_file, read_text_labels
from dpm.io.datasets.formats.text.yolo_rows import Classes
from dpm.io.datasets.parsing import MEGABYTE, describe_fault, expecting, number, read_lines
from dpm.io.datasets.splits import Layout, Reader, role_of, split_in
from dpm.io.datasets.tree import IMAGE_FOLDER, LABEL_FOLDER, Tree, locate, subfolders
from dpm.io.files import listing
from dpm.io.folders import files_under
from dpm.io.images import IMAGE_SUFFIXES

_SIZE_LIMIT = MEGABYTE
_SETTINGS_SUFFIXES = (".yaml", ".yml", ".data")
_CLASS_LISTS = re.compile(r".*\.(names|labels)|_?(classes|labels)\.txt", re.IGNORECASE)
# Any other key may name a split, because CVAT writes its users' own names for them.
_OTHER_KEYS = {"path", "names", "labels", "download", "backup", "results", "eval", "map"}

Settings = dict[str, Any]


def find_data_yaml(tree: Tree, path: Path) -> Layout | None:
    """Recognise a settings file itself, or a folder that has one under the usual name."""
    if path.is_dir():
        names = ("data", "dataset")
        files = [file for file in listing(path, (".yaml", ".yml")) if file.stem.lower() in names]
    else:
        files = [path] if path.suffix.lower() in _SETTINGS_SUFFIXES else []
    return _layout(files[0]) if files else None


def find_other_settings(tree: Tree, path: Path) -> Layout | None:
    """Recognise a folder that has a settings file under any name."""
    files = list(filter(_names_splits, listing(path, _SETTINGS_SUFFIXES)))
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise DpmError(f"{path}: several files describe a data set; give one of them: {names}")
    return _layout(files[0]) if files else None


def _names_splits(path: Path) -> bool:
    """Training runs leave other YAML files, which do not have both classes and splits."""
    keys = _keys(path)
    return "names" in keys or bool(keys & {"nc", "classes"} and "train" in keys)


def _keys(path: Path) -> set[str]:
    with suppress(OSError, ValueError):
        lines = read_lines(path, _SIZE_LIMIT)
        return {found[1] for line in lines if (found := re.match(r"(\w+)\s*[:=]", line))}
    return set()


def _layout(path: Path) -> Layout:
    try:
        settings = _parse(path)
        read = partial(_read, path.parent, _classes(path, settings))
        places, missing = _split_places(path, settings)
    except (OSError, ValueError) as error:
        raise DpmError(describe_fault(path, error)) from error
    readers: dict[str | None, Reader] = {}
    for split, own in places.items():
        inner = [place for each in places.values() for place in each if place not in own]
        readers[split] = partial(read, own, inner)
    if readers:
        return Layout(YOLO, readers, missing)
    # The file names no split that exists, so the folders around it have to tell.
    by_split = defaultdict(list)
    for image in Tree(path).images:
        by_split[split_in(image.relative_to(path.parent).parent.parts)].append(image)
    if not by_split:
        raise DpmError(f"{path}: none of train, val and test leads to a folder of images")
    parts = [(split, partial(read, images, [])) for split, images in by_split.items()]
    still_missing = {} if any(by_split.keys()) else missing
    return Layout(YOLO, Layout.of_parts(YOLO, parts).readers, still_missing)


def _parse(path: Path) -> Settings:
    lines = read_lines(path, _SIZE_LIMIT)
    if path.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in lines if not line.lstrip().startswith(("#", ";")))
        return {key.strip(): value.strip() for key, _, value in pairs}
    try:
        # This loader keeps every value as text, so a class may be called "no" or "007".
        settings = yaml.load("\n".join(lines), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply to be a data.yaml") from error
    if not isinstance(settings, dict):
        raise ValueError("it has no settings, such as train and names")
    return settings


def _paths(settings: Settings, key: str) -> list[str]:
    value = settings.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        if key == "path" or role_of(key):
            raise ValueError(f"{key} must be a path or a list of paths")
        return []
    return [each for each in dict.fromkeys(values) if each not in ("", "~", "null", "None")]


def _split_places(path: Path, settings: Settings) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """The folders or lists of each split, and a message for each split that is missing."""
    roots = [locate(root, [path.parent]) for root in _paths(settings, "path")] + [path.parent]
    wanted = {key: _paths(settings, key) for key in settings if key not in _OTHER_KEYS}
    training = [text for key in wanted if role_of(key) == "train" for text in wanted[key]]
    trained = [_locate_split(text, roots) for text in training]
    around_training = {folder for place in trained for folder in (place, *place.parents)}
    places, missing = {}, {}
    for split, texts in wanted.items():
        found = [_locate_split(text, roots) for text in texts]
        if not role_of(split):
            found = [each for each in found if each.suffix == ".txt" or each.name == split]
        # Dropping the front of an absent folder's path must not lead to the training images.
        if role_of(split) in ("val", "test"):
            found = [
                roots[-1] / text if place in around_training and text not in training else place
                for text, place in zip(texts, found, strict=True)
            ]
        if any(map(os.path.exists, found)):
            places[split] = found
        elif found and role_of(split):  # Exports list all three splits, whichever they hold.
            missing[split] = f"{path}: no split {split!r}: {found[0]} is missing"
    return places, missing


def _locate_split(written: str, roots: list[Path]) -> Path:
    """As `locate`, but an absent test/images is never taken to mean images."""
    written = written.replace("\\", "/").rstrip("/")
    # Roboflow writes ../train/images for a folder that lies beside the file.
    if written.startswith("../") and os.path.exists(inside := roots[-1] / written[3:]):
        return inside
    found, split = locate(written, roots), split_in(written.split("/")[-2:])
    return found if split is None or split in found.parts[-2:] else roots[-1] / written


def classes_file_near(root: Path, folder: Path) -> Path | None:
    """The nearest file that names the classes, from a folder of labels up to the data set's top."""
    # If the user has named the folder of one split, the classes may be just above it.
    top = root.parent if role_of(root.name) else root
    for each in (folder, *(parent for parent in folder.parents if parent.is_relative_to(top))):
        settings = (file for file in listing(each, (".yaml", ".yml")) if "names" in _keys(file))
        if file := _class_list(each) or next(settings, None):
            return file
    return None


def _class_list(folder: Path) -> Path | None:
    files = listing(folder, (".names", ".labels", ".txt"))
    return next((file for file in files if _CLASS_LISTS.fullmatch(file.name)), None)


def read_classes(path: Path | None) -> Classes:
    """Read a settings file or a list with one class on each line."""
    if path is None:
        return Classes()
    if path.suffix.lower() in _SETTINGS_SUFFIXES:
        return _classes(path, _parse(path))
    lines = map(str.strip, read_lines(path, _SIZE_LIMIT))
    return Classes({at: name for at, name in enumerate(lines) if name})


def _classes(path: Path, settings: Settings) -> Classes:
    names = _class_names(path, settings.get("names"))
    if "kpt_shape" not in settings:
        return Classes(names)
    with expecting("kpt_shape: [17, 3], with lists for flip_idx and kpt_names"):
        shape = [int(number(each, "a value of kpt_shape")) for each in settings["kpt_shape"]]
        if len(shape) != 2 or shape[0] < 0 or shape[1] not in (2, 3):
            raise ValueError("kpt_shape must be the number of keypoints, and then 2 or 3")
        order = [int(number(each, "a value of flip_idx")) for each in settings.get("flip_idx", [])]
        listed = settings.get("kpt_names", {})
        by_id = dict.fromkeys(names or [0], listed) if isinstance(listed, list) else listed
        points = {
            number(key, "a key of kpt_names"): tuple(map(str.strip, each))
            for key, each in by_id.items()
        }
    return Classes(names, (shape[0], shape[1]), points, tuple(order))


def _class_names(path: Path, names: Any) -> dict[float, str] | None:
    if names is None:
        return read_classes(_class_list(path.parent)).names
    if isinstance(names, str):
        file = locate(names, [path.parent])
        if os.path.isfile(file) and file.suffix.lower() not in _SETTINGS_SUFFIXES:
            return read_classes(file).names
    by_id = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(by_id, dict) or not all(n and isinstance(n, str) for n in by_id.values()):
        raise ValueError("names must list the classes, as in `names: [cat, dog]`, or be their file")
    return {number(key, "a key of names"): name.strip() for key, name in by_id.items()}


def _images(
    root: Path, places: list[Path], other_splits: list[Path], findings: Findings
) -> list[Path]:
    """The images in folders and in text lists. A folder of another split inside is left out."""
    images = []
    for place in places:
        with findings.reading(place):
            if os.path.isdir(place):
                images += files_under(place, IMAGE_SUFFIXES, exclude=other_splits)
            elif place.suffix.lower() in IMAGE_SUFFIXES:
                images.append(place)
            else:
                lines = filter(None, map(str.strip, read_lines(place)))
                images += [locate(line, [place.parent, root]) for line in lines]
    return list(dict.fromkeys(images))


def _read(
    root: Path, classes: Classes, places: list[Path], other_splits: list[Path], findings: Findings
) -> Iterator[Annotation]:
    homes, pairs, backgrounds = cache(_label_folders), {}, {}
    images = _images(root, places, other_splits, findings)
    for image in images:
        files = [folder / f"{image.stem}.txt" for folder in homes(image.parent)]
        if file := next(filter(os.path.exists, files), None):
            pairs[image] = file
        else:
            backgrounds[image] = Annotation(files[0], image.stem, image, [], relative=True)
    findings.tally("images with no annotation file are backgrounds, as in YOLO", *backgrounds)
    described = set(pairs.values())
    for folder in sorted({file.parent for file in described}):
        with findings.reading(folder / "classes.txt"):
            classes = _extended(classes, folder / "classes.txt")
        if all(map(os.path.isdir, places)):  # A list may name only some of a folder's images.
            orphans = filter(format_of_file, set(listing(folder, {".txt"})) - described)
            findings.tally("label files with no image are left out", *orphans)
    labelled = read_text_labels(((file, image) for image, file in pairs.items()), classes, findings)
    found = backgrounds | {each.image: each for each in labelled}
    return (found[image] for image in images if image in found)


def _extended(classes: Classes, class_list: Path) -> Classes:
    """labelImg adds a new class only to the list beside the labels, and not to the settings."""
    listed = read_classes(class_list).names if os.path.isfile(class_list) else None
    if listed and listed.items() >= (classes.names or {}).items():
        return replace(classes, names=listed)
    return classes


def _label_folders(image_folder: Path) -> list[Path]:
    """Labels are under labels/ in place of the last images/, or else beside the images."""
    for parent in (image_folder, *image_folder.parents):
        if IMAGE_FOLDER.fullmatch(parent.name):
            beside = subfolders(parent.parent).items()
            homes = [folder for name, folder in beside if LABEL_FOLDER.fullmatch(name)]
            homes.sort(key=lambda folder: folder.name.lower() != "labels")
            return [*(home / image_folder.relative_to(parent) for home in homes), image_folder]
    return [image_folder]
