"""The images and videos that a user's paths stand for, each with a name of its own."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.io.addresses import Address, address_of
from dpm.io.folders import files_under
from dpm.io.images import IMAGE_SUFFIXES
from dpm.io.video import VIDEO_SUFFIXES, has_frames, reading_video

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_LONGEST_STREAM_NAME = 100


@dataclass(frozen=True)
class Source:
    """One input: a file, a stream or a camera."""

    path: Path
    name: str
    """Its path below the input folder, without the extension: "x" or "day2/x".

    If two inputs have the same name, their folder or extension is added.
    """

    address: Address | None = None
    """What to open for a stream or a camera. Its `path` is then a mere name, without secrets."""
    sequence: "Source | None" = None
    """For a numbered frame, the video that it makes with the others in its folder."""

    def __str__(self) -> str:
        return str(self.address or self.path)

    @cached_property
    def is_video(self) -> bool:
        """Whether it is read frame by frame, as a video or a TIFF of several pages is."""
        return self.address is not None or has_frames(self.path)

    def drawing(self, folder: Path) -> Path:
        """Return the file in `folder` that gets its drawing."""
        suffix = self.path.suffix
        if self.address or self.sequence or suffix.lower() in VIDEO_SUFFIXES:
            suffix = ".mp4"
        elif suffix.lower() not in (".jpg", ".jpeg", ".png") and not self.is_video:
            suffix = ".jpg"
        return folder / ((self.sequence or self).name + suffix)


def find_sources(
    paths: Iterable[Path | Address], exclude: Iterable[Path] = ()
) -> tuple[list[Source], list[DpmError]]:
    """List each file once, in the order given, and the errors of empty or unreadable folders.

    Folders are searched with all their subfolders. `exclude` holds the subfolders and the files
    that this search leaves out, the files spelt as `Source.path`.
    """
    exclude = set(exclude)
    files: dict[str | Address, tuple[Path, Path]] = {}
    problems: list[DpmError] = []
    for path in paths:
        if isinstance(path, Address):
            name = re.sub(r"[^\w.]+", "-", path.shown.split("://")[-1]).strip("-.") or "stream"
            files[path] = Path(f"{name[:_LONGEST_STREAM_NAME]}.mp4"), Path()
            continue
        if not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises on too long a name.)
            files.setdefault(_normalised(path), (path, path.parent))
            continue
        earlier_problems = len(problems)
        found = files_under(path, MEDIA_SUFFIXES, exclude, problems.append)
        found = [file for file in found if file not in exclude]
        if not found and len(problems) == earlier_problems:
            problems.append(DpmError(f"{path}: no images or videos in this folder"))
        for file in found:
            files.setdefault(_normalised(file), (file, path))
    names = _distinct_names(list(files.values()))
    sources = [
        Source(file, name, key if isinstance(key, Address) else None)
        for (key, (file, _)), name in zip(files.items(), names, strict=True)
    ]
    return sources, problems


def each_image(images: Any) -> Iterable[Any]:
    """Return the images that `images` stands for, as paths, arrays or Pillow images.

    A folder gives the images in it and below it, a video its frames, and a TIFF its pages. One
    image gives itself. Any other iterable gives its items, one for one.
    """
    return _expanded(images, order=None)


def each_frame(frames: Any) -> Iterable[Any]:
    """Like `each_image`, but a folder's images come in numerical order: 2.png before 10.png."""
    return _expanded(frames, order=numerical_order)


def _expanded(images: Any, order: Callable[[Path], list] | None) -> Iterable[Any]:
    if address_of(images):
        return [images]  # Reading it gives an error without the password.
    if isinstance(images, str | os.PathLike):
        path = Path(images)
        files = files_under(path, IMAGE_SUFFIXES) if os.path.isdir(path) else [path]  # noqa: PTH112
        if not files:
            raise DpmError(f"{path}: no images in this folder")
        return _frames_of(sorted(files, key=order) if order else files)
    is_one_array = isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)
    )
    if is_one_array or isinstance(images, Image.Image):
        return [images]
    if not isinstance(images, Iterable):
        raise DpmError(f"images are a path or a list of images, not {type(images).__name__}")
    # As a Path, a relative name still means our own folder on a cluster's workers.
    return (
        Path(each) if isinstance(each, str) and not address_of(each) else each for each in images
    )


def _frames_of(files: list[Path]) -> Iterator[Path | np.ndarray]:
    """Yield the path of each still image, and the pixels of each frame or page."""
    for file in files:
        if not has_frames(file):
            yield file
            continue
        with reading_video(file) as video:
            yield from (frame.pixels for frame in video.frames())
            if video.fault:
                raise video.fault


def numerical_order(file: Path) -> list:
    """Give the key that sorts 2.png before 10.png."""
    pieces = re.split(r"(\d+)", str(file))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def _normalised(path: Path) -> str:
    """Resolve the file's folder, but keep its own name even if it is a link."""
    return str(Path(os.path.realpath(path.parent), path.name))


def _distinct_names(files: list[tuple[Path, Path]]) -> Iterator[str]:
    """Name each (file, input folder). Names differ by more than case, which many disks ignore."""
    roots = {root: Path(os.path.realpath(root)).parts for root in {root for _, root in files}}
    inner = ["/".join([*file.parts[len(root.parts) : -1], file.stem]) for file, root in files]
    roots_by_name = defaultdict(list)
    for name, (_, root) in zip(inner, files, strict=True):
        roots_by_name[name.casefold()].append(roots[root])
    shared = {name: _shared_depth(group) for name, group in roots_by_name.items()}
    # The first part is the file system's root or the drive, which has no place in a name.
    names = [
        "/".join([*roots[root][max(1, shared[name.casefold()]) :], name])
        for name, (_, root) in zip(inner, files, strict=True)
    ]
    uses = Counter(name.casefold() for name in names)
    for (file, _), name in zip(files, names, strict=True):
        if uses[name.casefold()] > 1:
            name = unused_name(f"{name}-{file.suffix[1:]}", uses)
            uses[name.casefold()] = 1
        yield name


def unused_name(name: str, taken: Container[str]) -> str:
    """Add a number to the name if it is among the `taken`, which are case-folded."""
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(each for each in names if each.casefold() not in taken)


def _shared_depth(folders: list[tuple[str, ...]]) -> int:
    """Count the leading parts in common. `os.path.commonpath` refuses different drives."""
    levels = zip(*folders, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
