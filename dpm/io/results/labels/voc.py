"""VOC's XML beside each picture, as labelImg and roLabelImg save it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from lxml.builder import E

from dpm.io.outputs import Kind, writing
from dpm.io.results.labels.base import FilePerPicture
from dpm.io.results.labels.folder import Folder
from dpm.runtime.terminal import printable
from dpm.structures.detections import Detection, Detections
from dpm.structures.oriented_boxes import centres_sizes_angles

_LABELS = Kind("label file")


class VocLabels(FilePerPicture):
    suffix = ".xml"

    def __init__(self, folder: Folder, pictures: Sequence[Path]) -> None:
        super().__init__(folder, pictures)
        self.place = folder.usual_place() or folder.path

    def write(self, picture: Path, found: Detections) -> bool:
        file = self._label_file(picture)
        if not _LABELS.may_replace(file):
            return False
        width, height = found.image_size
        annotation = E.annotation(
            E.filename(printable(picture.name)),
            _element("size", width=width, height=height, depth=3),
            *(_object(each, width, height) for each in found),
        )
        with writing(file, _LABELS) as draft:
            draft.write_bytes(etree.tostring(annotation, encoding="utf-8", pretty_print=True))
        return True


def _object(detection: Detection, width: int, height: int) -> Any:
    """roLabelImg needs the type and whole pixels. Tools without angles read the upright box."""
    kind = "bndbox" if detection.corners is None else "robndbox"
    x1, y1, x2, y2 = map(round, detection.box)
    xmin, ymin = min(x1 + 1, width), min(y1 + 1, height)
    element = _element("object", type=kind, name=printable(detection.label), difficult=0)
    element.append(_element("bndbox", xmin=xmin, ymin=ymin, xmax=max(x2, xmin), ymax=max(y2, ymin)))
    if detection.corners is not None:
        centre, size, degrees = centres_sizes_angles(np.array(detection.corners))
        cx, cy, w, h = np.round([*centre, *size], 2)
        angle = round(math.radians(degrees % 360), 6)
        element.append(_element("robndbox", cx=cx, cy=cy, w=w, h=h, angle=angle))
    if detection.track is not None:  # This is where CVAT keeps it.
        element.append(E.attributes(_element("attribute", name="track_id", value=detection.track)))
    return element


def _element(tag: str, **children: object) -> Any:
    return E(tag, *(E(name, str(value)) for name, value in children.items()))
