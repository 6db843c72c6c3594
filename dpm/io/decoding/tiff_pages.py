"""Finding the pictures in a TIFF file, among its thumbnails, pyramid levels and masks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tifffile import TiffFile

from dpm.errors import DpmError
from dpm.io.decoding.tiff_picture import TiffPicture

# Slide scanners store these beside the specimen.
_SIDE_PICTURES = frozenset({"thumbnail", "label", "macro", "overview", "map", "preview"})
_MOST_BANDS = 16
_SKETCH_SIZE = (8, 8)
# Sketches of one picture at two sizes differ by less than this, in mean grey levels.
_SKETCH_TOLERANCE = 4

# tifffile logs the oddities of metadata that it works around, and raises on real faults.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def opened_tiff(path: Path) -> Iterator[list[TiffPicture]]:
    """Yield the file's full-size pictures in order, which are at least one.

    The channels of a microscope's stack are the bands of one picture. Its times and depths are
    separate pictures.
    """
    # Pages may differ anywhere in the file, and the other files of an OME set are other inputs.
    with TiffFile(path, is_uniform=False, _multifile=False) as file:
        pictures = [each for series in file.series for each in _in_series(file, series)]
        if not pictures:
            raise DpmError("not an image, or a damaged one")
        if file.series[0].kind == "generic":  # These series group the pages by size.
            pictures.sort(key=lambda picture: picture.page.treeindex)
        pictures = _without_small_copies(pictures)
        if _is_cut_short(file):
            pictures.append(TiffPicture(pictures[-1].page, [_missing_plane]))
        yield pictures


def _in_series(file: TiffFile, series: Any) -> Iterator[TiffPicture]:
    first = series.keyframe
    if series.kind == "generic":
        # tifffile takes any page of half the size for a pyramid level, so we check them all.
        for page in (page for level in series.levels for page in level):
            yield TiffPicture(page, [page.asarray])
        return
    if series.kind != "shaped" and series.name.lower() in _SIDE_PICTURES:
        return
    if series.axes == "QYX" and series.shape[2] <= _MOST_BANDS < min(series.shape[:2]):
        # This is how tifffile saves a (height, width, bands) array unless it is told otherwise.
        yield TiffPicture(first, [series.asarray], series.shape)
        return
    count = series.size // (first.size or 1)
    depth = next(n for n in range(series.ndim + 1) if prod(series.shape[:n]) >= count)
    numbers = np.arange(count).reshape(series.shape[:depth])
    if (channels := series.axes.find("C", 0, depth)) >= 0 and first.samplesperpixel == 1:
        numbers = np.moveaxis(numbers, channels, -1).reshape(-1, series.shape[channels])
    else:
        numbers = numbers.reshape(-1, 1)
    for group in numbers.tolist():
        if planes := [plane for number in group if (plane := _plane(file, series, number))]:
            yield TiffPicture(first, planes)


def _plane(file: TiffFile, series: Any, number: int) -> Callable[[], np.ndarray] | None:
    """Return a function that decodes one plane of a series, or None if it is in another file."""
    if not series.is_truncated:
        return None if (page := series[number]) is None else page.asarray
    # ImageJ and MetaMorph describe the first plane only, and store the rest right behind it.
    first = series.keyframe
    offset = series.dataoffset + number * first.nbytes
    return partial(
        file.filehandle.read_array, file.byteorder + first.dtype.char, first.size, offset
    )


def _without_small_copies(pictures: list[TiffPicture]) -> list[TiffPicture]:
    unflagged = [each for each in pictures if not (each.page.is_reduced or each.page.is_mask)]
    kept: list[TiffPicture] = []
    for picture in unflagged or [max(pictures, key=lambda each: prod(each.size))]:
        if kept and _is_small_copy(kept[-1], picture):
            kept[-1] = picture
        elif not (kept and _is_small_copy(picture, kept[-1])):
            kept.append(picture)
    return kept


def _is_small_copy(small: TiffPicture, large: TiffPicture) -> bool:
    """Recognise a thumbnail or a pyramid level that its writer has not flagged as one."""
    (width, height), (full_width, full_height) = small.size, large.size
    shrinkage = width / max(full_width, 1)
    if shrinkage > 0.6 or abs(full_height * shrinkage - height) > 1 + height / width:
        return False
    if small.page.is_tiled and large.page.is_tiled:
        return True
    with suppress(Exception):  # A page that cannot be decoded is reported when it is read.
        return np.abs(_sketch(small) - _sketch(large)).mean() < _SKETCH_TOLERANCE
    return False


def _sketch(picture: TiffPicture) -> np.ndarray:
    image = Image.fromarray(picture.read()).convert("L")
    return np.asarray(image.resize(_SKETCH_SIZE, Image.Resampling.BOX), float)


def _is_cut_short(file: TiffFile) -> bool:
    """Tell whether the last page points to another beyond the end of the file."""
    handle = file.filehandle
    if (position := file.pages.next_page_offset) is None:
        return False
    handle.seek(position)
    order = "little" if file.byteorder == "<" else "big"
    return int.from_bytes(handle.read(file.tiff.offsetsize), order) >= handle.size  # type: ignore[arg-type]


def _missing_plane() -> np.ndarray:
    raise ValueError("the file is truncated")
