"""Loading PyAV, and explaining its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dpm.errors import DpmError

TIMEOUT = 10
"""The seconds for which a stream may stay silent."""


def pyav(source: object) -> Any:
    """Import PyAV, or say that `source` needs it."""
    try:
        import av
    except ImportError:
        advice = "video needs an extra: pip install 'dpm-detector[video]'"
        raise DpmError(f"{source}: {advice}") from None
    return av


@contextmanager
def naming_ffmpeg_faults(source: object, verb: str) -> Iterator[None]:
    """Name `source` in FFmpeg's errors. Those are not chained, since they hold the whole URL."""
    av = pyav(source)
    try:
        yield
    except av.FFmpegError as error:
        is_late = isinstance(error, av.error.ExitError)
        reason = f"nothing came for {TIMEOUT} seconds" if is_late else error.strerror
        raise DpmError(f"{source}: cannot {verb} the video: {reason}") from None
