"""The splits of a data set that has one label file for each image."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from dpm.io.datasets.annotations import Annotation, Findings
from dpm.io.datasets.parsing import read_lines, start_of
from dpm.io.datasets.splits import Layout, Reader, role_of, split_in
from dpm.io.datasets.tree import Place, Tree, agreement, place_of, subfolders
from dpm.io.files import listing

FilesReader = Callable[[list[Path], Findings], Iterable[Annotation]]


def per_image_layout(
    name: str, tree: Tree, folder: Path, files: list[Path], read: FilesReader
) -> Layout:
    """Splits come from lists of images, and from folders named like train, val and test."""
    tree.reserve(files)
    by_split, by_stem = defaultdict(list), defaultdict(list)
    split_of = cache(partial(_split_of_folders, folder.parts))
    for file in files:
        by_stem[stem := file.stem].append(file)
        # Most images have no namesake, and then the quicker test is enough.
        if len(images := tree.namesakes(stem)) > 1:
            images = tree.candidates(file, stem)
        if split := split_of(file.parts[:-1], (images[0] if len(images) == 1 else file).parts[:-1]):
            by_split[split].append(file)
    readers: dict[str | None, Reader] = {None: partial(read, files)}
    readers.update({split: partial(read, chosen) for split, chosen in by_split.items()})
    for split_list in _split_lists(tree, folder, by_stem):
        readers[split_list.stem] = partial(_read_listed, tree, split_list, by_stem, read)
    return Layout(name, readers)


def _split_of_folders(top: Place, label_folder: Place, image_folder: Place) -> str | None:
    """The split that the folders of a label file, or else of its image, name below the top."""
    shared = agreement(top[::-1], image_folder[::-1])
    return split_in(label_folder[len(top) :]) or split_in(image_folder[shared:])


def _split_lists(tree: Tree, folder: Path, by_stem: dict[str, list[Path]]) -> list[Path]:
    """VOC's lists in ImageSets, and lists such as train.txt at the top of the data set."""
    lists = []
    if image_sets := subfolders(folder).get("imagesets"):
        lists = listing(subfolders(image_sets).get("main", image_sets), {".txt"})
    names = {each.stem for each in lists}
    # VOC also has a list for each class, such as car_test beside test.
    lists = [each for each in lists if not names.intersection(each.stem.rsplit("_", 1)[1:])]
    return lists or [
        file
        for file in listing(folder, {".txt"})
        if role_of(file.stem)
        and any(_listed(tree, line.strip(), by_stem) for line in start_of(file).splitlines())
    ]


def _read_listed(
    tree: Tree, path: Path, by_stem: dict[str, list[Path]], read: FilesReader, findings: Findings
) -> Iterable[Annotation]:
    chosen = []
    with findings.reading(path):
        for line in filter(None, map(str.strip, read_lines(path))):
            if len(files := _listed(tree, line, by_stem)) > 1:
                raise ValueError(f"{line!r} could be {files[0]} or {files[1]}; add its folder")
            if not files:
                findings.note(path, f"{line!r} has no annotation file, and is left out")
            chosen += files
    return read(list(dict.fromkeys(chosen)), findings)


def _listed(tree: Tree, line: str, by_stem: dict[str, list[Path]]) -> list[Path]:
    """The label files that a line of a list may mean."""
    if len(files := by_stem.get(line, [])) == 1:
        return files
    # Scripts also list the images' paths, and VoTT adds whether a class is present.
    written = PureWindowsPath(line if files else re.sub(r"\s+(-?1|0)$", "", line))
    wanted = place_of(written.parent.parts)
    files = by_stem.get(written.name) or by_stem.get(written.stem, [])
    places = [tree.place(file) for file in files]
    # The longest agreement wins, and then the place that has the least left over.
    scores = [((shared := agreement(place, wanted)), shared == len(place)) for place in places]
    return [file for file, score in zip(files, scores, strict=True) if score == max(scores)]
