"""The images and videos that a user's paths stand for, each with a name of its own."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from dpm.errors import DpmError
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES
from dpm.io.video import VIDEO_SUFFIXES

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True)
class Source:
    """One input file."""

    path: Path
    name: str
    """Its stem, with as much of its path as tells it from the other inputs: "x" or "day2/x"."""

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    def drawing(self, folder: Path) -> Path:
        """Where its drawing goes."""
        suffix = self.path.suffix
        if suffix.lower() not in (".jpg", ".jpeg", ".png"):
            suffix = ".mp4" if self.is_video else ".jpg"
        return folder / (self.name + suffix)


def find_sources(paths: Iterable[Path]) -> tuple[list[Source], list[DpmError]]:
    """Each file once, in the order given, and the folders that gave none."""
    files: dict[str, Path] = {}
    problems = []
    for path in paths:
        try:
            for file in _files_at(path):
                files.setdefault(_normalised(file), file)
        except DpmError as error:
            problems.append(error)
    names = _distinct_names([Path(file) for file in files])
    return list(map(Source, files.values(), names)), problems


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if an output is an input, under whatever name."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    if not existing:
        return
    for path in inputs:
        if (identity := _identity(path)) in existing:
            raise DpmError(f"{existing[identity]}: this is an input; write somewhere else")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _normalised(path: Path) -> str:
    """Absolute and without "..", yet with the file's own name even if that is a link."""
    return str(Path(os.path.realpath(path.parent), path.name))


def _files_at(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        files = listing(path, MEDIA_SUFFIXES)
    except OSError as error:
        raise DpmError(f"{path}: cannot read: {error.strerror}") from error
    if not files:
        raise DpmError(f"{path}: no images or videos in this folder (subfolders are not searched)")
    return files


def _distinct_names(files: Sequence[Path]) -> Iterator[str]:
    """Names that differ by more than case, since many file systems ignore it."""
    folders_by_stem = defaultdict(list)
    for file in files:
        folders_by_stem[file.stem.casefold()].append(file.parent.parts)
    shared = {stem: _shared_depth(group) for stem, group in folders_by_stem.items()}
    # The first part is the root or the drive, which has no place in a name.
    names = [
        "/".join([*file.parent.parts[max(1, shared[file.stem.casefold()]) :], file.stem])
        for file in files
    ]
    uses = Counter(name.casefold() for name in names)
    for file, name in zip(files, names, strict=True):
        if uses[name.casefold()] > 1:
            name = with_type = f"{name}-{file.suffix[1:]}"
            numbers = count(2)
            while name.casefold() in uses:
                name = f"{with_type}-{next(numbers)}"
            uses[name.casefold()] = 1
        yield name


def _shared_depth(folders: list[tuple[str, ...]]) -> int:
    """`os.path.commonpath` would refuse folders on different drives."""
    levels = zip(*folders, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
