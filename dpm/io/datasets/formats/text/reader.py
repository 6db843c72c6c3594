"""Reading text files of labels, each of which describes one image."""

import itertools
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dpm.io.datasets.annotations import Annotation, Findings, LabelledBox
from dpm.io.datasets.formats.text import pixel_rows
from dpm.io.datasets.formats.text.yolo_rows import Classes, Row, RowStyle
from dpm.io.datasets.parsing import read_lines, start_of

YOLO, DOTA, KITTI = "YOLO text", "DOTA text", "KITTI text"

_YOLO_ROW = re.compile(r"[\d.]+(\s+[-+\d.,eE]+){4}")
_PIXEL_READERS: dict[str, Callable[[list[str]], LabelledBox]] = {
    DOTA: pixel_rows.read_dota,
    KITTI: pixel_rows.read_kitti,
}


def format_of_file(file: Path) -> str | None:
    """The format of a file's first row, or None if that is not a label."""
    line = start_of(file).partition("\n")[0]
    name = _format_of(file, line)
    return name if line and (name != YOLO or _YOLO_ROW.match(line)) else None


def _format_of(file: Path, first_line: str) -> str:
    in_dotas_folder = file.parent.name.lower() == "labeltxt"
    if in_dotas_folder or any(
        each.match(first_line) for each in (pixel_rows.DOTA_HEADER, pixel_rows.DOTA_ROW)
    ):
        return DOTA
    return KITTI if pixel_rows.KITTI_ROW.match(first_line) else YOLO


def read_text_labels(
    pairs: Iterable[tuple[Path, Path]], classes: Classes, findings: Findings
) -> Iterator[Annotation]:
    """Read each label file, which is paired with its image."""
    if classes.names:
        ids = itertools.takewhile(classes.names.__contains__, itertools.count())
        findings.class_names = [classes.names[each] for each in ids]
    annotations, yolo_rows = [], []
    for file, image in pairs:
        with findings.reading(file):
            lines = {
                at: text for at, line in enumerate(read_lines(file), 1) if (text := line.strip())
            }
            read = _PIXEL_READERS.get(_format_of(file, next(iter(lines.values()), "")))
            annotation = Annotation(file, image.stem, image, [], relative=read is None)
            rows: dict[Row, int] = {}
            for at, line in lines.items():
                with _naming_line(at, line):
                    if read is None:
                        if rows.setdefault(Row.parse(line.split()), at) != at:
                            findings.tally("repeated rows are read once", file)
                    elif not pixel_rows.DOTA_HEADER.match(line):
                        annotation.objects.append(read(line.split()))
            annotations.append(annotation)
            yolo_rows.append({row: (at, lines[at]) for row, at in rows.items()})

    long_rows = [row for each in yolo_rows for row in each if len(row.values) > 4]
    style = RowStyle(long_rows, classes.keypoint_shape)
    for annotation, located in zip(annotations, yolo_rows, strict=True):
        with findings.reading(annotation.source):
            for row, where in located.items():
                with _naming_line(*where):
                    found, is_prediction = style.read(row, classes.name(row.class_id))
                if is_prediction:
                    text = "rows whose last values are dropped as a confidence or a track id"
                    findings.tally(text, annotation.source)
                if found.points is not None and found.label not in findings.skeletons:
                    skeleton = classes.skeleton(row.class_id, len(found.points))
                    findings.add_skeleton(found.label, skeleton)
                elif found.points is not None:
                    _require_length(found.label, len(found.points), findings)
                annotation.objects.append(found)
            yield annotation


def _require_length(label: str, count: int, findings: Findings) -> None:
    if (earlier := len(findings.skeletons[label].names)) != count:
        raise ValueError(f"{label!r} has {count} keypoints here, but {earlier} in other files")


@contextmanager
def _naming_line(at: int, line: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {at}, {reprlib.repr(line)}: {error}") from error
