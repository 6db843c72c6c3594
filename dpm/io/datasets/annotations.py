"""What every reader of a data set yields, and the reading chores that they share."""

# Unlike those of `Path`, the tests in `os.path` do not raise on a name that is too long.
# ruff: noqa: PTH110, PTH112

import math
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm.io.datasets.dataset import Problem
from dpm.io.datasets.stored_masks import MaskReader
from dpm.structures.boxes import around
from dpm.structures.skeleton import Skeleton

MEGABYTE = 2**20
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}

Box = tuple[float, float, float, float]


class LabelledBox(NamedTuple):
    box: Box
    """0-based, half-open x1, y1, x2, y2, not yet clipped."""
    label: str
    difficult: bool = False
    points: np.ndarray | None = None
    """(k, 2) x and y in pixels, in the frame of the box, and NaN where unlabelled."""
    segmented: bool = False


@dataclass
class Annotation:
    """What a file says about one image, before it is compared with that image."""

    source: Path
    name: str
    image: Path
    objects: list[LabelledBox]
    declared_size: tuple[int, int] | None = None
    """Width and height."""
    image_id: int | str | None = None
    relative: bool = False
    """Whether the boxes are in fractions of the image's width and height, and not in pixels."""
    masks: MaskReader | None = None


@dataclass
class Findings:
    """What reading turns up besides the annotations."""

    problems: list[Problem] = field(default_factory=list)
    category_ids: dict[str, int] = field(default_factory=dict)
    skeletons: dict[str, Skeleton] = field(default_factory=dict)

    def add_skeleton(self, label: str, skeleton: Skeleton) -> None:
        if self.skeletons.setdefault(label, skeleton).names != skeleton.names:
            raise ValueError(f"the keypoints of {label!r} differ from those read before")

    def note(self, where: Path | str, text: str) -> None:
        self.problems.append(Problem(f"{where}: {text}"))

    def refuse(self, where: Path | str, error: Exception) -> None:
        self.problems.append(Problem(describe_fault(where, error), broken=True))

    def note_files(self, files: Collection[Path], text: str) -> None:
        """One note for all the files that share a fault, if any do."""
        if files:
            first = min(files)
            self.note(first.parent, f"{text}: {len(files)}, first {first.name}")

    def note_unlabelled(self, images: Collection[Path], treatment: str) -> None:
        self.note_files(images, f"images with no annotation file {treatment}")

    @contextmanager
    def reading(self, where: Path | str) -> Iterator[None]:
        """Record a fault in the block as a broken file, and carry on after the block."""
        try:
            yield
        except (OSError, ValueError) as error:
            self.refuse(where, error)


Reader = Callable[[Findings], Iterable[Annotation]]


@dataclass(frozen=True)
class Layout:
    """A data set that has been recognised but not yet read."""

    name: str
    readers: dict[str | None, Reader]
    """One for each split. The key None holds the reader of everything, if there is one."""

    @classmethod
    def of_files(
        cls,
        name: str,
        files: dict[str, Path],
        read: Callable[[Path, Findings], Iterable[Annotation]],
    ) -> "Layout | None":
        """Several files are a split each, and one alone is a data set without splits."""
        readers: dict[str | None, Reader] = {
            split if len(files) > 1 else None: partial(read, file) for split, file in files.items()
        }
        return cls(name, readers) if readers else None

    @property
    def splits(self) -> list[str]:
        return sorted(split for split in self.readers if split is not None)

    def read(self, split: str | None, findings: Findings) -> Iterator[Annotation]:
        if split is not None or None in self.readers:
            yield from self.readers[split](findings)
            return
        seen: set[Path] = set()  # Splits may share images.
        for reader in self.readers.values():
            annotations = list(reader(findings))
            yield from (each for each in annotations if each.image not in seen)
            seen.update(each.image for each in annotations)


def describe_fault(where: Path | str, error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return f"{where}: the text is not UTF-8; save it as UTF-8"
    return f"{where}: {' '.join(str(getattr(error, 'strerror', None) or error).split())}"


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"larger than the limit of {limit // MEGABYTE} MB for such a file")
        return file.read()


def read_lines(path: Path, limit: int = 64 * MEGABYTE) -> list[str]:
    return read_bytes(path, limit).decode("utf-8-sig").splitlines()


def subfolders(folder: Path) -> dict[str, Path]:
    """By lower-case name."""
    entries = os.scandir(folder) if os.path.isdir(folder) else ()
    return dict(sorted((each.name.lower(), Path(each)) for each in entries if each.is_dir()))


def locate(written: str, folders: list[Path]) -> Path:
    """The file that a path means, though written on Windows or before the data set was moved.

    Where there is none, the result is where it should have been.
    """
    parts = written.replace("\\", "/").rstrip("/").split("/")
    for skipped in range(len(parts)):
        for folder in folders:
            if os.path.exists(found := folder / "/".join(parts[skipped:])):
                return found
    return folders[0] / "/".join(parts)


def number(value: Any, meaning: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    fault = "missing" if value is None else f"{reprlib.repr(value)}, not a number"
    raise ValueError(f"{meaning} is {fault}")


def flag(value: Any, meaning: str) -> bool:
    """A yes or no, which is no when absent."""
    text = str(value or "").strip().lower()
    return _FLAGS[text] if text in _FLAGS else number(value, meaning) != 0


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None unless both are numbers: the image's real size serves as well."""
    try:
        return round(number(width, "width")), round(number(height, "height"))
    except ValueError:
        return None


def box_around(points: np.ndarray) -> Box:
    """Of (k, 2) points, of which some may be NaN."""
    x1, y1, x2, y2 = around(points).tolist()
    return x1, y1, x2, y2


def annotations_of_points(
    source: Path, image: Path, label: str, points: np.ndarray, findings: Findings
) -> Iterator[Annotation]:
    """That of an image whose one object is given by its points, or none if it has no box."""
    x1, y1, x2, y2 = box = box_around(points)
    if x1 < x2 and y1 < y2:
        yield Annotation(source, image.stem, image, [LabelledBox(box, label, points=points)])
    else:  # Without its object, the image would pass for a background.
        findings.note(source, f"{image.name}: too few points are labelled, and it is left out")


def from_corner_and_size(x: float, y: float, width: float, height: float) -> Box:
    if width < 0 or height < 0:
        raise ValueError(f"a box has the negative size {width:g} × {height:g}")
    return x, y, x + width, y + height
