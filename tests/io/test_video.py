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


@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_metadata_is_honoured(tmp_path, quarter_turns):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("libx264", 25, width=64, height=32)
        stream.set_display_rotation(90 * quarter_turns)  # Anticlockwise, as `rot90`.
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    (frame,) = read_all(tmp_path / "a.mov")
    assert np.allclose(frame.pixels, np.rot90(pixels, quarter_turns), atol=40)


def test_a_damaged_video_is_named(tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    with pytest.raises(DpmError, match=r"bad\.mp4: cannot read"):
        read_all(tmp_path / "bad.mp4")


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(DpmError, match=r"dpm-detector\[video\]"):
        read_all(tmp_path / "a.mp4")
