"""COCO's run-length masks.

The runs go down each column in turn, and alternate between background and object, background
first. The compressed form takes each run from the fourth on as its difference from the last run
but one, and writes each number in signed digits of five bits, the lowest first.
"""

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np

from dpm.structures.masks import Cutout

_FIRST_CHARACTER = ord("0")
_BITS, _VALUE, _SIGN, _MORE = 5, 0x1F, 0x10, 0x20
_MOST_DIGITS = 7  # The runs are numbers of 32 bits.


def encode(cutout: Cutout, width: int, height: int) -> dict[str, Any]:
    """The compressed form of a cutout of an image of this size."""
    rows, columns = cutout.pixels.shape
    padded = np.zeros((columns, rows + 2), bool)
    padded[:, 1:-1] = cutout.pixels.T
    column, row = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), rows + 1)
    changes = (cutout.left + column) * height + cutout.top + row
    # A run that reaches the bottom of the image may go on at the top of the next column.
    seams = np.flatnonzero(changes[1:] == changes[:-1])
    changes = np.delete(changes, [seams, seams + 1])
    runs = np.diff(changes[changes < width * height], prepend=0, append=width * height)
    return {"size": [int(height), int(width)], "counts": _compressed(runs)}


def decode(encoded: dict[str, Any], width: int, height: int) -> Cutout:
    """Either form, as a tight cutout. Raises ValueError unless it fits an image of this size."""
    if (size := _whole_numbers(encoded, "size").tolist()) != [height, width]:
        raise ValueError(
            f'"size" is {reprlib.repr(size)}, not the image\'s height and width, {[height, width]}'
        )
    counts = encoded.get("counts")
    runs = _expanded(counts) if isinstance(counts, str) else _whole_numbers(encoded, "counts")
    if ((runs < 0) | (runs > width * height)).any() or runs.sum() != width * height:
        raise ValueError(f'the "counts" do not add up to {width} × {height} pixels')
    # Only the columns that the object reaches are unpacked.
    left, above = divmod(int(runs[0]), height)
    runs = np.append(runs[: len(runs) // 2 * 2], 0)
    runs[0] = above
    runs[-1] += -runs.sum() % height
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return Cutout.of(pixels.reshape(-1, height).T, left)


def _compressed(runs: np.ndarray) -> str:
    numbers = np.concatenate([runs[:3], runs[3:] - runs[1:-2]])
    magnitudes = np.where(numbers < 0, ~numbers, numbers)
    lengths = np.frexp(magnitudes)[1] // _BITS + 1  # The sign takes a bit too.
    digits = (np.repeat(numbers, lengths) >> _shifts(lengths)) & _VALUE | _MORE
    digits[np.cumsum(lengths) - 1] -= _MORE
    return (digits + _FIRST_CHARACTER).astype(np.uint8).tobytes().decode()


def _expanded(text: str) -> np.ndarray:
    digits = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64)
    digits -= _FIRST_CHARACTER
    lasts = np.flatnonzero(digits < _MORE)
    lengths = np.diff(lasts, prepend=-1)
    is_whole = len(digits) and digits[-1] < _MORE and lengths.max() <= _MOST_DIGITS
    if not is_whole or digits.min() < 0 or digits.max() > _MORE | _VALUE:
        raise ValueError(f'"counts" is {reprlib.repr(text)}, not compressed run lengths')
    digits &= _VALUE
    digits[lasts] -= 2 * (digits[lasts] & _SIGN)
    runs = np.add.reduceat(digits * (1 << _shifts(lengths)), lasts + 1 - lengths)
    for alternate in (runs[1::2], runs[2::2]):
        np.cumsum(alternate, out=alternate)
    return runs


def _shifts(lengths: np.ndarray) -> np.ndarray:
    """Each digit's place in its number, in bits, for numbers of these many digits."""
    return _BITS * (np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths))


def _whole_numbers(encoded: dict[str, Any], key: str) -> np.ndarray:
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.array(encoded.get(key), float)
        if numbers.ndim == 1 and (abs(numbers) < 2**32).all() and not (numbers % 1).any():
            return numbers.astype(np.int64)
    raise ValueError(f'"{key}" is {reprlib.repr(encoded.get(key))}, not a list of pixel counts')
