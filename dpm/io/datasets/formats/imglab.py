"""The XML of dlib's imglab tool, which has one file for each split."""

from collections.abc import Iterator
from pathlib import Path

from dpm.io.datasets.annotations import (
    DEFAULT_LABEL,
    Annotation,
    Findings,
    LabelledBox,
    from_corner_and_size,
)
from dpm.io.datasets.parsing import (
    Element,
    declared_size,
    flag,
    numbers,
    outermost_tag,
    parse_xml,
    start_of,
)
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, locate
from dpm.io.files import listing


def find_imglab(tree: Tree, path: Path, keypoints: bool = False) -> Layout | None:
    """With `keypoints`, the files that hold them go first."""
    if path.is_dir():
        files = []
        for file in listing(path, {".xml"}):
            if (tag := outermost_tag(file)) == "annotation":
                return None  # This is a folder of VOC files, and there may be thousands more.
            if tag == "dataset":
                files.append(file)
    else:
        is_other = outermost_tag(path) in ("annotation", "annotations")
        files = [path] if path.suffix.lower() == ".xml" and not is_other else []
    if keypoints:
        files = [file for file in files if "<part " in start_of(file)] or files
    return Layout.of_files("dlib imglab XML", {file.stem: file for file in files}, _read)


def _read(path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path):
        for element in parse_xml(path, "dataset").iter("image"):
            with findings.reading(f"{path}: the image at line {element.sourceline}"):
                if not (written := element.get("file", "").strip()):
                    raise ValueError("file is missing")
                image = locate(written, [path.parent])
                objects = [_read_box(box) for box in element.iter("box")]
                size = declared_size(element.get("width"), element.get("height"))
                yield Annotation(path, image.stem, image, objects, size)


def _read_box(element: Element) -> LabelledBox:
    sides = numbers(element, "left", "top", "width", "height")
    ignored = flag(element.get("ignore"), "ignore")
    # Sets of one class seldom name it. An unnamed box to ignore holds for every class.
    label = element.findtext("label", "").strip() or ("" if ignored else DEFAULT_LABEL)
    difficult = ignored or flag(element.get("difficult"), "difficult")
    points = {}
    for part in element.iter("part") if label else ():
        x, y = numbers(part, "x", "y")
        points[part.get("name", "").strip()] = x + 0.5, y + 0.5  # dlib names a pixel.
    return LabelledBox(from_corner_and_size(*sides), label, difficult, named_points=points)
