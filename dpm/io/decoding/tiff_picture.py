"""Turning one picture of a TIFF file into 8-bit grey or RGB, as its tags say."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from dpm.errors import DpmError
from dpm.io.decoding.bit_depth import opacity_of, over_white, to_8_bits
from dpm.io.decoding.limits import MAX_PIXELS, check_size
from dpm.io.orientation import TURNS, Turn

_COLOUR_SAMPLES = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.CFA: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
# A real alpha channel is fully opaque or fully transparent in at least this share of its pixels.
_LEAST_SOLID_SHARE = 0.05
_MAX_SAMPLES = 4 * MAX_PIXELS

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class TiffPicture:
    """A picture in an open file. Nothing is decoded before `read`."""

    page: Any
    """The `tifffile.TiffPage` whose tags describe it."""
    planes: list[Callable[[], np.ndarray]]
    """The functions that decode its planes: one, or one for each channel of a stack."""
    shape: tuple[int, int, int] | None = None
    """The height, width and bands of a plane, where they are not those of the page."""

    @property
    def turn(self) -> Turn | None:
        return TURNS.get(self.page.tags.valueof("Orientation"))

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as stored."""
        height, width = self.shape[:2] if self.shape else self.page.shaped[2:4]
        return width, height

    def read(self) -> np.ndarray:
        """Decode it to upright uint8 pixels, (height, width) or (height, width, 3)."""
        check_size(*self.size)
        if self.page.imagedepth > 1:
            raise DpmError("a volume within one page cannot be read; save a page for each slice")
        if self.page.size > _MAX_SAMPLES:
            raise DpmError(f"its {self.page.samplesperpixel} bands are too many at this size")
        if _needs_pillow(self.page):
            with Image.open(self.page.parent.filehandle.path) as image:
                image.seek(self.page.index)
                return np.asarray(image.convert("RGB"))
        pixels = self._colours()
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        return self.turn.pixels(pixels) if self.turn else pixels

    def _samples(self) -> np.ndarray:
        """Decode the first three planes to (height, width, samples)."""
        if self.shape:
            return self.planes[0]()
        separate, _, height, width, _ = self.page.shaped
        planes = [plane().reshape(separate, height, width, -1) for plane in self.planes[:3]]
        samples = planes[0] if len(planes) == 1 else np.concatenate(planes)
        return np.moveaxis(samples, 0, 2).reshape(height, width, -1)

    def _colours(self) -> np.ndarray:
        page, samples = self.page, self._samples()
        total = max(samples.shape[2], len(self.planes))
        alpha = _alpha_index(page, samples)
        bands = [band for band in range(samples.shape[2]) if band != alpha]
        if page.photometric == PHOTOMETRIC.PALETTE and len(self.planes) == 1:
            # Against the standard, some writers fill the palette with 8-bit values.
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            colours = palette.astype(np.uint8).take(samples[..., 0], axis=0)
        elif page.photometric == PHOTOMETRIC.SEPARATED:
            inks = _scaled(page, samples[..., :4])
            colours = np.asarray(Image.frombytes("CMYK", self.size, inks.tobytes()).convert("RGB"))
        else:
            # Two bands become magenta and green, as is usual in microscopy.
            chosen = _named_bands(page) or (bands * 2)[: 1 if len(bands) == 1 else 3]
            is_colour = _COLOUR_SAMPLES[page.photometric] == len(bands) == 3
            if len(bands) > 1 and not is_colour:
                red, green, blue = (band + 1 for band in chosen)
                warn_once(
                    f"{page.parent.filehandle.path}: of its {total} bands, "
                    f"{red}, {green} and {blue} are used as red, green and blue"
                )
            colours = _scaled(page, samples if chosen == [*range(total)] else samples[..., chosen])
            if page.photometric == PHOTOMETRIC.MINISWHITE:
                colours = 255 - colours
        if alpha is None:
            return colours
        return over_white(colours, samples[..., alpha], EXTRASAMPLE.ASSOCALPHA in page.extrasamples)


def _needs_pillow(page: Any) -> bool:
    """tifffile converts no colour space but JPEG's, and its codecs vary with the version."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression != COMPRESSION.JPEG or page.shaped[0] > 1
    return page.photometric not in _COLOUR_SAMPLES or page.compression not in TIFF.DECOMPRESSORS


def _scaled(page: Any, samples: np.ndarray) -> np.ndarray:
    bits = page.bitspersample
    is_packed = samples.dtype.kind == "u" and isinstance(bits, int) and bits < 8 * samples.itemsize
    nodata = page.nodata if "GDAL_NODATA" in page.tags else None
    return to_8_bits(samples, 2**bits - 1 if is_packed else None, nodata)


def _alpha_index(page: Any, samples: np.ndarray) -> int | None:
    """Find the alpha channel. GDAL and tifffile also give that name to any fourth band."""
    first = page.samplesperpixel - len(page.extrasamples)
    for index, meaning in enumerate(page.extrasamples, first):
        if meaning in _ALPHAS:
            opacity = opacity_of(samples[..., index])
            solid = (opacity == 0) | (opacity == 255)
            if meaning == EXTRASAMPLE.ASSOCALPHA or solid.mean() >= _LEAST_SOLID_SHARE:
                return index
    return None


def _named_bands(page: Any) -> list[int] | None:
    """Return the bands that GDAL's metadata calls red, green and blue, if it has all three."""
    items = re.findall(r'sample="(\d+)"[^>]*>(\w+)<', page.tags.valueof("GDAL_METADATA", ""))
    bands = {name.lower(): int(band) for band, name in items if int(band) < page.samplesperpixel}
    names = "red", "green", "blue"
    return [bands[name] for name in names] if bands.keys() >= {*names} else None


@lru_cache(maxsize=4096)
def warn_once(message: str) -> None:
    """Log a warning about a file once, however many pages it has and however often it is read."""
    log.warning("%s", message)
