"""Videos as upright frames, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io.files import replacing
from dpm.io.images import as_rgb

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}
)
_USUAL_RATE = Fraction(25)  # For files that state none.
_TICK = Fraction(1, 90_000)  # MPEG's unit of time, in seconds.


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    """From 0."""
    time: float
    """Seconds since the first frame. Phones vary their frame rate."""
    pixels: np.ndarray
    """(height, width, 3) uint8, upright."""


class Video:
    """An open video, to be read once."""

    def __init__(self, path: Path, stream: Any) -> None:
        self._path, self._stream = path, stream
        self.length: int | None = stream.frames or None
        """The number of frames, if the file says."""
        self.rate: Fraction = stream.average_rate or _USUAL_RATE
        """Average frames per second."""
        self.fault: DpmError | None = None
        """Why `frames` ended early, if it did. Raising would lose the frames still in work."""

    def frames(self) -> Iterator[Frame]:
        start = None
        try:
            with _blaming(self._path, "read"):
                for number, frame in enumerate(self._stream.container.decode(self._stream)):
                    time = float(number / self.rate) if frame.time is None else frame.time
                    start = time if start is None else start
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    yield Frame(number, round(time - start, 6), as_rgb(pixels))
            if start is None:
                raise DpmError(f"{self._path}: the video has no frames")
        except DpmError as error:
            self.fault = error


def has_frames(path: Path) -> bool:
    """Tell whether a file is to be read with `reading_video`."""
    return path.suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def reading_video(path: Path) -> Iterator[Video]:
    av = _pyav(path)
    # PyAV 18, the last for Python 3.11, needs telling not to fail on tags that are not UTF-8.
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    # Absolute, or FFmpeg would take a name such as "12:30.mp4" for a protocol.
    with _blaming(path, "read"):
        container = av.open(path.absolute(), **lenient)
    with container:
        if (stream := container.streams.best("video")) is None:
            raise DpmError(f"{path}: holds no video")
        yield Video(path, stream)


@contextmanager
def writing_video(path: Path, rate: Fraction) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that appends a frame. The frames so far are kept whatever stops us."""
    av = _pyav(path)
    ending = ExitStack()
    stream: Any = None
    last_tick = -1

    def start(height: int, width: int) -> Any:
        draft = ending.enter_context(replacing(path))
        container = ending.enter_context(av.open(draft.absolute(), "w"))
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt, codec.time_base = height, width, "yuv420p", _TICK
        ending.callback(lambda: container.mux(stream.encode()))
        return stream

    def append(frame: Frame) -> None:
        nonlocal stream, last_tick
        # Players expect colour at half resolution, which needs even sides.
        height, width, _ = frame.pixels.shape
        pixels = np.pad(frame.pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        with _blaming(path, "write"):
            stream = stream or start(*pixels.shape[:2])
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
            picture.pts = last_tick = max(round(frame.time / _TICK), last_tick + 1)
            picture.time_base = _TICK
            stream.container.mux(stream.encode(picture))

    try:
        yield append
    finally:
        with _blaming(path, "write"):
            ending.close()


@contextmanager
def _blaming(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except _pyav(path).FFmpegError as error:
        raise DpmError(f"{path}: cannot {verb} the video: {error.strerror}") from error


def _pyav(path: Path) -> Any:
    try:
        import av
    except ImportError:
        raise DpmError(f"{path}: video needs an extra: pip install 'dpm-detector[video]'") from None
    return av
