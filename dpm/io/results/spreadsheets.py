"""Results as CSV that a spreadsheet opens rightly: a row for each detection, or counts."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from dpm.io.results.formats import Format, Result, rounded, track_of
from dpm.io.sources import Source
from dpm.runtime.terminal import printable

CORNER_COLUMNS = tuple(f"corner{number}_{axis}" for number in (1, 2, 3, 4) for axis in "xy")
_DETECTION_COLUMNS = ("label", "confidence", "score", "x1", "y1", "x2", "y2")
_PLACE_COLUMNS = ("image", "frame", "time")
_SCORE_DIGITS = 6
_BYTE_ORDER_MARK = "\ufeff"
TEXT_CELL = '"(?:[^"]|"")*"'

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""
    \s*[=+\-@'\#\uff1d\uff0b\uff0d\uff20]  # A formula, an error value, or our own escape.
    | \s*(true|false)\s*$
    | (?!(0|[1-9][0-9]{{0,10}})$)  # A short whole number is shown just as it is written.
      (?=.*\d)  # Other numbers, and dates, times, percentages and prices, are not.
      (\d | \W | (?<=[\d.])[et](?=[-+\d]) | (?<=[\d\s])[ap]m | (?<=\d\s)[ap] | {_MONTH})+$
    """,
    re.IGNORECASE | re.VERBOSE,
)


def escaped(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would calculate or convert."""
    name = printable(name)
    return f"'{name}" if _NOT_KEPT_AS_TEXT.match(name) else name


def unescaped(cell: str) -> str:
    """Undo `escaped`."""
    return cell[1:] if cell.startswith("'") and _NOT_KEPT_AS_TEXT.match(cell[1:]) else cell


class _Sheet(Format):
    """Each row starts with its image, and with its frame and time if rows can be for frames."""

    def __init__(
        self,
        sources: Sequence[Source],
        labels: Sequence[str],
        columns: list[str],
        by_frame: bool = True,
    ) -> None:
        has_frames = by_frame and any(source.is_video or source.sequence for source in sources)
        self._places = 3 if has_frames else 1
        names = [*labels, *columns, *map(str, sources)]
        # Excel needs the mark to read UTF-8. Without accents, it would only trouble programs.
        mark = "" if all(map(str.isascii, names)) else _BYTE_ORDER_MARK
        self.header = mark + csv_lines([[*_PLACE_COLUMNS[: self._places], *columns]])

    def _rows(self, result: Result, rows: Iterable[list[Any]]) -> str:
        place = [escaped(str(result.source)), result.frame, result.time][: self._places]
        return csv_lines([*place, *row] for row in rows)


class Csv(_Sheet):
    """A row for each detection."""

    def __init__(
        self,
        sources: Sequence[Source],
        labels: Sequence[str],
        oriented: bool = False,
        masks: bool = False,
        keypoints: Sequence[str] = (),
        tracked: bool = False,
    ) -> None:
        columns = [*_DETECTION_COLUMNS, *["track"] * tracked]
        columns += [*CORNER_COLUMNS * oriented, *["area"] * masks]
        columns += [escaped(f"{name}_{each}") for name in keypoints for each in ("x", "y", "score")]
        super().__init__(sources, labels, columns)

    def text(self, result: Result) -> str:
        rows = (
            [
                escaped(each.label),
                float(f"{each.confidence:.{_SCORE_DIGITS}g}"),  # Faint ones keep their order.
                round(each.score, _SCORE_DIGITS),
                *rounded(each.box),
                *track_of(each),
                *rounded(each.corners or []),
                *([] if each.cutout is None else [each.cutout.area]),
                *rounded(each.keypoints or []),
            ]
            for each in result.found
        )
        return self._rows(result, rows)

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        header = "".join(f',"{name}"' for name in _DETECTION_COLUMNS)
        header += rf'(,{TEXT_CELL}(?<=_[xy]")|,{TEXT_CELL}(?<=_score")|,"area"|,"track")*'
        return _is_sheet(lines, header, rf",{TEXT_CELL}(,[-+.\de]+)+")


class Counts(_Sheet):
    """A row for each image or frame, and a column for each class."""

    def __init__(
        self, sources: Sequence[Source], labels: Sequence[str], by_frame: bool = True
    ) -> None:
        self._labels = labels
        columns = [f"{each} count" if each in _PLACE_COLUMNS else escaped(each) for each in labels]
        super().__init__(sources, labels, columns, by_frame)

    def text(self, result: Result) -> str:
        counts = Counter(result.found.label.tolist())
        return self._rows(result, [[counts[label] for label in self._labels]])

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        return _is_sheet(lines, f"(,{TEXT_CELL})+", r"(,\d+)+")


class DistinctCounts(Counts):
    """A row for each video or lone image, with the number of tracked objects of each class."""

    def __init__(self, sources: Sequence[Source], labels: Sequence[str]) -> None:
        super().__init__(sources, labels, by_frame=False)
        self._video: Source | None = None
        self._objects: dict[int | None, str] = {}

    def text(self, result: Result) -> str:
        """Count the result's objects, and give the row of the video before, if that has ended."""
        video, row = result.source.sequence or result.source, ""
        if video != self._video:
            row, self._video, self._objects = self.footer(), video, {}
        self._objects |= {each.track: each.label for each in result.found}
        return row

    def footer(self) -> str:
        counts = Counter(self._objects.values())
        row = [escaped(str(self._video)), *(counts[label] for label in self._labels)]
        return csv_lines([row]) if self._video else ""


def _is_sheet(lines: Iterator[str], header: str, row: str) -> bool:
    """Match what follows the place's columns. Spreadsheets do not quote all text, as we do."""
    start = re.fullmatch(f'{_BYTE_ORDER_MARK}?"image"(,"frame","time")?{header}\r\n', next(lines))
    place = TEXT_CELL + (r'(,""|,[-.\de]+){2}' if start and start[1] else "")
    return bool(start) and all(map(re.compile(f"{place}{row}\r\n").fullmatch, lines))


def csv_lines(rows: Iterable[list[Any]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
