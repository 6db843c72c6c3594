import sys
from fractions import Fraction

import numpy as np
import pytest

from dpm.errors import DpmError
from dpm.io.video import Frame, reading_video, writing_video

av = pytest.importorskip("av")


def read_all(path):
    with reading_video(path) as video:
        return list(video.frames())


def test_odd_sizes_and_uneven_times_survive_an_interruption(tmp_path):
    times = [0, 0.04, 0.05, 0.5]
    with pytest.raises(KeyboardInterrupt), writing_video(tmp_path / "a.mp4", Fraction(25)) as add:
        for number, time in enumerate(times):
            add(Frame(number, time, np.full((33, 47, 3), 60 * number, np.uint8)))
        raise KeyboardInterrupt
    frames = read_all(tmp_path / "a.mp4")
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert [frame.pixels.mean() for frame in frames] == pytest.approx([0, 60, 120, 180], abs=4)
    assert frames[0].pixels.shape == (34, 48, 3)


def save(path, pictures, codec="libx264", rate=25, prepare=lambda stream: None, layout="rgb24"):
    with av.open(path, "w") as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(codec, rate, width=width, height=height)
        prepare(stream)
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, layout)))
        container.mux(stream.encode())


def moving_square(count):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    return [np.roll(pixels, step, axis=1) for step in range(count)]


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("flip", [False, True])
def test_the_display_matrix_turns_and_flips(tmp_path, quarter_turns, flip):
    def prepare(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=flip)  # Anticlockwise, as `rot90`.

    save(tmp_path / "a.mov", moving_square(2), prepare=prepare)
    for frame, pixels in zip(read_all(tmp_path / "a.mov"), moving_square(2), strict=True):
        turned = np.rot90(pixels, quarter_turns)
        assert np.allclose(frame.pixels, turned[:, ::-1] if flip else turned, atol=60)


@pytest.mark.parametrize(
    ("suffix", "aspect", "degrees", "shape"),
    [("mts", (3, 2), 0, (32, 96)), ("mkv", (3, 4), 0, (32, 48)), ("mp4", (2, 1), 90, (128, 32))],
)
def test_pixels_are_made_square_before_the_turn(tmp_path, suffix, aspect, degrees, shape):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(*aspect)
        stream.set_display_rotation(degrees)

    save(tmp_path / f"a.{suffix}", moving_square(30), prepare=prepare)
    assert {frame.pixels.shape[:2] for frame in read_all(tmp_path / f"a.{suffix}")} == {shape}


@pytest.mark.parametrize("rate", [25, 30])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[(suffix, "libx264") for suffix in ["avi", "mpg", "ts", "mkv", "flv", "mp4", "h264"]],
        *[("avi", "mpeg4"), ("mpg", "mpeg2video"), ("wmv", "wmv2")],
    ],
)
def test_every_container_gives_steady_times_from_zero(tmp_path, suffix, codec, rate):
    save(tmp_path / f"a.{suffix}", moving_square(40), codec, rate)
    times = [frame.time for frame in read_all(tmp_path / f"a.{suffix}")]
    assert times == pytest.approx(np.arange(40) / rate, abs=0.002)


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4"])
def test_a_variable_rate_is_kept(tmp_path, suffix):
    ticks = [0, 1, 2, 5, 6, 20, 21, 22, 23, 30, 32, 34, 35, 36, 37, 38]
    with av.open(tmp_path / f"a.{suffix}", "w") as container:
        stream = container.add_stream("libx264", 25, width=64, height=32)
        for tick, pixels in zip(ticks, moving_square(len(ticks)), strict=True):
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
            picture.pts, picture.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    assert [25 * frame.time for frame in read_all(tmp_path / f"a.{suffix}")] == pytest.approx(ticks)


def test_joined_recordings_keep_counting(tmp_path):
    save(tmp_path / "a.ts", moving_square(20))
    (tmp_path / "a.ts").write_bytes((tmp_path / "a.ts").read_bytes() * 2)
    times = [frame.time for frame in read_all(tmp_path / "a.ts")]
    assert times == pytest.approx(np.arange(40) / 25)


def test_twelve_bits_in_a_grey_video_are_scaled(tmp_path):
    def prepare(stream):
        stream.codec_context.pix_fmt = "gray16le"

    (pixels,) = moving_square(1)
    save(tmp_path / "a.mkv", [pixels[..., 0] * np.uint16(16)], "ffv1", 25, prepare, "gray16le")
    assert np.array_equal(read_all(tmp_path / "a.mkv")[0].pixels, pixels)


