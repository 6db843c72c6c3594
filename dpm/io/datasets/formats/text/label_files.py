"""Folders of text labels with no settings file, as labelImg, Label Studio and DOTA have them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from dpm.io.datasets.annotations import Annotation, Findings
from dpm.io.datasets.formats.text.reader import format_of_file, read_text_labels
from dpm.io.datasets.formats.text.yolo_settings import classes_file_near, read_classes
from dpm.io.datasets.parsing import start_of
from dpm.io.datasets.per_image import per_image_layout
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, label_folders


def find_label_files(tree: Tree, path: Path) -> Layout | None:
    for folder in label_folders(path, ".txt"):
        files = tree.files(folder, {".txt"})
        own = (file for file in files if folder != path or file.parent == path)
        own = (file for file in own if tree.namesakes(file.stem))
        if name := next(filter(None, map(format_of_file, own)), None):
            files = [file for file in files if _is_label_file(tree, file)]
            return per_image_layout(name, tree, path, files, partial(_read, tree))
    return None


def _is_label_file(tree: Tree, file: Path) -> bool:
    """Lists of classes and of images, and notes, have the same suffix as the labels."""
    if format_of_file(file):
        return True
    return any(
        tree.place(image) == tree.place(file) or not start_of(file)
        for image in tree.namesakes(file.stem)
    )


def _read(tree: Tree, files: list[Path], findings: Findings) -> Iterator[Annotation]:
    # labelImg keeps a list of classes in each folder, and their orders may differ.
    classes_of = cache(partial(classes_file_near, tree.root))
    pairs = defaultdict(list)
    for file in files:
        with findings.reading(file):
            if tree.candidates(file, file.stem):
                pairs[classes_of(file.parent)].append((file, tree.claim(file)))
            else:
                findings.tally("label files with no image are left out", file)
    for classes_file, group in pairs.items():
        with findings.reading(classes_file or tree.root):
            yield from read_text_labels(group, read_classes(classes_file), findings)
