"""Finding the files of a data set in its folders, and the image that a label refers to."""

# Unlike those of `Path`, the tests in `os.path` do not raise on a name that is too long.
# ruff: noqa: PTH110, PTH112

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath

from dpm.errors import DpmError
from dpm.io.datasets.splits import role_of, split_in
from dpm.io.files import listing
from dpm.io.folders import walk
from dpm.io.images import IMAGE_SUFFIXES

IMAGE_FOLDER = re.compile(r"(jpeg)?im(age|g)s?(_2)?", re.IGNORECASE)
LABEL_FOLDER = re.compile(r"annotations?|labels?(txt|_2)?|xmls?", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"segmentation(class|object)|masks|scribbles", re.IGNORECASE)

Place = tuple[str, ...]


class Tree:
    """The folders under a data set's path, which are listed once, when they are first needed."""

    def __init__(self, path: Path) -> None:
        self.root = path if os.path.isdir(path) else path.parent
        self._tops = [self.root]
        # The user may name the folder of labels, whose images lie in a folder beside it.
        if LABEL_FOLDER.fullmatch(self.root.name):
            self.root = self.root.parent
            self._tops += [
                folder
                for name, folder in subfolders(self.root).items()
                if IMAGE_FOLDER.fullmatch(name) or _MASK_FOLDER.fullmatch(name)
            ]
        self.unreadable: list[DpmError] = []
        self._labelled: set[tuple[Place, str]] = set()
        self._claimed: set[str] = set()
        self._image_folder = cache(_image_folder_beside)

    @cached_property
    def folders(self) -> dict[Path, list[str]]:
        """Every folder with the names of its files. A folder comes before its subfolders."""
        walks = (walk(top, on_error=self.unreadable.append) for top in self._tops)
        return {folder: names for each in walks for folder, names in each.items()}

    @cached_property
    def _children(self) -> dict[Path, list[Path]]:
        children = defaultdict(list)
        for folder in self.folders:
            if folder != folder.parent:
                children[folder.parent].append(folder)
        return children

    def children(self, folder: Path) -> list[Path]:
        return self._children.get(folder, [])

    def files(self, folder: Path, suffixes: Collection[str]) -> list[Path]:
        """The files of these kinds in a folder and in all the folders below it."""
        found, waiting = [], [folder]
        while waiting:
            names = self.folders.get(folder := waiting.pop(), [])
            found += [folder / name for name in names if _suffix(name) in suffixes]
            waiting += reversed(self.children(folder))
        return found

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for folder, names in self.folders.items():
            if not any(map(_MASK_FOLDER.fullmatch, folder.parts[len(self.root.parts) :])):
                for name in names:
                    if _suffix(name) in IMAGE_SUFFIXES:
                        by_stem[name[: name.rfind(".")]].append(folder / name)
        return by_stem

    @property
    def images(self) -> list[Path]:
        """Every image that is not a mask."""
        return [image for namesakes in self._images_by_stem.values() for image in namesakes]

    def namesakes(self, stem: str) -> list[Path]:
        """The images that have this name, apart from the suffix, in any folder."""
        return self._images_by_stem.get(stem, [])

    def place(self, file: Path) -> Place:
        """The folders in a file's path that an image and its labels have in common.

        Both images/train/a.jpg and train/labels/a.txt have the place ("train",).
        """
        return place_of(file.parts[len(self.root.parts) : -1])

    def reserve(self, label_files: Iterable[Path]) -> None:
        """Record that these files describe the images that share their names and places."""
        self._labelled.update((self.place(file), file.stem) for file in label_files)

    def candidates(self, file: Path, stem: str) -> list[Path]:
        """The images of this name that a label file may describe, or only those in its place."""
        place, namesakes = self.place(file), self.namesakes(stem)
        near = [image for image in namesakes if self.place(image) == place]
        if len(near) > 1:
            home = min((image.parent for image in near), key=lambda each: _rank(each, file.parent))
            return [image for image in near if image.parent == home]
        return near or [
            image
            for image in namesakes
            if ((other := self.place(image)), stem) not in self._labelled
            and len({role_of(split_in(each) or "") for each in (place, other)} - {None}) < 2
        ]

    def claim(self, file: Path, written: str = "") -> Path:
        """The image that a label file describes, or else the path where it should have been.

        The file's own name goes before the name `written` in it, which renaming makes stale.
        """
        if len(found := self.candidates(file, file.stem)) != 1:
            named = PureWindowsPath(written)
            found = found or self.candidates(file, named.stem) or self.candidates(file, named.name)
            if not found:
                return self._image_folder(file.parent) / f"{file.stem}{named.suffix or '.jpg'}"
            found = _closest(found, file.parent / named.name, named)
        self._claimed.update(map(str, found))
        if len(found) > 1:
            common = os.path.commonpath(found)
            names = " or ".join(image.relative_to(common).as_posix() for image in found)
            raise ValueError(f"it could describe {names}; rename or remove the other")
        return found[0]

    def is_spare_copy(self, file: Path) -> bool:
        """Whether a label file lies apart from all images, and another file describes its own."""
        if self.place(file) in self._image_places:
            return False
        home = self._image_folder(file.parent)
        is_taken = bool(self.namesakes(file.stem)) and not self.candidates(file, file.stem)
        return is_taken and home == file.parent

    @cached_property
    def _image_places(self) -> set[Place]:
        return {
            place_of(folder.parts[len(self.root.parts) :])
            for folder, names in self.folders.items()
            if any(_suffix(name) in IMAGE_SUFFIXES for name in names)
        }

    def locate(self, written: str, folders: list[Path]) -> Path:
        """As `locate`, but an image that is not in `folders` is sought by name in the tree."""
        if os.path.exists(expected := locate(written, folders)):
            return expected
        named = PureWindowsPath(written)
        if named.suffix.lower() in IMAGE_SUFFIXES:
            named = named.with_suffix("")
        home = folders[0] / "_"
        found = [  # A namesake in the folder of another batch is another image.
            image
            for image in self.candidates(home, named.name)
            if self.place(image) == self.place(home) or any(map(image.is_relative_to, folders))
        ]
        found = _closest(found, PureWindowsPath(written), folders[0] / expected.name)
        return found[0] if len(found) == 1 else expected

    def unlabelled(self, beside: Collection[Path] | None) -> list[Path]:
        """The images without a label file, in the whole tree or in the folders of these images.

        There are none unless the format has a file for each image.
        """
        if not self._labelled:
            return []
        folders = None if beside is None else {image.parts[:-1] for image in beside}
        return [
            image
            for stem, namesakes in self._images_by_stem.items()
            for image in namesakes
            if str(image) not in self._claimed
            and (self.place(image), stem) not in self._labelled
            and (folders is None or image.parts[:-1] in folders)
        ]


