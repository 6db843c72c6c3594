"""Parsing XML that may be damaged, huge or deeply nested."""

from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from dpm.io.datasets.annotations import read_bytes

Element: TypeAlias = etree._Element

# Without `huge_tree`, libxml2 refuses nesting past 256 levels.
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_blank_text=True)


def parse_xml(path: Path, root_tag: str, limit: int) -> Element:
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
    """Found from the start of the file alone. None if that is not XML."""
    parser = etree.XMLPullParser(["start"], resolve_entities=False)
    with suppress(OSError, etree.XMLSyntaxError), path.open("rb") as file:
        parser.feed(file.read(4096).lstrip())
    return next((element.tag for _, element in parser.read_events()), None)
