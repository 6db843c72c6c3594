"""The `kernel` decorator, and the disk cache that spares later runs the compilation.

Numba's own cache misses edits to functions in other files, ignores bounds checking, raises
on damaged files and needs a writable folder. This one keeps each compiled signature in a
file of its own, named after everything that it depends on, so that processes cannot race.
"""

import contextlib
import hashlib
import logging
import pickle
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys

from dpm.errors import DpmError
from dpm.io.files import replacing

# No fastmath: results must not depend on vector width or blocking, and scores use infinities.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable) -> Any:
    """Compile `function` on first use, to run without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _DiskCache(_variant(function))
    return dispatcher


def subroutine(function: Callable) -> Any:
    """Like `kernel`, for a function that only kernels call. It is cached as part of them."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def leaf(function: Callable) -> Any:
    """A `subroutine` that makes no arrays, and so is spared the counting of references."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def _variant(function: Callable) -> str:
    """Kernels from one factory differ in the numbers and the kernels that they close over."""
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [_variant(each.py_func) if hasattr(each, "py_func") else str(each) for each in closure]
    return ".".join([function.__name__, *parts])


class _DiskCache(caching.NullCache):
    def __init__(self, name: str) -> None:
        self.name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = pickle.loads(zlib.decompress(self._path(signature, context).read_bytes()))
        except (OSError, zlib.error):
            _say_once(
                logging.INFO,
                "Compiling for this CPU, which takes a few seconds on the first run only.",
            )
            return None
        # Numba would load its whole compiler here; finished code needs only the runtime.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *compiled)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            with replacing(self._path(signature, result.target_context)) as draft:
                # zlib's checksum is what reveals a damaged file.
                draft.write_bytes(zlib.compress(serialize.dumps(result._reduce())))
        except DpmError:
            _say_once(
                logging.WARNING,
                "To compile only once, set NUMBA_CACHE_DIR to a folder that is writable.",
            )

    def _path(self, signature: Any, context: Any) -> Path:
        target = (signature, context.codegen().magic_tuple(), config.BOUNDSCHECK, config.OPT)
        return _folder() / f"{self.name}-{_digest(repr(target).encode())}"


@cache
def _folder() -> Path:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    versions = f"{sys.version} {numba.__version__}".encode()
    home = Path(__file__).parent / "__pycache__"
    with contextlib.suppress(RuntimeError):  # Raised for a user who has no home folder.
        home = Path(config.CACHE_DIR or platformdirs.user_cache_dir(), "dpm")
    return home / _digest(sources + versions)


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


@cache
def _say_once(level: int, message: str) -> None:
    log = logging.getLogger("dpm")
    # A program that has not set up logging shows only warnings, and the wait needs explaining.
    log.log(level if log.hasHandlers() else logging.WARNING, message)
