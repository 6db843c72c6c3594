"""Each detection as a picture of its own, in a folder for each class."""

import re
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from dpm.io.files import class_files, explaining_write_errors, require_writable
from dpm.io.folders import files_under
from dpm.io.outputs import CROP, claim, writing
from dpm.io.results.formats import Result
from dpm.io.sources import Source
from dpm.io.video import VIDEO_SUFFIXES
from dpm.structures.detections import Detection
from dpm.structures.oriented_boxes import centres_sizes_angles

JPEG_QUALITY = 95
_LOSSY_SUFFIXES = VIDEO_SUFFIXES | {".jpg", ".jpeg", ".jpe", ".jfif", ".heic", ".heif", ".hif"}


def picture_suffix(source: Source) -> str:
    """Choose JPEG for what is made from photos and videos, and PNG for all else."""
    return ".jpg" if source.path.suffix.lower() in _LOSSY_SUFFIXES else ".png"


class Crops:
    """Writes `folder/CLASS/NAME_N.jpg` or `.png`. N is 1 for an image's most confident."""

    def __init__(
        self, folder: Path, labels: Sequence[str], sources: Sequence[Source], force: bool = False
    ) -> None:
        self._folders = dict(zip(labels, class_files(folder, labels, ""), strict=True))
        self._force = force
        names = {source.name for source in sources}
        for each in self._folders.values():
            require_writable(each / "crop")
            there = files_under(each, {".jpg", ".png"}) if each.is_dir() else []
            in_the_way = (file for file in there if _origin(file.relative_to(each)) in names)
            claim(in_the_way, CROP, force, (source.path for source in sources))

    def save(self, result: Result, pixels: np.ndarray) -> None:
        """Write the crops of one image, and delete those that an earlier run had beyond them."""
        picture = Image.fromarray(pixels)
        stem, suffix = result.source.name + result.file_tag, picture_suffix(result.source)
        for label, folder in self._folders.items():
            paths = (folder / f"{stem}_{number}{suffix}" for number in count(1))
            for detection, path in zip(result.found[result.found.label == label], paths):  # noqa: B905
                with writing(path, CROP, self._force) as draft:
                    crop(picture, detection).save(draft, quality=JPEG_QUALITY)
            with explaining_write_errors(folder):
                for stale in filter(CROP.may_replace, takewhile(Path.is_file, paths)):
                    stale.unlink()


def crop(picture: Image.Image, detection: Detection) -> Image.Image:
    """Cut out a detection. An oriented box is turned upright, and is black outside the image."""
    if detection.corners is None:
        x1, y1, x2, y2 = map(round, detection.box)
        x1, y1 = min(x1, picture.width - 1), min(y1, picture.height - 1)
        return picture.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
    corners = np.array(detection.corners)
    width, height = (max(round(side), 1) for side in centres_sizes_angles(corners)[1])
    anticlockwise = corners[[0, 3, 2, 1]].ravel().tolist()
    return picture.transform(
        (width, height), Image.Transform.QUAD, anticlockwise, Image.Resampling.BICUBIC
    )


def _origin(crop: Path) -> str | None:
    """Return the name of the input whose crop would have this path in its class's folder."""
    match = re.fullmatch(r"(.*?)(_frame\d{6,})?_[1-9]\d*\.(jpg|png)", crop.as_posix(), re.DOTALL)
    return match[1] if match else None
