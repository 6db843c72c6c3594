"""Working memory that is reused, since fresh pages cost as much as the arithmetic on them."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

_CACHE_LINE = 64
# Images of one size ask for the same few hundred arrays.
_MOST_VIEWS = 4000


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def aligned(values: np.ndarray) -> np.ndarray:
    """Return a float32 copy that starts on a cache line."""
    copy = aligned_zeros(values.shape)
    copy[...] = values
    return copy


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class Scratch:
    """A set of named, reusable buffers, which one thread at a time may use."""

    def __init__(self) -> None:
        self._buffers: dict[Hashable, np.ndarray] = {}
        self._views: dict[Hashable, np.ndarray] = {}

    def array(self, name: Hashable, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        """Return an array with arbitrary contents, valid until the next request for that name."""
        if (view := self._views.get((name, shape))) is not None:
            return view
        if (size := math.prod(shape)) >= len(self._buffers.get(name, ())):
            self._buffers[name] = aligned_zeros((size * 5 // 4 + 1,), dtype)
            self._views.clear()
        elif len(self._views) > _MOST_VIEWS:
            self._views.clear()
        view = self._views[name, shape] = np.ndarray(shape, dtype, self._buffers[name])
        return view


_idle: list[Scratch] = []


@contextmanager
def borrowed_scratch() -> Iterator[Scratch]:
    """Lend a `Scratch` that no other thread is using.

    Unlike a thread-local one, it is still there for the next thread pool.
    """
    try:
        scratch = _idle.pop()
    except IndexError:
        scratch = Scratch()
    try:
        yield scratch
    finally:
        _idle.append(scratch)
