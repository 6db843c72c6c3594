"""Writing results as they arrive, to a file that is complete or absent, or to a stream."""

import sys
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self, TextIO

from dpm.errors import DpmError
from dpm.io.files import STANDARD_OUTPUT, explaining_write_errors, is_stream
from dpm.io.outputs import Kind, claim, holds_something, keep_aside, writing
from dpm.io.results.deeplabcut import DeepLabCut
from dpm.io.results.formats import Coco, Format, JsonLines, Result, Table, Voc
from dpm.io.results.spreadsheets import Counts, Csv
from dpm.runtime.progress import without_progress

_LONGEST_LINE = 1 << 26  # A large file without line breaks is not read whole.


def _is_results(path: Path) -> bool:
    for each in (Table, JsonLines, Coco, Voc, Csv, Counts, DeepLabCut):
        with (
            suppress(ValueError, TypeError, RecursionError),
            path.open(encoding="utf-8", newline="") as file,
        ):
            if each.has_form(chain([file.readline(_LONGEST_LINE)], file)):
                return True
    return False


RESULTS = Kind("results file", _is_results)


class Writer:
    """Writes results to `path`, or to standard output if that is None.

    A file takes its place when the `with` block ends, and only if there was any result. If the
    block fails, the results so far are kept, but never in place of earlier ones.
    """

    def __init__(self, path: Path | None, form: Format, force: bool = False) -> None:
        self._path, self._format, self._force = path, form, force
        self._draft: Path | None = None
        self._file: TextIO | None = None
        self._open_files = ExitStack()
        self._failed = False

    def __enter__(self) -> Self:
        return self

    def write(self, result: Result) -> None:
        text = self._format.text(result)
        if self._file is None:
            self._file, text = self._open(), self._format.header + text
        self._emit(text)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        with explaining_write_errors(self._path), self._open_files:
            if self._file and not self._failed:
                self._emit(self._format.footer())
            if self._path and self._draft:
                if error and (self._failed or not _may_be_partial(self._path, error)):
                    if not self._failed:
                        keep_aside(self._draft, self._path, RESULTS)
                    raise error  # This discards the draft.
                claim([self._path], RESULTS, self._force)  # A long run leaves time for changes.

    def _open(self) -> TextIO:
        if self._path is None:
            return sys.stdout
        with explaining_write_errors(self._path):
            if not is_stream(self._path):
                self._draft = self._open_files.enter_context(
                    writing(self._path, RESULTS, self._force)
                )
            file = (self._draft or self._path).open("a", encoding="utf-8", newline="")
            return self._open_files.enter_context(file)

    def _emit(self, text: str) -> None:
        try:
            with (
                explaining_write_errors(self._path or STANDARD_OUTPUT),
                without_progress(self._file),
            ):
                print(text, end="", file=self._file, flush=True)
        except (DpmError, BrokenPipeError):
            self._failed = True
            raise


def _may_be_partial(path: Path, error: BaseException) -> bool:
    """Whether the user stopped the run on purpose, and has no earlier results to lose."""
    return isinstance(error, KeyboardInterrupt) and not holds_something(path)
