from fractions import Fraction
from types import SimpleNamespace

import pytest

from dpm.io.decoding.timestamps import timed


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        pytest.param([7, 8, 12, 12.5], [0, 1, 5, 5.5], id="offset and uneven"),
        pytest.param([1, 4, 3, 5, 2], [0, 1, 2, 3, 4], id="order of storage"),
        pytest.param([9, None, None, 14, None], [0, 1, 2, 5, 6], id="some missing"),
        pytest.param([None, None, 9, 11], [0, 1, 2, 4], id="first missing"),
        pytest.param([None] * 3, [0, 1, 2], id="all missing"),
        pytest.param([0, 0, 0], [0, 1, 2], id="all equal"),
        pytest.param([0, 1, 1, 3], [0, 1, 2, 3], id="repeated"),
        pytest.param([5, 6, 5, 6, 8], [0, 1, 2, 3, 5], id="restart"),
        pytest.param([*range(40), 10, 11], [*range(42)], id="step back"),
        pytest.param([0, 1, 500, 502], [0, 1, 2, 4], id="leap"),
    ],
)
def test_times_start_at_zero_and_rise(stamps, times):
    frames = [SimpleNamespace(pts=stamp, duration=0, time_base=1) for stamp in stamps]
    assert list(timed(frames, period=1, container="mpegts")) == list(
        zip(frames, times, strict=True)
    )


def test_a_frames_own_duration_comes_before_the_rate():
    frames = [SimpleNamespace(pts=None, duration=2, time_base=Fraction(1, 20))] * 3
    assert [time for _, time in timed(frames, period=1, container="mpegts")] == [0, 0.1, 0.2]


def test_a_program_stream_counts_past_misplaced_stamps_but_keeps_a_real_pause():
    stamps = [14, None, 21, None, 17, None, 120, None]
    frames = [SimpleNamespace(pts=stamp, duration=1, time_base=Fraction(1, 25)) for stamp in stamps]
    times = [time * 25 for _, time in timed(frames, 1 / 25, "mpeg")]
    assert times == pytest.approx([0, 1, 2, 3, 4, 5, 106, 107])
