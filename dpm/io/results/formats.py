"""The text of results as a table, JSON lines, COCO JSON or VOC's lines.

Each format also recognises its own exact form, since these files have no room for a mark.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm.io import run_length
from dpm.io.results.coco_ids import CocoIds
from dpm.io.sources import Source
from dpm.runtime.terminal import printable
from dpm.structures.detections import Detection, Detections
from dpm.structures.skeleton import in_order

PIXEL_DIGITS = 3
_CONFIDENCE_DIGITS = 12  # This many tell our VOC lines from labels and from other tools' results.


@dataclass(frozen=True)
class Result:
    """The detections in one image, or in one frame of a video."""

    source: Source
    found: Detections
    frame: int | None = None
    time: float | None = None

    @property
    def frame_tag(self) -> str:
        """What the input's name gains for a frame that is not a file of its own."""
        return "" if self.frame is None or self.source.sequence else f"#{self.frame}"

    @property
    def name(self) -> str:
        """The image's name in a results file."""
        return self.source.name + self.frame_tag

    @property
    def file_tag(self) -> str:
        """What the name of a file gains if it is made from a frame."""
        return f"_frame{self.frame:06}" if self.frame_tag else ""


class Format:
    """A file is its format's header, then the text of each result, then the footer."""

    header = ""

    def text(self, result: Result) -> str:
        raise NotImplementedError

    def footer(self) -> str:
        return ""

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        """Whether this format writes such lines. On other text it may also raise `ValueError`."""
        raise NotImplementedError


class Table(Format):
    """A table for people. The image comes last, since its width is not known beforehand."""

    _COLUMNS = ("label", "confidence", "score", "x1", "y1", "x2", "y2")

    def __init__(self, labels: Sequence[str], tracked: bool = False) -> None:
        width = max(len(printable(label)) for label in ["label", *labels])
        self._titles = (*self._COLUMNS, *["track"] * tracked, "image")
        figures = "  {:>10}  {:>6} " + " {:>5}" * 4 + "  {:>5}" * tracked
        self._row = f"{{:<{width}}}{figures}  {{}}\n".format
        self.header = self._row(*self._titles)

    def text(self, result: Result) -> str:
        image = printable(f"{result.source}{result.frame_tag}")
        rows = []
        for found in result.found:
            figures = f"{found.confidence:.2f}", f"{found.score:.2f}", *map(round, found.box)
            rows.append(self._row(printable(found.label), *figures, *track_of(found), image))
            if found.keypoints and result.found.skeleton:
                names = map(printable, result.found.skeleton.names)
                rows += [
                    f"  {name:<18} {x:7.1f} {y:7.1f}\n"
                    for name, (x, y, _) in zip(names, found.keypoints, strict=True)
                ]
        return "".join(rows) or self._row(*"-" * (len(self._titles) - 1), image)

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        row = re.compile(r".*\S( +[-.\d]+){6}  .+\n|  .*\S( +-?\d+\.\d){2}\n")
        header = re.fullmatch(" +".join(Table._COLUMNS) + "( +track)? +image\n", next(lines))
        return bool(header) and all(map(row.fullmatch, lines))


class JsonLines(Format):
    """One JSON object for each image."""

    def text(self, result: Result) -> str:
        width, height = result.found.image_size
        line = {
            "image": str(result.source),
            **({} if result.frame is None else {"frame": result.frame, "time": result.time}),
            "width": width,
            "height": height,
            "detections": [_as_json(each, width, height) for each in result.found],
        }
        return json.dumps(line) + "\n"

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        keys = "image (frame time )?width height detections"
        inner_keys = "label score confidence box component parts"
        inner_keys += "( keypoints)?( corners)?( seen)?( track)?"
        return all(
            _has_keys(entry := _exact_json(line[:-1]), keys)
            and all(
                _has_keys(each, inner_keys + "( area segmentation)?")
                for each in entry["detections"]
            )
            for line in lines
        )


class Coco(Format):
    """COCO's list of results, with one detection on each line."""

    header = "["

    def __init__(self, ids: CocoIds) -> None:
        self._ids = ids
        self._separator = "\n"

    def text(self, result: Result) -> str:
        text = ""
        for detection in result.found:
            x1, y1, x2, y2 = detection.box
            entry: dict[str, Any] = {
                "image_id": self._ids.images.get(result.name, result.name),
                "category_id": self._ids.categories[detection.label],
                "category_name": detection.label,
                "bbox": rounded([x1, y1, x2 - x1, y2 - y1]),
                "score": detection.confidence,
            }
            if detection.track is not None:
                entry["track_id"] = detection.track
            if detection.keypoints is not None:
                points, order = np.array(detection.keypoints), self._ids.keypoints
                entry["keypoints"] = rounded(points if order is None else in_order(points, order))
            if detection.corners is not None:
                entry["corners"] = rounded(detection.corners)
                entry["segmentation"] = [entry["corners"]]
            if detection.cutout is not None:
                size = result.found.image_size
                entry["segmentation"] = run_length.encode(detection.cutout, *size)
            text += self._separator + json.dumps(entry)
            self._separator = ",\n"
        return text

    def footer(self) -> str:
        return "\n]\n"

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        keys = "image_id category_id category_name bbox score( track_id)?"
        keys += "( keypoints)?( corners)?( segmentation)?"
        return next(lines) == "[\n" and all(
            line == "]\n" or _has_keys(_exact_json(line.rstrip(",\n")), keys) for line in lines
        )


class Voc(Format):
    """One class in the development kit's lines, `id confidence x1 y1 x2 y2`.

    The coordinates are 1-based and inclusive. A tracked object's id follows them.
    """

    LINE = re.compile(
        rf".+ [01]\.\d{{{_CONFIDENCE_DIGITS},}}( -?\d+\.\d{{{PIXEL_DIGITS}}}){{4}}"
        r"(?P<track> \d+)?\n"
    )

    def __init__(self, label: str) -> None:
        self._label = label

    def text(self, result: Result) -> str:
        lines = []
        for found in result.found[result.found.label == self._label]:
            exact = np.format_float_positional(found.confidence, min_digits=_CONFIDENCE_DIGITS)
            box = (f"{value:.{PIXEL_DIGITS}f}" for value in np.add(found.box, (1, 1, 0, 0)))
            cells = printable(result.name), exact, *box, *map(str, track_of(found))
            lines.append(" ".join(cells) + "\n")
        return "".join(lines)

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        return all(map(Voc.LINE.fullmatch, lines))


def track_of(detection: Detection) -> list[int]:
    """List the cell that a tracked object adds to its row."""
    return [] if detection.track is None else [detection.track]


def rounded(pixels: Any) -> list[float]:
    """Flatten coordinates into a list, rounded to a thousandth of a pixel."""
    return np.round(pixels, PIXEL_DIGITS).ravel().tolist()


def _as_json(detection: Detection, width: int, height: int) -> dict[str, Any]:
    fields = {name: value for name, value in vars(detection).items() if value is not None}
    if (cutout := fields.pop("cutout", None)) is not None:
        fields |= {"area": cutout.area, "segmentation": run_length.encode(cutout, width, height)}
    return fields


def _exact_json(text: str) -> Any:
    """Parse JSON, but return None unless it is spaced and escaped just as we write it."""
    value = json.loads(text)
    return value if json.dumps(value) == text else None


def _has_keys(entry: Any, pattern: str) -> bool:
    return isinstance(entry, dict) and bool(re.fullmatch(pattern, " ".join(entry)))
