"""Opening a video, a stream, a camera or a TIFF, and decoding its frames."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from errno import EIO
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io.addresses import SCHEMES, Address, require_known_scheme
from dpm.io.decoding.limits import check_size
from dpm.io.decoding.timestamps import timed
from dpm.io.images import as_rgb, naming_faults
from dpm.io.orientation import Turn, matrix_turn
from dpm.io.video import ffmpeg
from dpm.io.video.frames import TIFF_SUFFIXES, USUAL_RATE, Frame, Video, numbered
from dpm.io.video.live import newest, on_arrival, paced
from dpm.io.video.sound import Sound

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m2v"}
    | {".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts"}
    | {".vob", ".webm", ".wmv", ".y4m"}
)
# A playlist names what else to open. One on disk must not reach the network, nor a URL the disk.
_FILE_OPTIONS = {"protocol_whitelist": "file"}
_URL_PROTOCOLS = ",".join([*SCHEMES, "crypto", "httpproxy", "rtp", "tls"])
_CAMERA_OPTIONS = {"avfoundation": {"framerate": "30"}}  # Most Macs refuse the default of 29.97.
_PLAYLISTS = ("hls", "dash")


def has_frames(path: Path) -> bool:
    """Tell whether a file is a video, or a TIFF of several pages."""
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(DpmError), _reading_tiff(path, 1) as pages:
            return pages.length != 1
    return path.suffix.lower() in VIDEO_SUFFIXES


def reading_video(
    source: Path | Address, every: int = 1, with_sound: bool = False
) -> AbstractContextManager[Video]:
    """Open an address, or a file for which `has_frames` is true, to read one frame in `every`."""
    if isinstance(source, Path) and source.suffix.lower() in TIFF_SUFFIXES:
        return _reading_tiff(source, every)
    return _reading_stream(source, every, with_sound)


@contextmanager
def _reading_tiff(path: Path, every: int) -> Iterator[Video]:
    from dpm.io.decoding.tiff_pages import opened_tiff

    def decoded(pictures: list) -> Iterator[Frame]:
        for number, picture in numbered(pictures, every):
            with naming_faults(f"{path}#{number}"):
                pixels = as_rgb(picture.read())
            yield Frame(number, None, pixels)

    with ExitStack() as stack:
        with naming_faults(path):
            pictures = stack.enter_context(opened_tiff(path))
        yield Video(decoded(pictures), len(pictures), every=every)


@contextmanager
def _reading_stream(source: Path | Address, every: int, with_sound: bool) -> Iterator[Video]:
    with ExitStack() as stack:
        container = stack.enter_context(_opened(source))
        if (stream := container.streams.best("video")) is None:
            raise DpmError(f"{source}: holds no video")
        is_live = isinstance(source, Address) and not _is_recording(container)
        sound = Sound.of(container) if with_sound else None
        decoder = _Decoder(source, stream, sound, is_live)
        length, chosen = stream.frames or None, numbered(decoder.timed_frames(), every)
        if is_live:
            latest = newest(chosen, source=stack.pop_all())
            length, chosen = None, stack.enter_context(latest)
        frames = (Frame(number, time, decoder.as_shown(each)) for number, (each, time) in chosen)
        yield Video(frames, length, decoder.rate, is_live, sound, every)


def _opened(source: Path | Address) -> Any:
    av = ffmpeg.pyav(source)
    # Unless it is told otherwise, PyAV 18 fails on tags that are not UTF-8.
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    with ffmpeg.naming_ffmpeg_faults(source, "read"):
        if isinstance(source, Path):
            # FFmpeg would take a relative name such as "12:30.mp4" for a protocol.
            return av.open(source.absolute(), container_options=_FILE_OPTIONS, **lenient)
        require_known_scheme(source)
        if source.driver and source.driver not in av.formats_available:
            raise DpmError(f"{source}: this build of PyAV cannot open such a camera")
        options = _CAMERA_OPTIONS.get(source.driver, {}) if source.driver else _url_options()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*did not use these options")
            return av.open(
                source.location,
                format=source.driver,
                container_options=options,
                timeout=ffmpeg.TIMEOUT,
                **lenient,
            )


def _url_options() -> dict[str, str]:
    """Give FFmpeg's options for every kind of stream. Each kind uses some of them."""
    import ssl

    # PyAV's wheels look for the trusted certificates where few systems keep them.
    certificates = ssl.get_default_verify_paths().cafile
    return {
        "protocol_whitelist": _URL_PROTOCOLS,
        "tls_verify": "1",
        **({"ca_file": certificates} if certificates else {}),
        "rtsp_flags": "prefer_tcp",  # Over UDP, a busy machine loses packets.
        "analyzeduration": "500000",  # The frames of these first microseconds come too late.
    }