@pytest.mark.parametrize("name", ["a.mp4", "a.tif"])
def test_a_drawing_replaces_only_a_drawing(tmp_path, name):
    def draw(count, **options):
        with writing_video(tmp_path / name, Fraction(25), **options) as add:
            for number, pixels in enumerate(moving_square(count)):
                add(Frame(number, number / 25, pixels))

    (tmp_path / name).write_text("the user's own")
    with pytest.raises(DpmError, match="--force"):
        draw(2)
    assert (tmp_path / name).read_text() == "the user's own"
    draw(2, force=True)
    draw(3)
    assert len(read_all(tmp_path / name)) == 3
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("suffix", [".mp4", ".tif"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, GeneratorExit, DpmError])
def test_an_unfinished_drawing_is_put_beside_an_earlier_one(tmp_path, suffix, stop):
    path = tmp_path / f"a{suffix}"
    frames = [Frame(number, None, pixels) for number, pixels in enumerate(moving_square(5))]
    with writing_video(path, Fraction(25)) as add:
        list(map(add, frames))
    earlier = path.read_bytes()
    with pytest.raises(stop), writing_video(path, Fraction(25)) as add:
        list(map(add, frames[:2]))
        raise stop
    assert path.read_bytes() == earlier
    assert len(read_all(tmp_path / f"a.partial{suffix}")) == 2
    assert len(list(tmp_path.iterdir())) == 2


def save_with_beep(path, codec, sample_rate, layout, delay):
    """Write two seconds of video. Its sound starts after `delay`, and beeps from 1 to 1.5 s."""
    times = np.arange(round(delay * sample_rate), 2 * sample_rate) / sample_rate
    wave = (0.5 * np.sin(2 * np.pi * 440 * times) * (abs(times - 1.25) < 0.25)).astype(np.float32)
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, width=64, height=32)
        audio = container.add_stream(codec, sample_rate, layout=layout)
        for pixels in moving_square(50):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        for start in range(0, len(wave), 1000):
            piece = av.AudioFrame.from_ndarray(wave[None, start : start + 1000], "fltp", "mono")
            piece.sample_rate, piece.pts = sample_rate, round(delay * sample_rate) + start
            container.mux(audio.encode(piece))
        container.mux([*video.encode(), *audio.encode()])


def beeps_in_drawing(path, every=1):
    """Draw the video, and return the times at which the drawing's sound starts or stops."""
    drawing = path.with_name("drawing.mp4")
    with (
        reading_video(path, every, with_sound=True) as video,
        writing_video(drawing, video.rate, sound=video.sound) as add,
    ):
        list(map(add, video.frames()))
    with av.open(drawing) as container:
        pieces = [(piece.time, piece.to_ndarray()) for piece in container.decode(audio=0)]
    is_loud = np.array([samples.std() > 0.05 for _, samples in pieces])
    return [pieces[at + 1][0] for at in np.flatnonzero(np.diff(is_loud))]


@pytest.mark.parametrize(
    ("suffix", "codec", "sample_rate", "layout", "delay", "every"),
    [
        ("mp4", "aac", 44100, "stereo", 0, 1),
        ("mp4", "aac", 48000, "stereo", 0.5, 30),
        ("mkv", "pcm_s16le", 8000, "mono", 0.5, 1),
        ("avi", "pcm_s16le", 22050, "stereo", 0, 1),
        ("ts", "ac3", 48000, "5.1", 0.3, 1),
    ],
)
def test_a_drawing_keeps_the_sound_in_step(
    tmp_path, suffix, codec, sample_rate, layout, delay, every
):
    save_with_beep(tmp_path / f"a.{suffix}", codec, sample_rate, layout, delay)
    assert beeps_in_drawing(tmp_path / f"a.{suffix}", every) == pytest.approx([1, 1.5], abs=0.07)


def test_the_sound_of_joined_recordings_runs_on(tmp_path):
    save_with_beep(tmp_path / "a.ts", "ac3", 48000, "stereo", 0)
    save_with_beep(tmp_path / "b.ts", "ac3", 44100, "5.1", 0)
    (tmp_path / "c.ts").write_bytes(b"".join((tmp_path / f"{n}.ts").read_bytes() for n in "ab"))
    assert beeps_in_drawing(tmp_path / "c.ts") == pytest.approx([1, 1.5, 3, 3.5], abs=0.07)


def test_a_damaged_video_is_named(tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    with pytest.raises(DpmError, match=r"bad\.mp4: cannot read"):
        read_all(tmp_path / "bad.mp4")


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(DpmError, match=r"dpm-detector\[video\]"):
        read_all(tmp_path / "a.mp4")
