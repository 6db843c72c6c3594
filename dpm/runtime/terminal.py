"""Text for a terminal, which may hold names from anyone's files."""

import re

# These are control codes, line separators, changes of writing direction and undecodable bytes.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey, so that the text shows as one line."""
    return _NOT_TEXT.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: list[list[str]], gap: int) -> list[str]:
    """Lay out a table, with its first column aligned to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    space = " " * gap
    return [space.join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
