"""Text that shares a terminal with a progress bar, and that may come from anyone's files."""

import re
import shutil
import sys

# Control codes, line separators, changes of writing direction, and undecodable bytes in paths.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return _NOT_TEXT.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: list[list[str]], gap: int) -> list[str]:
    """A table's lines: the first column to the left, the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    space = " " * gap
    return [space.join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]


def erase_progress() -> None:
    """Blank the line on which a progress bar may stand. The bar redraws itself further down."""
    if sys.stderr.isatty():
        blank = " " * (shutil.get_terminal_size().columns - 1)
        print(f"\r{blank}\r", end="", file=sys.stderr, flush=True)
