"""Scaling pixels of any numeric type to 8 bits.

A type says little about the range that is in use: a 12-bit camera fills a sixteenth of `uint16`,
and floats can hold anything. So unless a file declares its white, the values decide.
"""

import numpy as np
from PIL import Image

from dpm.errors import DpmError

# The factors by which programs widen 8 bits to 16 and to 32.
_WIDENINGS = (0x101, 0x100, 0x1010101, 0x1000000)
# A picture that would get fewer grey levels than this is stretched instead.
_FEWEST_LEVELS = 32
# Resampling and colour conversions leave floats outside their range by up to this share of it.
_FLOAT_SLACK = 0.01
# Rasters mark missing data with these values, or with floats near the limits of their type.
_FILL_VALUES = (-9999, -32767, -32768, -99999, -(2**31))
_HUGE = np.float64(1e30)
# A lone pixel is a defect of the sensor if it would widen the range by more than this factor.
_HOT_PIXEL_FACTOR = 4


def to_8_bits(
    pixels: np.ndarray, white: int | None = None, nodata: float | None = None
) -> np.ndarray:
    """Scale a (height, width) or (height, width, channels) array to uint8, all channels alike.

    `white` is the value of white and `nodata` that of missing pixels, if the file declares them.
    Missing pixels and NaN become black.
    """
    if pixels.dtype.kind not in "buif":
        raise DpmError(f"pixels must be integers, floats or bool, not {pixels.dtype}")
    if pixels.dtype.kind == "b":
        return pixels * np.uint8(255)
    if white is not None:
        is_whole_bits = white > 255 and white.bit_count() == white.bit_length()
        return _top_bits(pixels, white) if is_whole_bits else _stretched(pixels, 0, white)
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "f" and (original := _before_widening(pixels)) is not None:
        return original
    pixels = _filled(pixels, nodata)
    low, high = _value_range(pixels)
    if pixels.dtype.kind == "f":
        return _from_floats(pixels, low, high)
    return _from_integers(pixels, low, high)


def over_white(colours: np.ndarray, alpha: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Lay (height, width, channels) uint8 colours over white. `alpha` may have any depth."""
    opacity = opacity_of(alpha)
    if premultiplied:
        return np.minimum(colours, opacity[..., None]) + (255 - opacity[..., None])
    layer = Image.fromarray(colours[..., 0] if colours.shape[2] == 1 else colours)
    picture = Image.new(layer.mode, layer.size, "white")
    picture.paste(layer, mask=Image.fromarray(opacity))
    return np.atleast_3d(np.asarray(picture))


def opacity_of(alpha: np.ndarray) -> np.ndarray:
    """Scale an alpha channel to uint8. Unlike colours, it is never stretched."""
    if alpha.dtype == np.uint8:
        return alpha
    highest = np.nan_to_num(alpha).max()
    is_fraction = alpha.dtype.kind == "f" and highest <= 1 + _FLOAT_SLACK
    return to_8_bits(alpha, 1 if is_fraction else 2 ** max(8, int(highest).bit_length()) - 1)


def _before_widening(pixels: np.ndarray) -> np.ndarray | None:
    """Recover the 8-bit picture that these integers were made from, if there is one."""
    if pixels.dtype.kind == "i" and pixels.min() < 0:
        # Flipping the sign bit moves the type's lowest value to zero.
        pixels = pixels.astype(f"u{pixels.itemsize}") ^ (1 << (8 * pixels.itemsize - 1))
        if pixels.itemsize == 1:
            return pixels
    highest = int(pixels.max())
    for factor in _WIDENINGS:
        fits = highest % factor == 0 and 0 < highest <= 255 * factor
        if fits and not (pixels % factor).any():
            return (pixels // factor).astype(np.uint8)
    return None


def _filled(pixels: np.ndarray, nodata: float | None) -> np.ndarray:
    """Replace the missing values by the lowest real one, and infinity by the highest."""
    is_float = pixels.dtype.kind == "f"
    lowest, highest = pixels.min(), pixels.max()
    if nodata is None and not float(lowest) < -9998 and highest < _HUGE:
        return pixels
    valid = np.abs(pixels) < _HUGE if is_float else np.ones(pixels.shape, bool)
    if nodata is not None:
        valid &= pixels != nodata
    if not valid.any():
        return np.zeros_like(pixels)
    low, high = pixels[valid].min(), pixels[valid].max()
    if float(low) in _FILL_VALUES and low < high:
        next_lowest = pixels[valid & (pixels > low)].min()
        if next_lowest > low / 2:
            valid &= pixels > low
            low = next_lowest
    return np.where(valid, pixels, np.where(pixels == np.inf, high, low))


def _value_range(pixels: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest value, without hot and dead pixels."""
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.shape[1] > 1:
        # A value counts only if the pixel beside it goes as far.
        left, right = pixels[:, :-1], pixels[:, 1:]
        floor, ceiling = float(np.maximum(left, right).min()), float(np.minimum(left, right).max())
        if (reach := _HOT_PIXEL_FACTOR * (ceiling - floor)) > 0:
            low = floor if ceiling - low > reach else low
            high = ceiling if high - floor > reach else high
    return low, high


def _from_integers(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Take the fewest bits that hold the values to be the significant ones."""
    white = 2 ** max(8, int(high).bit_length()) - 1
    if low < 0 or (white > 255 and _is_faint(low, high, white)):
        return _stretched(pixels, low, high)
    return _top_bits(pixels, white)


def _from_floats(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Recognise 0..1, 0..255 and whole numbers, and stretch anything else."""
    for white in (1, 255):
        if -_FLOAT_SLACK * white <= low and high <= (1 + _FLOAT_SLACK) * white:
            if _is_faint(low, high, white) and not _are_whole(pixels, 255 / white, high - low):
                break
            return _stretched(pixels, 0, white)
    if 255 < high < 2**32 and _are_whole(pixels, 1, high - low):
        return to_8_bits(pixels.astype(np.int64))
    return _stretched(pixels, low, high)


def _is_faint(low: float, high: float, white: float) -> bool:
    return 0 < (high - low) * 255 / white < _FEWEST_LEVELS


def _are_whole(pixels: np.ndarray, scale: float, span: float) -> bool:
    """Tell whether the scaled values are whole numbers, and not all the same one."""
    scaled = np.multiply(pixels, scale, dtype=np.promote_types(pixels.dtype, np.float32))
    return span * scale > 0.5 and bool(np.abs(scaled - scaled.round()).max() < 1e-3)


def _top_bits(pixels: np.ndarray, white: int) -> np.ndarray:
    if pixels.dtype.kind == "f":
        return _stretched(pixels, 0, white)
    return (pixels >> (white.bit_length() - 8)).clip(0, None).clip(None, 255).astype(np.uint8)


def _stretched(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low` to 0 and `high` to 255, and clip what lies beyond."""
    scaled = np.subtract(pixels, low, dtype=np.promote_types(pixels.dtype, np.float32))
    with np.errstate(over="ignore"):
        scaled /= (high - low) or 1
        scaled *= 255
    return np.fmin(np.fmax(scaled.round(out=scaled), 0, out=scaled), 255, out=scaled).astype("u1")
