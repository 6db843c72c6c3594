"""Poses in the columns of DeepLabCut's results, which programs for behaviour analysis read."""

import logging
import re
from collections.abc import Iterator, Sequence

from dpm.io.results.formats import Format, Result, rounded
from dpm.io.results.spreadsheets import TEXT_CELL, csv_lines, escaped
from dpm.io.sources import Source

log = logging.getLogger("dpm")


class DeepLabCut(Format):
    """A row for each image or frame, with the x, y and likelihood of one animal's keypoints."""

    def __init__(self, sources: Sequence[Source], names: Sequence[str]) -> None:
        self._by_number, self._count, self._warned = len(sources) == 1, len(names), False
        self.header = csv_lines(
            [
                ["scorer", *["dpm"] * 3 * len(names)],
                ["bodyparts", *(escaped(name) for name in names for _ in range(3))],
                ["coords", *["x", "y", "likelihood"] * len(names)],
            ]
        )

    def text(self, result: Result) -> str:
        place: int | str = escaped(f"{result.source}{result.frame_tag}")
        if self._by_number and result.frame is not None:
            place = result.frame
        keypoints = result.found.keypoints
        if keypoints is None or not len(keypoints):
            return csv_lines([[place, *[None, None, 0.0] * self._count]])
        if len(keypoints) > 1 and not self._warned:
            log.warning(
                "%s: has %d poses, and this format keeps only the most confident; csv keeps all",
                *(result.name, len(keypoints)),
            )
            self._warned = True
        # DeepLabCut has a pixel's centre at a whole number.
        return csv_lines([[place, *rounded(keypoints[0] - (0.5, 0.5, 0))]])

    @staticmethod
    def has_form(lines: Iterator[str]) -> bool:
        row = re.compile(rf"({TEXT_CELL}|\d+)(,{TEXT_CELL}|,[-.\d]+)+\r\n")
        is_ours = re.fullmatch('"scorer"(,"dpm")+\r\n', next(lines))
        return bool(is_ours) and all(map(row.fullmatch, lines))
