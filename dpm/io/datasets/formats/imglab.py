"""The XML of dlib's imglab tool, one file a split."""

from collections.abc import Iterator
from pathlib import Path

from dpm.io.datasets.annotations import (
    MEGABYTE,
    Annotation,
    Findings,
    LabelledBox,
    Layout,
    declared_size,
    flag,
    from_corner_and_size,
    locate,
    number,
)
from dpm.io.datasets.xml_files import Element, outermost_tag, parse_xml
from dpm.io.files import listing

_SIZE_LIMIT = 256 * MEGABYTE
_DEFAULT_LABEL = "object"


def find_imglab(path: Path) -> Layout | None:
    if path.is_dir():
        files = []
        for file in listing(path, {".xml"}):
            if (tag := outermost_tag(file)) == "annotation":
                return None  # VOC's: there may be thousands more.
            if tag == "dataset":
                files.append(file)
    else:
        is_imglab = path.suffix.lower() == ".xml" and outermost_tag(path) != "annotation"
        files = [path] if is_imglab else []
    return Layout.of_files("dlib imglab XML", {file.stem: file for file in files}, _read)


def _read(path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path):
        for element in parse_xml(path, "dataset", _SIZE_LIMIT).iter("image"):
            with findings.reading(f"{path}: the image at line {element.sourceline}"):
                if not (written := element.get("file", "").strip()):
                    raise ValueError("file is missing")
                image = locate(written, [path.parent])
                objects = [_read_box(box) for box in element.iter("box")]
                size = declared_size(element.get("width"), element.get("height"))
                yield Annotation(path, image.stem, image, objects, size)


def _read_box(element: Element) -> LabelledBox:
    sides = [number(element.get(key), key) for key in ("left", "top", "width", "height")]
    ignored = flag(element.get("ignore"), "ignore")
    # Sets of one class seldom name it. An unnamed box to ignore holds for every class.
    label = element.findtext("label", "").strip() or ("" if ignored else _DEFAULT_LABEL)
    difficult = ignored or flag(element.get("difficult"), "difficult")
    return LabelledBox(from_corner_and_size(*sides), label, difficult)