def _is_recording(container: Any) -> bool:
    """Whether a URL leads to something with a known end, which waits for us as a file does."""
    if container.format.name in (*_PLAYLISTS, "rtsp"):
        return bool(container.duration)
    return (container.size or 0) > 0


class _Decoder:
    """Decodes all the frames of a stream, and converts those that are wanted."""

    def __init__(self, source: object, stream: Any, sound: Sound | None, is_live: bool) -> None:
        self._source, self._stream, self._sound, self._is_live = source, stream, sound, is_live
        self._av = ffmpeg.pyav(source)
        rate = stream.average_rate or stream.guessed_rate or USUAL_RATE
        self.rate = Fraction(rate.numerator, rate.denominator)
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._turn: Turn | None = None
        self._fault: DpmError | None = None
        # Setting one up takes longer than converting a frame, so all frames share this one.
        self._converter = self._av.video.reformatter.VideoReformatter()

    def timed_frames(self) -> Iterator[tuple[Any, float]]:
        """Yield each PyAV frame with its time."""
        form, period = self._stream.container.format, float(1 / self.rate)
        frames = timed(self._decoded(), period, form.name, may_wait=not self._is_live)
        if self._is_live and form.flags & self._av.format.Flags.no_timestamps.value:
            frames = on_arrival(self._decoded())
        elif self._is_live and form.name in _PLAYLISTS:
            frames = paced(frames)
        time = None
        for frame, time in frames:
            if time == 0 and (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
                self._turn = matrix_turn(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3))
            yield frame, time
        if self._fault or time is None:
            raise self._fault or DpmError(f"{self._source}: the video has no frames")

    def as_shown(self, frame: Any) -> np.ndarray:
        """Give a frame's picture with square pixels, and the right way up."""
        with naming_faults(self._source):
            width = round(frame.width * self._pixel_aspect)
            check_size(width, frame.height)
            # Instruments put 10 to 14 bits into 16-bit grey, which `as_rgb` knows how to scale.
            layout = "gray16le" if frame.format.name.startswith("gray16") else "rgb24"
            converted = self._converter.reformat(frame, width, frame.height, layout)
            pixels = as_rgb(converted.to_ndarray())
        return self._turn.pixels(pixels) if self._turn else pixels

    def _decoded(self) -> Iterator[Any]:
        try:
            with ffmpeg.naming_ffmpeg_faults(self._source, "read"):
                for packet in self._packets():
                    if self._sound and packet.stream is self._sound.stream:
                        self._sound.read(packet)
                    else:
                        yield from self._frames_in(packet)
        except DpmError as error:
            self._fault = error  # It is raised after the frames that `timed` still holds.

    def _packets(self) -> Iterator[Any]:
        streams = [self._stream, self._sound.stream] if self._sound else [self._stream]
        try:
            yield from self._stream.container.demux(streams)
        except self._av.FFmpegError as error:
            # A web server ends a stream by hanging up, which FFmpeg reports as this error.
            if not (self._is_live and error.errno == EIO and str(self._source).startswith("http")):
                raise

    def _frames_in(self, packet: Any) -> list[Any]:
        try:
            frames = packet.decode()
        except self._av.error.InvalidDataError:
            if self._is_live:  # It may be joined between two key frames, and may lose packets.
                return []
            raise
        if frames and self._sound and self._sound.origin is None:
            self._sound.origin = frames[0].time or 0
        return frames