@lru_cache(4096)
def place_of(folders: tuple[str, ...]) -> Place:
    """These nested folders, without those that merely say "images" or "labels"."""
    return tuple(
        name
        for name in folders
        if not (IMAGE_FOLDER.fullmatch(name) or LABEL_FOLDER.fullmatch(name))
    )


def agreement(first: Iterable[str], second: Iterable[str]) -> int:
    """The number of names at the ends of two paths that are equal."""
    return sum(takewhile(bool, map(eq, reversed([*first]), reversed([*second]))))


def _closest(images: list[Path], *hints: Path | PureWindowsPath) -> list[Path]:
    """The images whose paths end most like one of the hints."""
    scores = [max(agreement(image.parts, hint.parts) for hint in hints) for image in images]
    return [image for image, score in zip(images, scores, strict=True) if score == max(scores)]


def _rank(image_folder: Path, label_folder: Path) -> int:
    """Lower for the folder that is more likely to hold the images of a folder of labels."""
    if image_folder == label_folder:
        return 3 if LABEL_FOLDER.fullmatch(label_folder.name) else 0
    return 1 if image_folder.name.lower() == "jpegimages" else 2


def _image_folder_beside(folder: Path) -> Path:
    """For a folder such as labels/, the images/ beside it. Otherwise the folder itself."""
    beside = subfolders(folder.parent).values() if LABEL_FOLDER.fullmatch(folder.name) else ()
    return next((each for each in beside if IMAGE_FOLDER.fullmatch(each.name)), folder)


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def subfolders(folder: Path) -> dict[str, Path]:
    """A folder's subfolders, by their names in lower case."""
    entries = os.scandir(folder) if os.path.isdir(folder) else ()
    return dict(sorted((each.name.lower(), Path(each)) for each in entries if os.path.isdir(each)))


def locate(written: str, folders: list[Path]) -> Path:
    """The file that a path means, even if it was written on Windows or before the set was moved.

    Leading folders are dropped until the rest exists in one of `folders`. If nothing does, the
    result is where the file should have been.
    """
    parts = written.replace("\\", "/").rstrip("/").split("/")
    for skipped in range(len(parts)):
        for folder in folders:
            if os.path.exists(found := folder / "/".join(parts[skipped:])):
                return found
    return folders[0] / "/".join(parts)


def image_folders(label_file: Path, split: str) -> list[Path]:
    """The folders in which exports keep the images of one file of labels, the likeliest first."""
    roots = [label_file.parent]
    if label_file.parent.name.lower() == "annotations":
        roots.append(label_file.parent.parent)
    elif label_file.absolute().parent.name.lower() == "annotations":
        roots.append(label_file.absolute().parent.parent)
    places = (split, f"images/{split}", ".", "images", "data", "JPEGImages")
    return [root / place for place in places for root in roots if os.path.isdir(root / place)]


def label_files(path: Path, suffix: str, recognised: Callable[[Path], object]) -> list[Path]:
    """The file itself, or those in a folder and in its annotations/, that are of one format."""
    if os.path.isdir(path):
        folders = filter(None, (path, subfolders(path).get("annotations")))
        files = [file for folder in folders for file in listing(folder, {suffix})]
    else:
        files = [path] if path.suffix.lower() == suffix else []
    return list(filter(recognised, files))


def label_folders(path: Path, suffix: str) -> list[Path]:
    """The folders that may hold a label file for each image: annotations/ and its like first."""
    named = [folder for name, folder in subfolders(path).items() if LABEL_FOLDER.fullmatch(name)]
    return named + ([path] if listing(path, {suffix}) else [])
