"""Working memory that is reused, since fresh pages cost as much as the arithmetic on them."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class Scratch:
    """Named buffers for one thread at a time."""

    def __init__(self) -> None:
        self._buffers: dict[Hashable, np.ndarray] = {}

    def array(self, name: Hashable, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        """An array with arbitrary contents, valid until the next request for that name."""
        try:
            return np.ndarray(shape, dtype, self._buffers[name])
        except (KeyError, TypeError):  # A new name, or one whose buffer is too small.
            self._buffers[name] = aligned_zeros((math.prod(shape) * 5 // 4 + 1,), dtype)
            return np.ndarray(shape, dtype, self._buffers[name])


_idle: list[Scratch] = []


@contextmanager
def borrowed_scratch() -> Iterator[Scratch]:
    """A `Scratch` that no other thread is using. Unlike a thread-local, it outlives its pool."""
    try:
        scratch = _idle.pop()
    except IndexError:
        scratch = Scratch()
    try:
        yield scratch
    finally:
        _idle.append(scratch)
