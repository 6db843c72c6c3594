"""PASCAL VOC's XML, one file for each image, and the variants of roLabelImg and LabelMe."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dpm.io.datasets.annotations import (
    Annotation,
    Findings,
    LabelledBox,
    box_corners,
    from_centre_and_size,
    from_two_corners,
)
from dpm.io.datasets.formats.voc_masks import read_masks
from dpm.io.datasets.parsing import (
    MEGABYTE,
    Element,
    declared_size,
    flag,
    number,
    numbers,
    outermost_tag,
    parse_xml,
)
from dpm.io.datasets.per_image import per_image_layout
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, label_folders, subfolders

_SIZE_LIMIT = 16 * MEGABYTE


def find_voc(tree: Tree, path: Path) -> Layout | None:
    def is_voc(file: Path) -> bool:
        return bool(tree.namesakes(file.stem)) or outermost_tag(file) in ("annotation", None)

    for folder in label_folders(path, ".xml"):
        files = list(filter(is_voc, tree.files(folder, {".xml"})))
        if files and (folder != path or files[0].parent == path):
            homes = (subfolders(each).get("segmentationobject") for each in (path, tree.root))
            read = partial(_read_files, tree, next(filter(None, homes), None))
            return per_image_layout("VOC XML", tree, path, files, read)
    return None


def _read_files(
    tree: Tree, mask_folder: Path | None, files: list[Path], findings: Findings
) -> Iterator[Annotation]:
    masks = {}
    if mask_folder:
        for mask in tree.files(mask_folder, {".png"}):
            place = tuple(name for name in tree.place(mask) if name != mask_folder.name)
            masks[place, mask.stem] = mask
    for file in files:
        if tree.is_spare_copy(file):
            findings.tally("label files for images that others describe are left out", file)
            continue
        with findings.reading(file):
            objects, size, image_name = _read_file(file)
            name, reader = file.stem, None
            if masks and (found := masks.get((tree.place(file), name))):
                objects = [each._replace(segmented=True) for each in objects]
                reader = partial(read_masks, found, [each.box for each in objects])
            yield Annotation(file, name, tree.claim(file, image_name), objects, size, masks=reader)


def _read_file(path: Path) -> tuple[list[LabelledBox], tuple[int, int] | None, str]:
    """The objects, the declared size and the image's file name, which may be empty."""
    root = parse_xml(path, "annotation", _SIZE_LIMIT)
    objects = [found for element in root.iter("object") if (found := _read_object(element))]
    children = _children(root)
    if "imagesize" in children:  # LabelMe
        width, height = map(_texts(children["imagesize"]).get, ("ncols", "nrows"))
    else:
        width, height = map(_texts(children.get("size")).get, ("width", "height"))
    return objects, declared_size(width, height), _text(children.get("filename"))


def _read_object(element: Element) -> LabelledBox | None:
    # Only direct children count: parts and attributes have names and boxes of their own.
    children = _children(element)
    try:
        if "deleted" in children and flag(_text(children["deleted"]), "<deleted>"):
            return None
        if not (label := _text(children.get("name"))):
            raise ValueError("<name> is missing")
        difficult = flag(_text(children.get("difficult")), "<difficult>")
        if "robndbox" in children:  # roLabelImg writes a centre, a size and radians.
            *sides, angle = numbers(_texts(children["robndbox"]), "cx", "cy", "w", "h", "angle")
            box = from_centre_and_size(*sides)
            corners = box_corners(box, math.degrees(angle))
            return LabelledBox(box, label, difficult).with_corners(corners)
        xmin, ymin, xmax, ymax = from_two_corners(*_corners(children))
        found = LabelledBox((xmin - 1, ymin - 1, xmax, ymax), label, difficult)
        return (
            found.turned(_rotation(children["attributes"])) if "attributes" in children else found
        )
    except ValueError as error:
        raise ValueError(f"the object at line {element.sourceline}: {error}") from error


def _corners(children: dict[str, Element]) -> list[float]:
    """The first and the last pixel of the box, counted from 1."""
    box = children.get("bndbox")
    if box is None and "segm" in children:  # LabelMe's masks
        box = children["segm"].find("box")
    if box is not None:
        return numbers(_texts(box), "xmin", "ymin", "xmax", "ymax")
    if "polygon" in children and (points := children["polygon"].findall("pt")):  # LabelMe
        xs, ys = ([number(point.findtext(axis), axis) for point in points] for axis in "xy")
        return [min(xs), min(ys), max(xs), max(ys)]
    raise ValueError("<bndbox> is missing")


def _rotation(attributes: Element) -> float | None:
    """CVAT writes a rotated box as an upright one and an angle in degrees."""
    if written := attributes.findtext("attribute[name='rotation']/value"):
        return number(written, "rotation")
    # Its LabelMe export lists the attributes as text.
    found = re.search(r"\brotation=([^,\s]+)", attributes.text or "")
    return number(found[1], "rotation") if found else None


def _children(element: Element) -> dict[str, Element]:
    """The children by tag. This is several times faster than calling `find` for each."""
    return {child.tag: child for child in element}


def _texts(element: Element | None) -> dict[str, str | None]:
    return {} if element is None else {child.tag: child.text for child in element}


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()
