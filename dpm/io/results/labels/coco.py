"""COCO's JSON for all pictures, named as CVAT names it."""

import json
import zlib
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io import run_length
from dpm.io.outputs import Kind, writing
from dpm.io.results.formats import rounded
from dpm.io.results.labels.base import LabelFormat
from dpm.io.results.labels.folder import Folder
from dpm.io.results.labels.ledger import real
from dpm.structures.detections import Detection, Detections
from dpm.structures.oriented_boxes import centres_sizes_angles
from dpm.structures.skeleton import SHOWN, Skeleton

_UNLABELLED, _VISIBLE = 0, 2


class CocoLabels(LabelFormat):
    """Updates dpm's uncorrected file. Once that is corrected, new pictures go in a second one."""

    def __init__(self, folder: Folder, classes: Sequence[str], skeleton: Skeleton | None) -> None:
        self._folder, existing = folder, folder.existing
        self.place = folder.usual_place() or folder.path / "images"
        self._file = _free_file(folder, "person_keypoints_" if skeleton else "instances_")
        for problem in existing.findings.problems:
            if problem.broken and ".json" in problem.message:
                raise DpmError(problem.message)  # It is unknown which pictures are corrected.
        self._corrected = {
            image
            for image, annotations in existing.labels.items()
            if any(real(each.source) != real(self._file) for each in annotations)
        }
        ids = [each.image_id for annotations in existing.labels.values() for each in annotations]
        self._new_ids = count(1 + max((each for each in ids if isinstance(each, int)), default=0))
        self._images: dict[str, dict] = {}
        self._objects: dict[int, list[dict]] = {}
        self._categories: dict[str, dict] = {}
        if self._file.exists() and self._file.stat().st_size:
            self._resume(json.loads(self._file.read_bytes()))
        numbers = dict(existing.findings.category_ids)
        for name in classes:
            number = numbers.setdefault(name, max(numbers.values(), default=0) + 1)
            self._categories.setdefault(name, {"id": number, "name": name})
            if skeleton:
                edges = [[a + 1, b + 1] for a, b in skeleton.edges]
                self._categories[name] |= {"keypoints": list(skeleton.names), "skeleton": edges}

    def write(self, picture: Path, found: Detections) -> bool:
        name = self._file_name(picture)
        earlier = self._images.pop(name, None)
        if real(picture) in self._corrected:
            return False
        number = earlier["id"] if earlier else next(self._new_ids)
        width, height = found.image_size
        self._images[name] = {"id": number, "file_name": name, "width": width, "height": height}
        self._objects[number] = [
            {"image_id": number, "category_id": self._categories[each.label]["id"]}
            | _geometry(each, width, height)
            for each in found
        ]
        return True

    def finish(self) -> None:
        if not self._images and not self._file.exists():
            return
        images = sorted(self._images.values(), key=lambda image: image["id"])
        objects = (each for image in images for each in self._objects.get(image["id"], ()))
        document = {
            "categories": list(self._categories.values()),
            "images": images,
            "annotations": [each | {"id": number} for number, each in enumerate(objects, 1)],
        }
        with writing(self._file, _LABELS) as draft:
            draft.write_text(json.dumps(_signed(document)))

    def _resume(self, document: dict[str, Any]) -> None:
        self._categories = {each["name"]: each for each in document["categories"]}
        self._images = {each["file_name"]: each for each in document["images"]}
        for each in document["annotations"]:
            self._objects.setdefault(each["image_id"], []).append(each)

    def _file_name(self, picture: Path) -> str:
        """COCO's names start below images/, unless that would lead to another picture."""
        top = self._folder.path
        name = picture.relative_to(top) if picture.is_relative_to(top) else picture.absolute()
        if name.parts[0] == "images" and not (top / name.relative_to("images")).exists():
            name = name.relative_to("images")
        return name.as_posix()


def _free_file(folder: Folder, prefix: str) -> Path:
    """Choose the training split's file X.json, or else X2.json, which continues that split."""
    usual = folder.path / "annotations" / f"{prefix}default.json"
    files = sorted({each.source for each in folder.existing.training})
    first = min(files, key=lambda file: len(file.name), default=usual)
    stem = f"{first.stem}_" if first.stem[-1].isdigit() else first.stem
    later = (first.with_stem(f"{stem}{number}") for number in count(2))
    return next(filter(_LABELS.may_replace, chain([first], later)))


def _geometry(detection: Detection, width: int, height: int) -> dict[str, Any]:
    corner, size = np.array(detection.box[:2]), np.subtract(detection.box[2:], detection.box[:2])
    fields: dict[str, Any] = {"segmentation": [], "iscrowd": 0}
    if detection.corners is not None and detection.cutout is None:
        # CVAT stores the box as it would be upright, and turns it about its centre.
        centre, size, degrees = centres_sizes_angles(np.array(detection.corners))
        corner = centre - size / 2
        fields["attributes"] = {"rotation": rounded(degrees)[0] % 360}
    if detection.track is not None:
        fields.setdefault("attributes", {})["track_id"] = detection.track
    fields |= {"bbox": rounded([corner, size]), "area": rounded(size.prod())[0]}
    if cutout := detection.cutout:
        fields |= {"segmentation": run_length.encode(cutout, width, height), "area": cutout.area}
    if detection.keypoints is not None:
        points = [
            [*rounded([x, y]), _VISIBLE]
            if score >= SHOWN and 0 <= x <= width and 0 <= y <= height
            else [0, 0, _UNLABELLED]
            for x, y, score in detection.keypoints
        ]
        fields["keypoints"] = [value for point in points for value in point]
        fields["num_keypoints"] = sum(point[2] == _VISIBLE for point in points)
    return fields


def _signed(document: dict[str, Any]) -> dict[str, Any]:
    """Put a checksum of the content in the description, where any correction outdates it."""
    content = {key: value for key, value in document.items() if key != "info"}
    checksum = zlib.crc32(json.dumps(content).encode())
    return {"info": {"description": f"dpm label file {checksum:08x}"}, **content}


def _is_uncorrected(path: Path) -> bool:
    try:
        document = json.loads(path.read_bytes())
        return document == _signed(document)
    except (ValueError, AttributeError, RecursionError):
        return False


_LABELS = Kind("label file", _is_uncorrected)
