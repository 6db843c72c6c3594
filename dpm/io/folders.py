"""The one walk through nested folders, for inputs and for data sets."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from dpm.errors import DpmError

# Not hidden by a dot, but made by macOS archives, Synology drives and Windows, and full of copies.
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def walk(
    root: Path,
    exclude: Iterable[Path] = (),
    on_error: Callable[[DpmError], object] | None = None,
) -> dict[Path, list[str]]:
    """List `root` and every folder below it, each with the sorted names of its files.

    A folder comes before its subfolders, and those come in order of name. Hidden files and
    folders are left out, as are the subfolders in `exclude`. Links are followed, except those
    that lead back up. A folder that has several paths is listed once, without a link if possible.
    The error of a folder that cannot be read goes to `on_error`, or is raised if that is None.
    """
    top = Path(os.path.realpath(root))
    seen = {Path(os.path.realpath(folder)) for folder in exclude} - {top}
    listed = {}
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        real = Path(os.path.realpath(folder))
        if real in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as scan:
                entries = sorted((e for e in scan if not _is_hidden(e.name)), key=lambda e: e.name)
        except OSError as error:
            problem = DpmError(f"{folder}: cannot read: {error.strerror}")
            if on_error is None:
                raise problem from error
            on_error(problem)
            continue
        listed[folder] = names = list[str]()
        for entry in entries:
            if not entry.is_symlink() and entry.is_dir():
                waiting.appendleft(folder / entry.name)
            elif entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112
                target = os.path.realpath(entry)
                if not (real.is_relative_to(target) or top.is_relative_to(target)):
                    waiting.append(folder / entry.name)  # Links wait for the real folders.
            else:
                names.append(entry.name)
    return dict(sorted(listed.items(), key=lambda item: item[0].parts))


def files_under(
    root: Path,
    suffixes: Collection[str],
    exclude: Iterable[Path] = (),
    on_error: Callable[[DpmError], object] | None = None,
) -> list[Path]:
    """List the files that `walk` finds with one of these lower-case suffixes, in its order."""
    return [
        folder / name
        for folder, names in walk(root, exclude, on_error).items()
        for name in names
        if name[name.rfind(".") :].lower() in suffixes
    ]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
