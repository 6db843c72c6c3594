"""A comment near the end of a file, which says that dpm wrote it and as what kind of output.

The comment holds a checksum of the bytes before it. So a file stops being dpm's as soon as
someone edits it, and a document that merely embeds one of dpm's pictures never is dpm's.
"""

import os
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20
_TAIL_BYTES = 64  # No format's ending is longer.


def add_mark(path: Path, kind: str) -> None:
    """Mark a finished file, with the sort of comment that its format has."""
    with path.open("r+b") as file:
        comment, ending = _syntax(file)
        position = file.seek(-len(ending), os.SEEK_END)
        mark = comment(_text(kind, _checksum(file, position)))
        file.write(mark + ending)


def has_mark(path: Path, kind: str) -> bool:
    """Whether the file was marked as this kind of output, and has not changed since."""
    with path.open("rb") as file:
        comment, ending = _syntax(file)
        position = file.seek(0, os.SEEK_END) - len(ending) - len(comment(_text(kind, 0)))
        if position < 0:
            return False
        file.seek(position)
        tail = file.read()
        return (
            kind.encode() in tail
            and tail == comment(_text(kind, _checksum(file, position))) + ending
        )


def _text(kind: str, checksum: int) -> bytes:
    return f"dpm {kind} {checksum:08x}".encode()


def _checksum(file: BinaryIO, length: int) -> int:
    """Read the file's first `length` bytes, and return their CRC-32."""
    file.seek(checksum := 0)
    for start in range(0, length, _BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, length - start)), checksum)
    return checksum


def _syntax(file: BinaryIO) -> tuple[Callable[[bytes], bytes], bytes]:
    """Return how the file's format wraps a comment, and the ending that must stay after it."""
    head = file.read(8)
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    tail = file.read()
    if head.startswith(b"\x89PNG"):
        return _png_text_chunk, tail[-12:]
    if head.startswith(b"\xff\xd8"):  # JPEG
        return lambda text: struct.pack(">2sH", b"\xff\xfe", len(text) + 2) + text, tail[-2:]
    if head[4:] == b"ftyp":  # MP4
        return lambda text: struct.pack(">I4s", len(text) + 8, b"free") + text, b""
    if head.startswith(b"<"):  # HTML, SVG and other XML
        return lambda text: b"<!-- %b -->\n" % text, b""
    if head.startswith(b"%PDF"):
        return lambda text: b"%% %b\n" % text, b"".join(tail.rpartition(b"startxref")[1:])
    if head.startswith(b"\x1f\x8b"):  # Compressed SVG gets one more gzip member.
        return _gzip_member, b""
    # This is a comment in PostScript and TeX. TIFF, WebP, GIF and BMP ignore what follows them.
    return lambda text: b"\n%% %b\n" % text, b""


def _png_text_chunk(text: bytes) -> bytes:
    chunk = b"tEXtSoftware\0" + text
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


def _gzip_member(text: bytes) -> bytes:
    return zlib.compress(b"<!-- %b -->\n" % text, level=0, wbits=31)
