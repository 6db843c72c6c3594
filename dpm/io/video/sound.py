"""Carrying a video's sound over to its drawing."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from dpm.io.decoding.timestamps import longest_gap

_SAMPLE_RATE = 48_000
_BITS_PER_CHANNEL = 96_000  # This many each second make no audible loss in AAC.
_LONGEST_PAUSE_AT_END = 10  # After the last frame, a longer one is taken for a damaged stamp.


class Sound:
    """The sound that has been read along with the frames, and has not been written yet."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.origin: float | None = None
        """The stamp of the first frame of the picture, in seconds."""
        self._layout = "mono" if stream.codec_context.channels == 1 else "stereo"
        self._longest_gap = longest_gap(stream.container.format.name)
        self._waiting: deque[Any] = deque()
        self._end: float | None = None  # The sound so far lasts until this time of the drawing.
        self._filters: Any = None
        self._form: tuple = ()
        self._samples = 0

    @classmethod
    def of(cls, container: Any) -> "Sound | None":
        """Choose the main one of the sound tracks that can be decoded, if there is any."""
        streams = filter(None, [container.streams.best("audio"), *container.streams.audio])
        return next((cls(stream) for stream in streams if stream.codec_context), None)

    def read(self, packet: Any) -> None:
        """Decode one of the stream's packets. A damaged one becomes silence."""
        import av

        with suppress(av.FFmpegError):
            self._waiting.extend(packet.decode())

    def add_stream(self, container: Any) -> Any:
        """Add an AAC stream, which every player knows, to the file that is being written."""
        bit_rate = _BITS_PER_CHANNEL * (1 if self._layout == "mono" else 2)
        return container.add_stream("aac", _SAMPLE_RATE, layout=self._layout, bit_rate=bit_rate)

    def until(self, time: float | None) -> Iterator[Any]:
        """Yield the sound up to a time of the drawing, or all that is left, ready to encode."""
        while self._waiting:
            start = self._start(piece := self._waiting[0])
            if start > ((self._end or 0) + _LONGEST_PAUSE_AT_END if time is None else time):
                break
            self._waiting.popleft()
            self._end = start + piece.samples / piece.sample_rate
            piece.pts = round(start * piece.sample_rate)
            piece.time_base = Fraction(1, piece.sample_rate)
            for resampled in self._resampled(piece):
                resampled.pts, resampled.time_base = self._samples, Fraction(1, _SAMPLE_RATE)
                self._samples += resampled.samples
                yield resampled

    def _start(self, piece: Any) -> float:
        """Place a piece on the drawing's clock. Where two recordings were joined, it runs on."""
        if piece.time is None:
            return self._end or 0
        start = piece.time - (self.origin or 0)
        if self._end is not None and not -0.5 < start - self._end < self._longest_gap:
            self.origin, start = piece.time - self._end, self._end
        return start

    def _resampled(self, piece: Any) -> Iterator[Any]:
        """Convert a piece, and pad or trim the sound so that it follows its stamps."""
        from av.filter import Graph

        rate, layout, form = piece.sample_rate, piece.layout.name, piece.format.name
        if (rate, layout, form) != self._form:  # A broadcast may change these midway.
            self._form, self._filters = (rate, layout, form), (graph := Graph())
            first = self._samples * rate // _SAMPLE_RATE
            graph.link_nodes(
                graph.add_abuffer(None, rate, form, layout, time_base=piece.time_base),
                graph.add("aresample", f"async=1:first_pts={first}"),
                graph.add("aformat", f"fltp:{_SAMPLE_RATE}:{self._layout}"),
                graph.add("abuffersink"),
            ).configure()
        self._filters.push(piece)
        with suppress(BlockingIOError):  # The filters want the next piece.
            while True:
                yield self._filters.pull()
