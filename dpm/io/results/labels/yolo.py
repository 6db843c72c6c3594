"""YOLO's text for each picture, with the lists of classes that the different tools look for."""

import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import yaml

from dpm.errors import DpmError
from dpm.io.files import explaining_write_errors, replacing
from dpm.io.outputs import Kind, claim
from dpm.io.results.labels.base import FilePerPicture
from dpm.io.results.labels.folder import Folder
from dpm.runtime.terminal import printable
from dpm.structures.detections import Detections

_CLASSES, _PICTURES, _SETTINGS, _DARKNET = "classes.txt", "dpm-images.txt", "data.yaml", "obj.data"
_USUAL_PLACE = "images/train"
_FIRST_NUMBER = re.compile(r"(\d+ -?\d+\.\d{6})(\d{8})?")


class YoloLabels(FilePerPicture):
    suffix = ".txt"

    def __init__(self, folder: Folder, pictures: Sequence[Path], classes: Sequence[str]) -> None:
        super().__init__(folder, pictures, reserved=(_CLASSES, _PICTURES))
        top, existing = folder.path, folder.existing
        self.place = folder.usual_place() or (top if pictures else top / _USUAL_PLACE)
        self._labelled = {each.image: each.source for each in existing.training}
        files = [*self._labelled.values(), *map(self._label_file, [*pictures, self.place / "_"])]
        self._names = _agreed_names(
            existing.findings.class_names, {top, *(f.parent for f in files)}
        )
        new = [name for name in map(printable, classes) if name not in self._names]
        # A data set of the user's keeps its own description, or its lack of one.
        foreign = [*top.glob("*.y*ml"), *top.glob("*.data")] if existing.format else []
        foreign = [file for file in foreign if not _DESCRIPTION.may_replace(file)]
        self._describes = not foreign and (not existing.format or (top / _SETTINGS).exists())
        if foreign and new:
            raise DpmError(f"{foreign[0]}: has no class {new[0]!r}; add it at the end of the names")
        if self._describes:
            claim([top / _SETTINGS, top / _DARKNET, top / _PICTURES], _DESCRIPTION)
        self._names += new

    def write(self, picture: Path, found: Detections) -> bool:
        file, empty = self._label_file(picture), self._folder.ledger.empty
        self._labelled[picture] = file
        with explaining_write_errors(file):
            old = file.read_bytes().decode(errors="replace") if file.exists() else None
        if not (old is None or (old == _signed(old) if old else file in empty)):
            empty.discard(file)
            return False
        _write(file, _signed("".join(self._rows(found))))
        (empty.discard if len(found) else empty.add)(file)
        return True

    def finish(self) -> None:
        top, names = self._folder.path, _lines(self._names)
        folders = {file.parent for file in self._labelled.values()}
        if self._describes:
            pictures = sorted(set(filter(None, map(self._folder.inside, self._labelled))))
            is_usual = all(each.is_relative_to(top / _USUAL_PLACE) for each in pictures)
            _write(top / _SETTINGS, _settings(_USUAL_PLACE if is_usual else _PICTURES, self._names))
            if not is_usual:
                # A list keeps the folder's unlabelled pictures from passing for backgrounds.
                _write(
                    top / _PICTURES, _lines(f"./{p.relative_to(top).as_posix()}" for p in pictures)
                )
                _write(top / _DARKNET, _darknet(len(self._names)))
        if (top / _CLASSES).exists() or (self._describes and (top / _DARKNET).exists()):
            folders.add(top)
        for folder in folders:
            if _listed_names(folder) != self._names:
                _write(folder / _CLASSES, names)

    def _new_label_folder(self, pictures: Path) -> Path:
        """YOLO's tools look in labels/ for the pictures in images/."""
        parts = list(pictures.parts)
        for at in reversed(range(len(self._folder.path.parts), len(parts))):
            if parts[at] == "images":
                return Path(*parts[:at], "labels", *parts[at + 1 :])
        return pictures

    def _rows(self, found: Detections) -> Iterable[str]:
        points = found.corners
        if points is None:
            starts, ends = found.xyxy[:, :2], found.xyxy[:, 2:]
            points = np.stack([(starts + ends) / 2, ends - starts], axis=1)
        for label, fractions in zip(found.label, points / found.image_size, strict=True):
            numbers = " ".join(f"{value:.6f}" for value in fractions.ravel())
            yield f"{self._names.index(printable(label))} {numbers}\n"


def _signed(text: str) -> str:
    """Give the first coordinate eight more decimals, which are a checksum of the rest.

    The format has no comments, and these digits move a box by under a millionth of the picture.
    """
    if not (first := _FIRST_NUMBER.match(text)):
        return ""
    start, rest = first[1], text[first.end() :]
    return f"{start}{zlib.crc32((start + rest).encode()) % 10**8:08}{rest}"


def _agreed_names(names: list[str], folders: Iterable[Path]) -> list[str]:
    """Keep the numbering in use. labelImg appends new classes to its folder's own list."""
    for folder in folders:
        listed = _listed_names(folder)
        if listed[: len(names)] != names[: len(listed)]:
            raise DpmError(
                f"{folder / _CLASSES}: its classes are not in the data set's order "
                f"({', '.join(names)}), so the labels' numbers are ambiguous"
            )
        names = max(names, listed, key=len)
    return list(names)


def _listed_names(folder: Path) -> list[str]:
    file = folder / _CLASSES
    text = file.read_text("utf-8-sig", "surrogateescape") if file.exists() else ""
    return [line.strip() for line in text.strip().splitlines()]


def _settings(train: str, names: list[str]) -> str:
    settings = {"train": train, "names": dict(enumerate(names))}
    return "# Written by dpm.\n" + yaml.safe_dump(settings, sort_keys=False)


def _darknet(classes: int) -> str:
    return f"classes = {classes}\ntrain = {_PICTURES}\nnames = {_CLASSES}\n"


def _is_description(path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    if path.name == _PICTURES:
        return all(line.startswith("./") for line in text.splitlines())
    if path.name == _DARKNET:
        return re.sub(r"\d+", "0", text) == _darknet(0)
    try:
        settings = yaml.safe_load(text)
        names = list(settings["names"].values())
    except (yaml.YAMLError, TypeError, KeyError, AttributeError):
        return False
    return text in (_settings(_USUAL_PLACE, names), _settings(_PICTURES, names))


_DESCRIPTION = Kind("description of a data set", _is_description)


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode(errors="surrogateescape"))
