"""Reading and writing sequences of frames: videos through PyAV, and the pages of a TIFF."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io import outputs
from dpm.io.decoding.limits import check_size
from dpm.io.decoding.timestamps import timed
from dpm.io.files import explaining_write_errors
from dpm.io.images import as_rgb, naming_faults
from dpm.io.orientation import matrix_turn

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m2v"}
    | {".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts"}
    | {".vob", ".webm", ".wmv", ".y4m"}
)
_TIFF_SUFFIXES = (".tif", ".tiff")
_USUAL_RATE = Fraction(25)  # This is assumed for files that state none.
_TICK = Fraction(1, 90_000)  # This is MPEG's unit of time, in seconds.


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, or one page of a TIFF."""

    number: int
    """Its place in the file, counted from 0."""
    time: float | None
    """The seconds since the first frame. The pages of a TIFF have no time."""
    pixels: np.ndarray
    """The picture as players show it, (height, width, 3) uint8."""


@dataclass
class Video:
    """An open video or TIFF, whose frames can be read once."""

    _pictures: Iterator[tuple[float | None, np.ndarray]]
    length: int | None
    """The number of frames, if the file says."""
    rate: Fraction = _USUAL_RATE
    """The average number of frames per second."""
    fault: DpmError | None = None
    """Why `frames` ended early, if it did. Raising would lose the frames still being searched."""

    def frames(self) -> Iterator[Frame]:
        try:
            for number, (time, pixels) in enumerate(self._pictures):
                yield Frame(number, time, pixels)
        except DpmError as error:
            self.fault = error


def has_frames(path: Path) -> bool:
    """Tell whether a file is a video, or a TIFF of several pages."""
    if path.suffix.lower() in _TIFF_SUFFIXES:
        with suppress(DpmError), _reading_tiff(path) as pages:
            return pages.length != 1
    return path.suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def reading_video(path: Path) -> Iterator[Video]:
    """Open a file for which `has_frames` is true."""
    reading = _reading_tiff if path.suffix.lower() in _TIFF_SUFFIXES else _reading_stream
    with reading(path) as video:
        yield video


@contextmanager
def writing_video(
    path: Path, rate: Fraction, force: bool = False
) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that appends a frame to a drawing: an H.264 video, or a TIFF's pages.

    After an interruption the frames so far make a complete file. After a failure to write, or
    with no frames, `path` is left as it was.
    """
    encoding = _encoding_tiff if path.suffix.lower() in _TIFF_SUFFIXES else _encoding_stream
    ending = ExitStack()
    encode: Callable[[Frame], None] | None = None

    def append(frame: Frame) -> None:
        nonlocal encode
        try:
            with explaining_write_errors(path):
                if encode is None:
                    draft = ending.enter_context(outputs.writing(path, outputs.DRAWING, force))
                    encode = ending.enter_context(encoding(draft, path, rate, frame.pixels.shape))
                encode(frame)
        except Exception:
            with ending:  # The draft sees the error, and is discarded.
                raise

    try:
        yield append
    finally:
        ending.close()


@contextmanager
def _reading_tiff(path: Path) -> Iterator[Video]:
    from dpm.io.decoding.tiff_pages import opened_tiff

    def decoded(pictures: list) -> Iterator[tuple[None, np.ndarray]]:
        for number, picture in enumerate(pictures):
            with naming_faults(f"{path}#{number}"):
                pixels = as_rgb(picture.read())
            yield None, pixels

    with ExitStack() as stack:
        with naming_faults(path):
            pictures = stack.enter_context(opened_tiff(path))
        yield Video(decoded(pictures), len(pictures))


@contextmanager
def _encoding_tiff(draft: Path, path: Path, *_: object) -> Iterator[Callable[[Frame], None]]:
    from tifffile import TiffWriter

    options: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}}

    def encode(frame: Frame) -> None:
        if writer.filehandle.tell() + frame.pixels.nbytes >= 2**32:
            raise DpmError(f"{path}: cannot write: a TIFF holds 4 GB; split the input's pages")
        writer.write(frame.pixels, photometric="rgb", predictor=True, metadata=None, **options)

    with TiffWriter(draft) as writer:
        yield encode


@contextmanager
def _reading_stream(path: Path) -> Iterator[Video]:
    av = _pyav(path)
    # Unless it is told otherwise, PyAV 18 fails on tags that are not UTF-8.
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    with _naming_ffmpeg_faults(path, "read"):
        # FFmpeg would take a relative name such as "12:30.mp4" for a protocol.
        container = av.open(path.absolute(), **lenient)
    with container:
        if (stream := container.streams.best("video")) is None:
            raise DpmError(f"{path}: holds no video")
        rate = stream.average_rate or stream.guessed_rate or _USUAL_RATE
        rate = Fraction(rate.numerator, rate.denominator)
        yield Video(_as_shown(path, stream, rate), stream.frames or None, rate)


def _as_shown(path: Path, stream: Any, rate: Fraction) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame's time, and its picture with square pixels and the right way up."""
    faults = []

    def decoded() -> Iterator[Any]:
        try:
            with _naming_ffmpeg_faults(path, "read"):
                yield from stream.container.decode(stream)
        except DpmError as error:
            faults.append(error)  # It is raised after the frames that `timed` still holds.

    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    time = turn = None
    for frame, time in timed(decoded(), float(1 / rate), stream.container.format.name):
        if time == 0 and (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            turn = matrix_turn(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3))
        with naming_faults(path):
            width = round(frame.width * pixel_aspect)
            check_size(width, frame.height)
            # Instruments put 10 to 14 bits into 16-bit grey, which `as_rgb` knows how to scale.
            layout = "gray16le" if frame.format.name.startswith("gray16") else "rgb24"
            pixels = as_rgb(frame.to_ndarray(width=width, height=frame.height, format=layout))
        yield time, turn.pixels(pixels) if turn else pixels
    if faults or time is None:
        raise faults[0] if faults else DpmError(f"{path}: the video has no frames")


@contextmanager
def _encoding_stream(
    draft: Path, path: Path, rate: Fraction, shape: tuple[int, ...]
) -> Iterator[Callable[[Frame], None]]:
    av = _pyav(path)
    last_tick = -1

    def encode(frame: Frame) -> None:
        nonlocal last_tick
        height, width, _ = frame.pixels.shape
        pixels = np.pad(frame.pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
        picture.pts = last_tick = max(round((frame.time or 0) / _TICK), last_tick + 1)
        picture.time_base = _TICK
        container.mux(stream.encode(picture))

    with _naming_ffmpeg_faults(path, "write"), av.open(draft.absolute(), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        codec = stream.codec_context
        # Players expect colour at half resolution, which needs even sides.
        codec.height, codec.width = (side + side % 2 for side in shape[:2])
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        yield encode
        container.mux(stream.encode())


@contextmanager
def _naming_ffmpeg_faults(path: Path, verb: str) -> Iterator[None]:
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
