"""The URLs and cameras that a user names in place of a file."""

import re
import sys
from dataclasses import dataclass, field
from os import PathLike, fspath

from dpm.errors import DpmError

SCHEMES = ("http", "https", "rtmp", "rtmps", "rtsp", "rtsps", "srt", "tcp", "udp")
# A single letter is a drive. `Path` leaves one slash of a URL's two, and so do slips of the hand.
_URL = re.compile(rf"\s*([a-z][a-z\d+.-]+(?=://)|{'|'.join(SCHEMES)}):/+(.*?)\s*", re.I | re.S)
_CAMERA = re.compile(r"camera:([^.]+)|/dev/video\d+|/dev/v4l/.+")


@dataclass(frozen=True)
class Address:
    """A stream or a camera. As text, it holds no password."""

    shown: str
    location: str = field(repr=False)
    """What FFmpeg opens."""
    driver: str | None = None
    """FFmpeg's name of the system's interface to cameras, or None for a URL."""

    def __str__(self) -> str:
        return self.shown


def address_of(text: object) -> Address | None:
    """Recognise a URL or a camera. Only text can be a URL, so the name of a file never is one."""
    if isinstance(text, str) and (url := _URL.fullmatch(text)):
        scheme = url[1].lower()
        return Address(f"{scheme}://{_without_secrets(url[2])}", f"{scheme}://{url[2]}")
    if isinstance(text, str | PathLike) and (camera := _CAMERA.fullmatch(fspath(text))):
        if camera[1] is None:
            return Address(camera[0], camera[0], "v4l2")
        if isinstance(text, str):
            return Address(camera[0], *_device(camera[1]))
    return None


def require_known_scheme(address: Address) -> None:
    """Refuse FFmpeg's other protocols, some of which read files or join several inputs."""
    if address.driver is None and address.location.partition(":")[0] not in SCHEMES:
        raise DpmError(f"{address}: a stream's URL starts with one of: {', '.join(SCHEMES)}")


def _device(name: str) -> tuple[str, str]:
    """Give the location and the driver of a camera, by its number or its name."""
    drivers = {"darwin": (f"{name}:none", "avfoundation"), "win32": (f"video={name}", "dshow")}
    return drivers.get(sys.platform, (f"/dev/video{name}", "v4l2"))


def _without_secrets(rest: str) -> str:
    """Keep the host and the plain start of the path, of a URL without its scheme.

    Cameras take passwords before an "@", in the query, and as NAME=VALUE within the path. People
    do not escape them, so a URL parser would leave pieces of them in the host or the path.
    """
    before, _, rest = rest.rpartition("@")
    if re.search(r"[/?].*=", before, re.S):
        return "..."  # The "@" may be part of a password in the query.
    return re.split(r"/*[?#;&]|/[^/?#;&]*=", rest, maxsplit=1)[0]
