"""Listing files, naming them, and writing them without losing anything."""

import os
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from dpm.errors import DpmError

_UNSAFE_IN_NAMES = frozenset('<>:"/\\|?*%')


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is complete."""
    draft = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DpmError(f"{path}: cannot write: {error.strerror or error}") from error


def require_writable(path: Path) -> None:
    """Raise now, before the long work, what writing this file would raise after it."""
    try:
        if path.is_dir():
            raise DpmError(f"{path}: cannot write: it is a folder")
        TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
    except OSError as error:
        raise DpmError(f"{path}: cannot write: {error.strerror}") from error


def class_files(folder: Path, labels: Sequence[str], suffix: str) -> list[Path]:
    """A file in `folder` for each class. Many file systems ignore case, so names must not clash."""
    if len({label.casefold() for label in labels}) < len(labels):
        raise DpmError(f"{folder}: classes that differ only in case cannot share a folder")
    return [folder / f"{file_stem(label)}{suffix}" for label in labels]


def file_stem(label: str) -> str:
    """A class name as one harmless file name. Different names stay different."""
    return "".join(
        "".join(f"%{byte:02X}" for byte in letter.encode())
        if letter in _UNSAFE_IN_NAMES or not letter.isprintable() or (letter == "." and at == 0)
        else letter
        for at, letter in enumerate(label)
    )


def listing(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The folder's files of these kinds, in order of name, without the hidden ones."""
    # Unlike `Path.is_dir`, this test does not raise on a name that is too long.
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []  # noqa: PTH112, PTH208
    return [
        folder / name
        for name in names
        if name[0] != "." and name[name.rfind(".") :].lower() in suffixes
    ]
