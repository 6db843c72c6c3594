"""Listing files, naming them, and writing them so that they are complete or absent."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dpm.errors import DpmError

STANDARD_OUTPUT = "standard output"
_UNSAFE_IN_NAMES = frozenset('<>:"/\\|?*%')


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty draft file, which takes the place of `path` once the block has succeeded.

    The draft has the suffix of `path`, and missing folders are created. A symbolic link is
    followed, and a replaced file keeps its permissions. A device or a pipe is sent the draft's
    bytes. For files that the user names, use `dpm.io.outputs.writing`, which also checks them.
    """
    with explaining_write_errors(path):
        if is_stream(path):
            with TemporaryDirectory() as folder:
                (draft := Path(folder, f"draft{path.suffix}")).touch()
                yield draft
                with draft.open("rb") as source, path.open("ab") as stream:
                    shutil.copyfileobj(source, stream)
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _new_draft(target.parent, path.suffix)
        try:
            if replaces := target.exists():
                _copy_permissions(target, draft)
            yield draft
            if replaces:
                # Some file systems report a full disk only when the data is flushed.
                with draft.open("r+b") as file:
                    os.fsync(file)
            _move(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Raise now, before the long work, the error that writing this file would raise after it."""
    with explaining_write_errors(path):
        if path.is_dir():
            raise DpmError(f"{path}: cannot write: it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        if not is_stream(path):
            folders = Path(os.path.realpath(path)).parents
            _new_draft(next(filter(Path.exists, folders))).unlink()


def is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe or an open descriptor, which can only be appended to."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    if stat.S_ISREG(status.st_mode):
        # These names lead to an ordinary file when the shell has redirected them to one.
        return path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return not stat.S_ISDIR(status.st_mode)


@contextmanager
def explaining_write_errors(name: object) -> Iterator[None]:
    """Turn an `OSError` into one line that names the file and the cause."""
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) and str(name) in (STANDARD_OUTPUT, "/dev/stdout"):
            raise  # A reader such as `head` has seen enough, which is not a fault.
        raise DpmError(f"{name}: cannot write: {error.strerror or error}") from error


def _new_draft(folder: Path, suffix: str = "") -> Path:
    # On Windows, `tempfile` would retry a denied folder two billion times.
    draft = folder / f".dpm-{secrets.token_hex(6)}{suffix}"
    draft.touch(exist_ok=False)
    return draft


def _move(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(draft, target)  # A file that is mounted into a container cannot be renamed.


def _copy_permissions(original: Path, draft: Path) -> None:
    """Copy the mode, the group and the owner, as far as the system and our rights allow."""
    status = original.stat()
    with suppress(OSError, AttributeError):
        shutil.copymode(original, draft)
        os.chown(draft, -1, status.st_gid)
        os.chown(draft, status.st_uid, -1)


def class_files(folder: Path, labels: Sequence[str], suffix: str) -> list[Path]:
    """Name a file in `folder` for each class. Names must differ by more than letter case."""
    if len({label.casefold() for label in labels}) < len(labels):
        raise DpmError(f"{folder}: classes that differ only in case cannot share a folder")
    return [folder / f"{file_stem(label)}{suffix}" for label in labels]


def file_stem(label: str) -> str:
    """Percent-encode what a file name cannot hold, so that different classes stay different."""
    return "".join(
        "".join(f"%{byte:02X}" for byte in letter.encode())
        if letter in _UNSAFE_IN_NAMES or not letter.isprintable() or (letter == "." and at == 0)
        else letter
        for at, letter in enumerate(label)
    )


def listing(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List the folder's files that have these suffixes, by name, without the hidden ones."""
    # Unlike `Path.is_dir`, this test does not raise on a name that is too long.
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []  # noqa: PTH112, PTH208
    return [
        folder / name
        for name in names
        if name[0] != "." and name[name.rfind(".") :].lower() in suffixes
    ]
