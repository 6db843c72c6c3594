"""Results as a table, JSON lines, COCO JSON or VOC text, written as they arrive."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from dpm.errors import DpmError
from dpm.io import run_length
from dpm.io.files import class_files
from dpm.io.results.coco_ids import CocoIds
from dpm.io.sources import Source
from dpm.runtime.terminal import erase_progress, printable
from dpm.structures.detections import Detection, Detections

_PIXEL_DIGITS = 3


@dataclass(frozen=True)
class Result:
    """What was found in one image, or in one frame of a video."""

    source: Source
    found: Detections
    frame: int | None = None
    time: float | None = None

    @property
    def frame_tag(self) -> str:
        return "" if self.frame is None else f"#{self.frame}"

    @property
    def name(self) -> str:
        return self.source.name + self.frame_tag


class Writer:
    """Writes to `output`, or to standard output. No file is touched before the first result."""

    def __init__(self, output: Path | None) -> None:
        self.paths = [output]
        self._files: dict[Path, TextIO] = {}
        self._open_files = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with _blaming(self.paths[0]):
            self._open_files.close()

    def write(self, result: Result) -> None:
        raise NotImplementedError

    def _emit(self, text: str, to: int = 0) -> None:
        """Append to `paths[to]` and flush, so that an interrupted run keeps whole results."""
        path = self.paths[to]
        if path is None and sys.stdout.isatty():
            erase_progress()
        with _blaming(path):
            print(text, end="", file=self._file(path) if path else sys.stdout, flush=True)

    def _file(self, path: Path) -> TextIO:
        if path not in self._files:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._files[path] = self._open_files.enter_context(path.open("w", encoding="utf-8"))
        return self._files[path]


class TableWriter(Writer):
    """For people. The image comes last, since its width is not known beforehand."""

    def __init__(self, output: Path | None, labels: Sequence[str]) -> None:
        super().__init__(output)
        width = max(len(printable(label)) for label in ["label", *labels])
        self._row = (
            f"{{:<{width}}}  {{:>10}}  {{:>6}}  {{:>5}} {{:>5}} {{:>5}} {{:>5}}  {{}}\n".format
        )
        self._header = self._row("label", "confidence", "score", "x1", "y1", "x2", "y2", "image")

    def write(self, result: Result) -> None:
        image = printable(f"{result.source.path}{result.frame_tag}")
        rows = []
        for found in result.found:
            figures = f"{found.confidence:.2f}", f"{found.score:.2f}", *map(round, found.box)
            rows.append(self._row(printable(found.label), *figures, image))
            if found.keypoints and result.found.skeleton:
                names = map(printable, result.found.skeleton.names)
                rows += [
                    f"  {name:<18} {x:7.1f} {y:7.1f}\n"
                    for name, (x, y, _) in zip(names, found.keypoints, strict=True)
                ]
        rows = rows or [self._row(*"-" * 7, image)]
        self._emit(self._header + "".join(rows))
        self._header = ""


class JsonLinesWriter(Writer):
    def write(self, result: Result) -> None:
        width, height = result.found.image_size
        line = {
            "image": str(result.source.path),
            **({} if result.frame is None else {"frame": result.frame, "time": result.time}),
            "width": width,
            "height": height,
            "detections": [_as_json(each, width, height) for each in result.found],
        }
        self._emit(json.dumps(line) + "\n")


class CocoWriter(Writer):
    """One JSON list, which is closed also after an interruption."""

    def __init__(self, output: Path | None, ids: CocoIds) -> None:
        super().__init__(output)
        self._ids = ids
        self._opened = False
        self._separator = "\n"

    def write(self, result: Result) -> None:
        text = "" if self._opened else "["
        for detection in result.found:
            x1, y1, x2, y2 = detection.box
            entry: dict[str, Any] = {
                "image_id": self._ids.images.get(result.name, result.name),
                "category_id": self._ids.categories[detection.label],
                "category_name": detection.label,
                "bbox": [round(value, _PIXEL_DIGITS) for value in (x1, y1, x2 - x1, y2 - y1)],
                "score": detection.confidence,
            }
            if detection.keypoints is not None:
                entry["keypoints"] = np.round(detection.keypoints, _PIXEL_DIGITS).ravel().tolist()
            if detection.cutout is not None:
                entry["segmentation"] = run_length.encode(
                    detection.cutout, *result.found.image_size
                )
            text += self._separator + json.dumps(entry)
            self._separator = ",\n"
        self._emit(text)
        self._opened = True

    def __exit__(self, *_: object) -> None:
        try:
            if self._opened:
                self._emit("\n]\n")
        finally:
            super().__exit__()


class VocWriter(Writer):
    """The development kit's lines, `id confidence x1 y1 x2 y2`: 1-based, inclusive, and classless.

    So `output` is a folder with a file per class, unless there is one class only.
    """

    def __init__(self, output: Path | None, labels: Sequence[str]) -> None:
        super().__init__(output)
        self._labels = labels
        if len(labels) > 1 or (output and output.is_dir()):
            if output is None:
                raise DpmError("the voc format has a file per class: name their folder with -o")
            self.paths = [*class_files(output, labels, ".txt")]

    def write(self, result: Result) -> None:
        lines: dict[str, list[str]] = {label: [] for label in self._labels}
        for detection in result.found:
            x1, y1, x2, y2 = detection.box
            box = " ".join(f"{value:.{_PIXEL_DIGITS}f}" for value in (x1 + 1, y1 + 1, x2, y2))
            lines[detection.label].append(
                f"{printable(result.name)} {detection.confidence} {box}\n"
            )
        for number, label in enumerate(self._labels):
            self._emit("".join(lines[label]), to=number)


def _as_json(detection: Detection, width: int, height: int) -> dict[str, Any]:
    fields = {name: value for name, value in vars(detection).items() if value is not None}
    if (cutout := fields.pop("cutout", None)) is not None:
        fields |= {"area": cutout.area, "segmentation": run_length.encode(cutout, width, height)}
    return fields


@contextmanager
def _blaming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, which is no fault.
    except OSError as error:
        raise DpmError(f"{path or 'standard output'}: cannot write: {error.strerror}") from error
