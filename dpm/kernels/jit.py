"""The `kernel` decorator, and the disk cache that spares later runs the compilation.

Numba's own cache misses edits to functions in other files, ignores bounds checking, raises
on damaged files and needs a writable folder. This one keeps each compiled signature in a
file of its own, named after everything that it depends on, so that processes cannot race.
"""

import contextlib
import hashlib
import itertools
import logging
import pickle
import secrets
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import bytecode, caching, compiler, config, serialize
from numba.core.runtime import rtsys

from dpm.errors import DpmError
from dpm.io.files import replacing

# No fastmath: results must not depend on vector width or blocking, and scores use infinities.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# These settings of Numba change the code that it generates, as does the CPU that it compiles for.
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_NRT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def kernel(function: Callable) -> Any:
    """Compile `function` on first use, to run without the GIL, and cache it on disk.

    It may close over integers and other compiled functions, and each such variant is cached.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _DiskCache(function)
    return dispatcher


def subroutine(function: Callable) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def leaf(function: Callable) -> Any:
    """Compile a `subroutine` that allocates no arrays, and so needs no reference counting."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


class _DiskCache(caching.NullCache):
    def __init__(self, function: Callable) -> None:
        self._name, self._identity = function.__name__, _identity(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = pickle.loads(zlib.decompress(self._path(signature, context).read_bytes()))
        except (OSError, zlib.error):
            _say_once(
                logging.INFO,
                "Compiling for this CPU, which takes a few seconds on the first run only.",
            )
            _use_fresh_symbols()
            return None
        # Numba would load its whole compiler here; finished code needs only the runtime.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *compiled)

    def save_overload(self, signature: Any, result: Any) -> None:
        # After an upgrade or an edit, a running process may hold a mixture of old and new code.
        if _source_digest() != _SOURCE_AT_IMPORT:
            return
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
        settings = [getattr(config, name, None) for name in _SETTINGS]
        key = (self._identity, signature, context.codegen().magic_tuple(), settings)
        return _folder() / f"{self._name}-{_digest(repr(key).encode())}"


def _use_fresh_symbols() -> None:
    """Give what is compiled next symbol names that no other process has used or will use.

    Numba makes a symbol from a function's name, its argument types and a counter that starts at 1
    in every process. Two closures from one factory can thus get the same symbol in two processes.
    A third process that loaded both would link one in place of the other, and cache the result.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


def _identity(value: Any) -> Any:
    """Describe a function by its full name and by all that it closes over."""
    function = getattr(value, "py_func", value)
    if not callable(function):
        return value
    closure = [_identity(cell.cell_contents) for cell in function.__closure__ or ()]
    return function.__module__, function.__qualname__, closure


def _source_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return _digest(b"".join(file.read_bytes() for file in files))


@cache
def _folder() -> Path:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    home = Path(__file__).parent / "__pycache__"
    with contextlib.suppress(RuntimeError):  # This is raised for a user who has no home folder.
        home = Path(config.CACHE_DIR or platformdirs.user_cache_dir(), "dpm")
    return home / _digest(repr((_SOURCE_AT_IMPORT, versions)).encode())


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


@cache
def _say_once(level: int, message: str) -> None:
    log = logging.getLogger("dpm")
    # A program that has not set up logging shows only warnings, and the wait needs explaining.
    log.log(level if log.hasHandlers() else logging.WARNING, message)


_SOURCE_AT_IMPORT = _source_digest()
