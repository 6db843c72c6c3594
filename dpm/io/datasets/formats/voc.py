"""PASCAL VOC's XML, one file an image: in VOC's own folders, or as labelling tools leave it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from dpm.io.datasets.annotations import (
    MEGABYTE,
    Annotation,
    Findings,
    LabelledBox,
    Layout,
    Reader,
    declared_size,
    flag,
    number,
    read_lines,
    subfolders,
)
from dpm.io.datasets.formats.voc_masks import read_masks
from dpm.io.datasets.xml_files import Element, parse_xml
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES

_SIZE_LIMIT = 16 * MEGABYTE
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find_voc(path: Path) -> Layout | None:
    inside = subfolders(path)
    folders = (inside.get("annotations"), inside.get("labels"), path)
    files = next(filter(None, (listing(each, {".xml"}) for each in folders if each)), None)
    if files is None:
        return None
    beside = subfolders(path.parent) if path.name.lower() == "annotations" else {}
    homes = [inside.get("jpegimages"), inside.get("images"), files[0].parent, path]
    homes += [beside.get("jpegimages"), beside.get("images")]
    image_folders = [home for home in dict.fromkeys(homes) if home]
    masks = inside.get("segmentationobject") or beside.get("segmentationobject")

    readers: dict[str | None, Reader] = {None: partial(_read_all, files, image_folders, masks)}
    for split_list in _split_lists(path / "ImageSets" / "Main"):
        readers[split_list.stem] = partial(_read_split, split_list, files, image_folders, masks)
    return Layout("VOC XML", readers)


def _split_lists(folder: Path) -> list[Path]:
    """Leaves out VOC's lists for single classes, such as car_test beside test."""
    lists = listing(folder, {".txt"})
    names = {each.stem for each in lists}
    return [each for each in lists if not names.intersection(each.stem.rsplit("_", 1)[1:])]


def _read_all(
    files: list[Path], folders: list[Path], masks: Path | None, findings: Findings
) -> Iterator[Annotation]:
    images = _Images(folders)
    yield from _read_files(files, images, masks, findings)
    described = {file.stem for file in files}  # If only by a broken file.
    unlabelled = [image for image in images.unclaimed() if image.stem not in described]
    findings.note_unlabelled(unlabelled, "are left out")


def _read_split(
    split_list: Path, files: list[Path], folders: list[Path], masks: Path | None, findings: Findings
) -> Iterator[Annotation]:
    by_name = {file.stem: file for file in files}
    chosen = []
    with findings.reading(split_list):
        for line in filter(None, map(str.strip, read_lines(split_list))):
            # Scripts also list the images' paths, and VoTT adds whether a class is present.
            name = line if line in by_name else re.sub(r"\s+(-?1|0)$", "", line)
            if file := by_name.get(name) or by_name.get(PureWindowsPath(name).stem):
                chosen.append(file)
            else:
                findings.note(split_list, f"{line!r} has no annotation file, and is left out")
    yield from _read_files(list(dict.fromkeys(chosen)), _Images(folders), masks, findings)


def _read_files(
    files: list[Path], images: "_Images", mask_folder: Path | None, findings: Findings
) -> Iterator[Annotation]:
    masks = {mask.stem: mask for mask in listing(mask_folder, {".png"})} if mask_folder else {}
    for file in files:
        with findings.reading(file):
            objects, size, image_name = _read_file(file)
            name, reader = file.stem, None
            if name in masks:
                objects = [each._replace(segmented=True) for each in objects]
                reader = partial(read_masks, masks[name], [each.box for each in objects])
            image = images.claim(name, image_name)
            yield Annotation(file, name, image, objects, size, masks=reader)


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
        if "attributes" in children and _is_tilted(children["attributes"]):
            raise ValueError("its box is rotated; export upright boxes")
        xmin, ymin, xmax, ymax = _corners(children)
        difficult = flag(_text(children.get("difficult")), "<difficult>")
    except ValueError as error:
        raise ValueError(f"the object at line {element.sourceline}: {error}") from error
    return LabelledBox((xmin - 1, ymin - 1, xmax, ymax), label, difficult)


def _corners(children: dict[str, Element]) -> list[float]:
    """1-based and inclusive."""
    if "bndbox" in children:
        texts = _texts(children["bndbox"])
        xmin, ymin, xmax, ymax = corners = [number(texts.get(tag), tag) for tag in _CORNERS]
        if xmin > xmax or ymin > ymax:
            raise ValueError(
                f"its box runs backwards, from xmin {xmin:g}, ymin {ymin:g} to xmax {xmax:g}, "
                f"ymax {ymax:g}; write the far corner there, not a width and height"
            )
        return corners
    if "polygon" in children and (points := children["polygon"].findall("pt")):  # LabelMe
        xs, ys = ([number(point.findtext(axis), axis) for point in points] for axis in "xy")
        return [min(xs), min(ys), max(xs), max(ys)]
    raise ValueError("<bndbox> is missing")


def _is_tilted(attributes: Element) -> bool:
    """CVAT writes a rotated box as an upright one and an angle."""
    return flag(attributes.findtext("attribute[name='rotation']/value"), "rotation")


def _children(element: Element) -> dict[str, Element]:
    """Several times faster than a `find` for each."""
    return {child.tag: child for child in element}


def _texts(element: Element | None) -> dict[str, str | None]:
    return {} if element is None else {child.tag: child.text for child in element}


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


class _Images:
    """Pairs annotation files with the images in some folders."""

    def __init__(self, folders: list[Path]) -> None:
        found = (listing(folder, IMAGE_SUFFIXES) for folder in folders)
        self._images = next(filter(None, found), [])
        self._folder = folders[0]
        self._claimed: set[str] = set()
        self._by_stem = defaultdict(list)
        for image in self._images:
            self._by_stem[image.stem].append(image)

    def claim(self, stem: str, written: str) -> Path:
        """The file's own name goes first, since <filename> is stale once files are renamed."""
        found = self._by_stem.get(stem, [])
        if len(found) != 1:
            named = PureWindowsPath(written)
            found = found or self._by_stem.get(named.stem) or self._by_stem.get(named.name, [])
            found = [image for image in found if image.name == named.name] or found
            if not found:
                return self._folder / f"{stem}{named.suffix or '.jpg'}"
        self._claimed.update(image.name for image in found[:1])
        if len(found) > 1:
            names = " or ".join(image.name for image in found)
            raise ValueError(f"it could describe {names}; name one in <filename>")
        return found[0]

    def unclaimed(self) -> list[Path]:
        return [image for image in self._images if image.name not in self._claimed]
