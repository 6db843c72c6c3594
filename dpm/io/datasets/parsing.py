"""Parsing text, XML and JSON files that may be damaged, huge or deeply nested.

Every fault is raised as ValueError or OSError, to which the caller adds the file's name.
"""

import csv
import json
import math
import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

MEGABYTE = 2**20

Element: TypeAlias = etree._Element

# Without `huge_tree`, libxml2 refuses nesting past 256 levels.
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_blank_text=True)
_START_BYTES = 4096
_YES = {"1", "true", "yes"}
_NO = {"", "0", "false", "no", "unspecified", "unknown", "none", "null", "n/a"}


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"larger than the limit of {limit // MEGABYTE} MB for such a file")
        return file.read()


def read_lines(path: Path, limit: int = 64 * MEGABYTE) -> list[str]:
    """The lines of a file in UTF-8 or UTF-16."""
    data = read_bytes(path, limit)
    return data.decode(json.detect_encoding(data)).splitlines()


def read_table(path: Path, delimiter: str, skipped: int = 0) -> dict[int, list[str]]:
    """The stripped cells of each row that has any, by its number, after `skipped` lines."""
    lines = (f"{line}\n" for line in read_lines(path)[skipped:])
    try:
        rows = [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=delimiter)]
    except csv.Error as error:
        raise ValueError(f"not a readable table: {error}") from error
    return {at: row for at, row in enumerate(rows, skipped + 1) if any(row)}


def start_of(path: Path) -> str:
    """Enough of a file's text to tell its format. It is empty if the file cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_START_BYTES)
        return start.decode(json.detect_encoding(start), "ignore").lstrip()
    return ""


def parse_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, 1024 * MEGABYTE))
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply to be a file of labels") from error


@contextmanager
def expecting(format_name: str) -> Iterator[None]:
    """Turn the errors that come from a wrong structure of parsed data into ValueError."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"not in the form of {format_name}: {cause}") from error


def parse_xml(path: Path, root_tag: str, limit: int = 256 * MEGABYTE) -> Element:
    """The root element of a file of at most `limit` bytes."""
    try:
        root = etree.fromstring(read_bytes(path, limit).lstrip(), _PARSER)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"not well-formed XML: {error.msg}") from error
    if root.tag != root_tag:
        raise ValueError(f"the outermost element is <{root.tag}>, not <{root_tag}>")
    if (entity := next(root.iter(etree.Entity), None)) is not None:
        raise ValueError(f"entities such as {entity.text} are not expanded; write the text out")
    return root


def outermost_tag(path: Path) -> str | None:
    """The root element's tag, read from the start of the file, or None if that is not XML."""
    parser = etree.XMLPullParser(["start"], resolve_entities=False)
    with suppress(OSError, etree.XMLSyntaxError), path.open("rb") as file:
        parser.feed(file.read(_START_BYTES).lstrip())
    return next((element.tag for _, element in parser.read_events()), None)


def number(value: Any, meaning: str) -> float:
    """A finite number. `meaning` names the value in the error message."""
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    fault = "missing" if value is None else f"{reprlib.repr(value)}, not a number"
    raise ValueError(f"{meaning} is {fault}")


def numbers(record: Any, *keys: str) -> list[float]:
    """The finite numbers under these keys of a dictionary or of an element's attributes."""
    return [number(record.get(key), key) for key in keys]


def flag(value: Any, meaning: str) -> bool:
    """Read a yes or a no. A value that is absent or unspecified means no."""
    text = str(value or "").strip().lower()
    return text in _YES or (text not in _NO and number(value, meaning) != 0)


def class_name(value: Any) -> str:
    if not isinstance(value, str | int) or not (name := str(value).strip()):
        raise ValueError("an object has no class")
    return name


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """The width and height, or None unless both are numbers. The real size serves as well."""
    try:
        return round(number(width, "width")), round(number(height, "height"))
    except ValueError:
        return None


def describe_fault(where: Path | str, error: Exception) -> str:
    """One line that names the file and the cause."""
    if isinstance(error, UnicodeError):
        return f"{where}: the text is not UTF-8; save it as UTF-8"
    return f"{where}: {' '.join(str(getattr(error, 'strerror', None) or error).split())}"
