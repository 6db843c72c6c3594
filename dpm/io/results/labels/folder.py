"""The folder that `--labels` writes in: the labels that it has already, and its pictures."""

import io
import os
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from PIL import Image

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Annotation, Findings
from dpm.io.datasets.layouts import LabelledFolder
from dpm.io.files import explaining_write_errors, listing, replacing
from dpm.io.images import IMAGE_SUFFIXES, opened_image, read_image
from dpm.io.orientation import pending_turn
from dpm.io.results.crops import JPEG_QUALITY, picture_suffix
from dpm.io.results.formats import Result
from dpm.io.results.labels.ledger import Ledger, real
from dpm.io.sources import Source

_PLAIN_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")


class Existing:
    """The data set that a folder holds, if any, as `dpm train` would read it."""

    def __init__(self, folder: Path, keypoints: bool) -> None:
        self.findings = Findings()
        self.format = ""
        """The first word of the layout's name in lower case, such as "voc"."""
        self.labels: dict[Path, list[Annotation]] = {}
        """The annotations of each image, by its `real` path."""
        self.training: list[Annotation] = []
        """The annotations in the training splits, or all if no split is named so."""
        splits: dict[str, list[Annotation]] = {}
        with suppress(DpmError):
            layout = LabelledFolder(folder, keypoints).layout
            for name, read in layout.readers.items():
                with self.findings.reading(folder):
                    splits[name or ""] = [e for e in read(self.findings) if e.source.exists()]
            self.format = layout.name.split()[0].lower() if any(splits.values()) else ""
        for each in chain(*splits.values()):
            self.labels.setdefault(real(each.image), []).append(each)
        training = [name for name in splits if "train" in name.lower()] or splits
        self.training = [each for name in training for each in splits[name]]


class Folder:
    """Gives each input a picture in the data set: the input itself, or else a copy."""

    def __init__(self, path: Path, existing: Existing) -> None:
        self.path, self.existing, self.ledger = path, existing, Ledger(path)
        self._taken: set[str] = set()
        self._by_origin = defaultdict(list)
        for copy, origin in self.ledger.origins.items():
            self._by_origin[origin, copy.stem.partition("_frame")[2]].append(copy)

    def inside(self, file: Path) -> Path | None:
        """Spell the file as a path below this folder, or return None if it is elsewhere."""
        for spell in (os.path.abspath, os.path.realpath):
            if (parent := Path(spell(file.parent))).is_relative_to(top := spell(self.path)):
                return self.path / parent.relative_to(top) / file.name
        return None

    def in_place(self, source: Source) -> Path | None:
        """Return the input's own path if it is a picture of this data set."""
        if source.is_video:
            return None
        is_labelled = real(source.path) in self.existing.labels
        return self.inside(source.path) or (source.path if is_labelled else None)

    def usual_place(self) -> Path | None:
        """Return the subfolder that holds most of the training pictures, if there are any."""
        pictures = filter(None, (self.inside(each.image) for each in self.existing.training))
        folders = Counter(each.parent for each in pictures if each.exists())
        return max(folders, key=folders.__getitem__, default=None)

    def copy(self, result: Result, place: Path) -> Path:
        """Put the result's picture in `place`, unless it is there already, and return its path.

        No file is replaced: if another picture has the name, a number is added.
        """
        if not self._taken:
            self._taken = {file.stem.casefold() for file in listing(place, IMAGE_SUFFIXES)}
            self._taken.add("classes")  # YOLO keeps its class names under this name.
        origin = real(result.source.path)
        with explaining_write_errors(place):
            content, suffix = _portable(result)
            # The tools find labels by the picture's bare name, so the copies share one folder.
            stem = result.source.name.replace("/", "__") + result.file_tag
            numbered = (place / f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in count(1))
            earlier = self._by_origin[origin, stem.partition("_frame")[2]]
            for path in chain(earlier, numbered):
                if path.is_file() and path.read_bytes() == content:
                    break
                if not path.exists() and path.stem.casefold() not in self._taken:
                    with replacing(path) as draft:
                        draft.write_bytes(content)
                    self._taken.add(path.stem.casefold())
                    break
        self.ledger.origins[path] = origin
        return path


def _portable(result: Result) -> tuple[bytes, str]:
    """Return the content and suffix of a file that every tool shows as dpm saw the picture."""
    path, pixels = result.source.path, result.found.image
    if not result.frame_tag and path.suffix.lower() in _PLAIN_SUFFIXES:
        with opened_image(path) as image:
            if image.mode in ("RGB", "L") and not pending_turn(image):
                return path.read_bytes(), path.suffix
    suffix = picture_suffix(result.source)
    picture = Image.fromarray(read_image(path) if pixels is None else pixels)
    picture.save(file := io.BytesIO(), "JPEG" if suffix == ".jpg" else "PNG", quality=JPEG_QUALITY)
    return file.getvalue(), suffix
