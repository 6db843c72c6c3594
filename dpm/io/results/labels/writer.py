"""Writing a data set as results arrive, without replacing labels that a person made."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from dpm.errors import DpmError
from dpm.io.files import require_writable
from dpm.io.results.formats import Result
from dpm.io.results.labels.base import LabelFormat
from dpm.io.results.labels.coco import CocoLabels
from dpm.io.results.labels.folder import Existing, Folder
from dpm.io.results.labels.ledger import real
from dpm.io.results.labels.voc import VocLabels
from dpm.io.results.labels.yolo import YoloLabels
from dpm.io.sources import Source
from dpm.structures.skeleton import Skeleton

_FORMATS = ("voc", "yolo", "coco")

log = logging.getLogger("dpm")


class LabelWriter:
    """Whatever ends the `with` block, the pictures so far make a complete data set.

    Without a `labels_format`, the folder keeps the one that it has. `force` allows a second format
    in one folder, and never replaces corrected labels.
    """

    def __init__(
        self,
        path: Path,
        labels_format: str | None,
        sources: Sequence[Source],
        classes: Sequence[str],
        skeleton: Skeleton | None = None,
        force: bool = False,
    ) -> None:
        require_writable(path / "labels.xml")
        self._keypoints = skeleton is not None
        existing = Existing(path, self._keypoints)
        usual = existing.format if existing.format in _FORMATS else "voc"
        name = labels_format or ("coco" if skeleton else usual)
        if skeleton and name != "coco":
            raise DpmError(f"{path}: keypoints are written with --labels-format coco only")
        if existing.format not in ("", name):
            if not force:
                raise DpmError(
                    f"{path}: holds {existing.format} labels, and training would read either those "
                    f"or the new {name} ones; write to another folder"
                )
            existing.labels, existing.training = {}, []
        self._folder = folder = Folder(path, existing)
        in_place = list(filter(None, map(folder.in_place, sources)))
        self._format: LabelFormat
        if name == "coco":
            self._format = CocoLabels(folder, classes, skeleton)
        elif name == "yolo":
            self._format = YoloLabels(folder, in_place, classes)
        else:
            self._format = VocLabels(folder, in_place)
        self._written: list[Path] = []
        self._kept: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def write(self, result: Result) -> None:
        folder = self._folder
        picture = folder.in_place(result.source) or folder.copy(result, self._format.place)
        (self._written if self._format.write(picture, result.found) else self._kept).append(picture)

    def __exit__(self, *_: object) -> None:
        if not self._written and not self._kept:
            return
        self._format.finish()
        self._folder.ledger.save()
        log.info("Labelled %s in %s.", _counted(self._written), self._folder.path)
        if self._kept:
            log.info("Kept the corrected labels of %s.", _counted(self._kept, example=True))
        if self._folder.existing.labels:
            self._warn_of_split_lists()

    def _warn_of_split_lists(self) -> None:
        """The user's own lists of training images are not ours to extend."""
        path, before = self._folder.path, self._folder.existing.labels.keys()
        used = before | {real(each.image) for each in Existing(path, self._keypoints).training}
        if unused := [each for each in self._written if real(each) not in used]:
            log.warning(
                "%s: its training split leaves out %s.", path, _counted(unused, example=True)
            )


def _counted(pictures: list[Path], example: bool = False) -> str:
    number = "1 image" if len(pictures) == 1 else f"{len(pictures)} images"
    return f"{number} ({pictures[0]}{', ...' * (len(pictures) > 1)})" if example else number
