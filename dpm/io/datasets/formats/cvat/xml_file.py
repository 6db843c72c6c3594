"""The annotations.xml of "CVAT for images" and "CVAT for video"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import (
    DEFAULT_LABEL,
    Annotation,
    Findings,
    LabelledBox,
    box_around,
    from_centre_and_size,
    from_corner_and_size,
    from_two_corners,
)
from dpm.io.datasets.formats.cvat.shapes import Keypoints, Shape, objects_of, with_attributes
from dpm.io.datasets.parsing import (
    Element,
    class_name,
    declared_size,
    describe_fault,
    flag,
    number,
    numbers,
    outermost_tag,
    parse_xml,
)
from dpm.io.datasets.splits import Layout, Reader, role_of
from dpm.io.datasets.tree import Tree, image_folders, label_files
from dpm.io.images import IMAGE_SUFFIXES
from dpm.structures.skeleton import Skeleton

_FRAME_NAME = re.compile(r"frame_\d+")


class _Picture(NamedTuple):
    """An image or a video's frame, with the elements of its shapes."""

    name: str
    subset: str
    size: tuple[int, int] | None
    shapes: list[Element]


def find_cvat(tree: Tree, path: Path) -> Layout | None:
    files = label_files(path, ".xml", lambda file: outermost_tag(file) == "annotations")
    parts: list[tuple[str | None, Reader]] = []
    for file in files:
        try:  # Only the whole file tells which subsets it has.
            root = parse_xml(file, "annotations")
            pictures = [*_images(root), *_frames(root, tree, file)]
        except (OSError, ValueError) as error:
            raise DpmError(describe_fault(file, error)) from error
        by_subset = defaultdict(list)
        for picture in pictures:
            by_subset[picture.subset].append(picture)
        for subset, chosen in by_subset.items():
            split = subset if len(by_subset) > 1 else None
            if len(files) > 1:
                split = split or next(filter(role_of, (file.stem, subset)), None)
            parts.append((split or None, partial(_read, tree, file, root, chosen)))
    return Layout.of_parts("CVAT XML", parts) if files else None


def _images(root: Element) -> Iterator[_Picture]:
    default = root.findtext("meta/*/subset", "")
    for image in root.iterchildren("image"):
        size = declared_size(image.get("width"), image.get("height"))
        yield _Picture(image.get("name", ""), image.get("subset", default), size, list(image))


def _frames(root: Element, tree: Tree, file: Path) -> Iterator[_Picture]:
    """A track lists an object's shape in each frame, including the interpolated ones."""
    shapes: dict[tuple[str, str], list[Element]] = defaultdict(list)
    for track in root.iterchildren("track"):
        for shape in track.iterchildren("*"):
            if shape.tag != "track":
                frame = int(number(shape.get("frame"), f"the frame at line {shape.sourceline}"))
                shapes[f"frame_{frame:06}", track.get("subset", "")].append(shape)
    subsets = {subset for _, subset in shapes}
    for image in tree.files(file.parent, IMAGE_SUFFIXES) if shapes else ():
        subset = image.parent.name if image.parent.name in subsets else ""
        if _FRAME_NAME.fullmatch(image.stem) and subset in subsets:
            shapes.setdefault((image.stem, subset), [])  # A frame without shapes is a background.
    for (name, subset), each in sorted(shapes.items(), key=lambda item: item[0]):
        yield _Picture(name, subset, None, each)


def _read(
    tree: Tree, path: Path, root: Element, pictures: list[_Picture], findings: Findings
) -> Iterator[Annotation]:
    findings.declared_skeletons.update(_skeletons(root))
    folders = image_folders(path, pictures[0].subset or path.stem)
    for name, _, size, elements in pictures:
        with findings.reading(f"{path}: the image {name!r}"):
            if not name.strip():
                raise ValueError("its name is missing")
            image = tree.locate(name, folders)
            # A tag describes the whole image, and a track's last shape marks that it has left.
            shown = [each for each in elements if each.tag != "tag" and not _is_outside(each)]
            shapes = [(_shape(each), _inherited(each, "group_id")) for each in shown]
            yield Annotation(path, image.stem, image, objects_of(shapes, image, findings), size)


def _is_outside(element: Element) -> bool:
    return flag(element.get("outside"), "outside")


def _inherited(element: Element, key: str) -> str | None:
    """An attribute of a shape, or of the track that the shape is part of."""
    return element.get(key) or element.getparent().get(key)


def _shape(element: Element) -> Shape:
    if element.tag not in ("box", "ellipse", "polygon", "mask", "skeleton", "points"):
        return None
    label = class_name(_inherited(element, "label") or DEFAULT_LABEL)
    match element.tag:
        case "box":
            box = from_two_corners(*numbers(element, "xtl", "ytl", "xbr", "ybr"))
        case "ellipse":
            x, y, radius_x, radius_y = numbers(element, "cx", "cy", "rx", "ry")
            box = from_centre_and_size(x, y, 2 * radius_x, 2 * radius_y)
        case "polygon":
            box = box_around(_points(element))
        case "mask":
            box = from_corner_and_size(*numbers(element, "left", "top", "width", "height"))
        case "points":
            return Keypoints.loose(label, _points(element))
        case _:
            shown = [each for each in _skeleton_points(element) if not _is_outside(each)]
            names = [class_name(_inherited(each, "label")) for each in shown]
            points = [(*_points(each)[0], each.get("occluded") == "1") for each in shown]
            return Keypoints(label, dict(zip(names, points, strict=True)), True)
    attributes = {each.get("name"): each.text for each in element.iterchildren("attribute")}
    return with_attributes(
        LabelledBox(box, label), attributes | {"rotation": element.get("rotation")}
    )


def _skeleton_points(skeleton: Element) -> list[Element]:
    """Older exports of video keep each point in a track of its own, beside the skeleton."""
    in_tracks = "../track/points[@frame=$frame]"
    return skeleton.findall("points") or skeleton.xpath(in_tracks, frame=skeleton.get("frame", ""))


def _points(element: Element) -> np.ndarray:
    values = [number(each, "a coordinate") for each in re.split("[,;]", element.get("points", ""))]
    if len(values) % 2:
        raise ValueError(f"the points at line {element.sourceline} are not pairs of x and y")
    return np.reshape(values, (-1, 2))


def _skeletons(root: Element) -> dict[str, Skeleton]:
    """A skeleton's points are labels whose parent it is, and its edges are lines in a drawing."""
    names, drawings = defaultdict(list), {}
    for label in root.iterfind("meta/*/labels/label"):
        name = label.findtext("name", "").strip()
        names[label.findtext("parent", "").strip()].append(name)
        drawings[name] = label.findtext("svg", "")
    names.pop("", None)
    return {
        label: Skeleton(tuple(points), _edges(drawings.get(label, ""), points))
        for label, points in names.items()
    }


def _edges(drawing: str, names: list[str]) -> tuple[tuple[int, int], ...]:
    tags = [dict(re.findall(r'data-([\w-]+)="([^"]*)"', tag)) for tag in drawing.split("<")]
    index = {
        tag["node-id"]: names.index(tag["label-name"])
        for tag in tags
        if "node-id" in tag and tag.get("label-name") in names
    }
    ends = [(tag.get("node-from", ""), tag.get("node-to", "")) for tag in tags]
    return tuple((index[start], index[end]) for start, end in ends if {start, end} <= index.keys())
