"""Writing a drawing frame by frame, as an H.264 video or as the pages of a TIFF."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io import outputs
from dpm.io.files import explaining_write_errors
from dpm.io.video.ffmpeg import naming_ffmpeg_faults, pyav
from dpm.io.video.frames import TIFF_SUFFIXES, Frame
from dpm.io.video.sound import Sound

_TICK = Fraction(1, 90_000)  # This is MPEG's unit of time, in seconds.

Encode = Callable[[Frame], None]


@contextmanager
def writing_video(
    path: Path, rate: Fraction, force: bool = False, sound: Sound | None = None
) -> Iterator[Encode]:
    """Yield a function that appends a frame to a drawing. Frames without a time follow at `rate`.

    After an interruption the frames so far make a complete file, which is put beside any earlier
    one. After a failure to write, or with no frames, `path` is left as it was.
    """
    placing, encoding = ExitStack(), ExitStack()
    draft: Path | None = None
    encode: Encode | None = None

    def append(frame: Frame) -> None:
        nonlocal draft, encode
        try:
            with explaining_write_errors(path):
                if encode is None:
                    draft = placing.enter_context(outputs.writing(path, outputs.DRAWING, force))
                    encode = encoding.enter_context(
                        _encoding_tiff(draft, path)
                        if path.suffix.lower() in TIFF_SUFFIXES
                        else _encoding_stream(draft, path, rate, frame.pixels.shape, sound)
                    )
                encode(frame)
        except Exception:
            encode = None
            with placing, encoding:  # The draft sees the error, and is discarded.
                raise

    try:
        yield append
    except BaseException:
        with placing:
            encoding.close()
            if not (draft and encode):
                raise
            if outputs.holds_something(path):
                outputs.keep_aside(draft, path, outputs.DRAWING)
                raise  # This discards the draft.
        raise
    with placing:
        encoding.close()


@contextmanager
def _encoding_tiff(draft: Path, path: Path) -> Iterator[Encode]:
    from tifffile import TiffWriter

    options: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}}

    def encode(frame: Frame) -> None:
        if writer.filehandle.tell() + frame.pixels.nbytes >= 2**32:
            raise DpmError(f"{path}: cannot write: a TIFF holds 4 GB; split the input's pages")
        writer.write(frame.pixels, photometric="rgb", predictor=True, metadata=None, **options)

    with TiffWriter(draft) as writer:
        yield encode


@contextmanager
def _encoding_stream(
    draft: Path, path: Path, rate: Fraction, shape: tuple[int, ...], sound: Sound | None
) -> Iterator[Encode]:
    av = pyav(path)
    converter = av.video.reformatter.VideoReformatter()
    last_tick = -1

    def encode(frame: Frame) -> None:
        nonlocal last_tick
        height, width, _ = (pixels := frame.pixels).shape
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
        picture = converter.reformat(picture, codec.width, codec.height, codec.pix_fmt)
        time = float(frame.number / rate) if frame.time is None else frame.time
        picture.pts = last_tick = max(round(time / _TICK), last_tick + 1)
        picture.time_base = _TICK
        container.mux(stream.encode(picture))
        encode_sound(time)

    def encode_sound(time: float | None) -> None:
        for piece in sound.until(time) if sound else ():
            container.mux(audio.encode(piece))

    with naming_ffmpeg_faults(path, "write"), av.open(draft.absolute(), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        codec = stream.codec_context
        # Players expect colour at half resolution, which needs even sides.
        codec.height, codec.width = (side + side % 2 for side in shape[:2])
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        audio: Any = sound.add_stream(container) if sound else None
        yield encode
        encode_sound(None)
        for each in container.streams:
            container.mux(each.encode())
