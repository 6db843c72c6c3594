"""Which image of a data set a results file means, however it spells the name."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import PureWindowsPath
from unicodedata import normalize

from dpm.io.datasets.dataset import Dataset
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES

ELSEWHERE = -1
"""The index of an image that lies beside the split's images, but is not one of them."""
_UNDECODED = re.compile("[\udc80-\udcff]+")


def as_number(identifier: object) -> str | None:
    """Spell 7, 7.0 and "007" alike, or return None for anything but a whole number."""
    digits = str(identifier).removesuffix(".0")
    return str(int(digits)) if digits.isdecimal() else None


class ImageFinder:
    """Finds an image by its name, its COCO id, its number, or the end of its path."""

    def __init__(self, dataset: Dataset, coco_ids: bool = False) -> None:
        """With `coco_ids`, an image's id in a COCO data set goes before any image's name."""
        self._dataset = dataset
        self._by_name: dict[object, int] = {sample.name: at for at, sample in enumerate(dataset)}
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for at, sample in enumerate(dataset):
            identifier = sample.name
            if coco_ids and sample.image_id is not None:
                identifier = str(sample.image_id)
                self._by_name[identifier] = at
            self._by_id[_key(identifier)].append(at)
            self._by_stem[_plain(sample.image.stem)].append(at)

    def find(self, name: object) -> int:
        """Return the sample's index or `ELSEWHERE`. An unknown or ambiguous name is an error."""
        if name in self._by_name:
            return self._by_name[name]
        written = PureWindowsPath(_plain(str(name)))  # This class reads both kinds of slash.
        if written.suffix.lower() in IMAGE_SUFFIXES:
            written = written.with_suffix("")
        candidates = self._by_id.get(_key(name))
        if not candidates and isinstance(name, str):
            candidates = self._closest(written)
        if not candidates:
            if _key(written.name) in self._neighbours:
                return ELSEWHERE
            raise ValueError(f"{self._dataset.path} has no image {name!r:.200}")
        if len(candidates) > 1:
            raise ValueError(f"{name!r} could be any of {len(candidates)} images; give its path")
        return candidates[0]

    def _closest(self, written: PureWindowsPath) -> list[int]:
        """Of the images with this stem, those whose folders agree furthest with its own."""

        def agreement(at: int) -> int:
            folders = [*map(_plain, self._dataset.samples[at].image.absolute().parent.parts)]
            return sum(takewhile(bool, map(eq, folders[::-1], written.parent.parts[::-1])))

        candidates = self._by_stem.get(written.name, [])
        most = max(map(agreement, candidates), default=0)
        return [at for at in candidates if agreement(at) == most]

    @cached_property
    def _neighbours(self) -> set[str]:
        """The names of the other images in the folders of the data set's images."""
        folders = {sample.image.parent for sample in self._dataset}
        stems = {
            _plain(file.stem) for folder in folders for file in listing(folder, IMAGE_SUFFIXES)
        }
        return set(map(_key, stems - self._by_stem.keys()))


def _plain(name: str) -> str:
    """Give accents one spelling, though Windows wrote them in its code page or macOS split them."""
    if name.isascii():
        return name
    return normalize("NFC", _UNDECODED.sub(lambda run: _from_code_page(run[0]), name))


def _from_code_page(undecoded: str) -> str:
    return undecoded.encode(errors="surrogateescape").decode("cp1252", "replace")


def _key(identifier: object) -> str:
    return as_number(identifier) or str(identifier)
