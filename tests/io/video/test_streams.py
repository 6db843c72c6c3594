import sys
import threading
import traceback
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from dpm.errors import DpmError
from dpm.io.addresses import address_of
from dpm.io.images import as_rgb
from dpm.io.video import Frame, ffmpeg, live, reading_video, writing_video
from dpm.runtime.parallel import Workers
from streams import send, send_file, send_live, serving


def grey(level):
    return np.full((32, 32, 3), level, np.uint8)


def recording(path, count=20):
    with writing_video(path, Fraction(25)) as add:
        for number in range(count):
            add(Frame(number, None, grey(number)))
    return path.read_bytes()


def read_all(source):
    with reading_video(address_of(source) or source) as video:
        frames = list(video.frames())
    if video.fault:
        raise video.fault
    return frames


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://cam:554/live/1", "rtsp://cam:554/live/1"),
        ("RTSP://me:secret@cam/live", "rtsp://cam/live"),
        (" rtsp:/me:se@c/r#e?t@cam/live\n", "rtsp://cam/live"),
        ("http://cam/video.cgi?user=me&pwd=secret", "http://cam/video.cgi"),
        ("http://cam/video.cgi?pwd=sec@ret", "http://..."),
        ("rtsp://cam/user=me_password=secret_channel=1.sdp", "rtsp://cam"),
        ("srt://cam:9000?passphrase=secret", "srt://cam:9000"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert str(address_of(url)) == shown
    assert "ret" not in repr(address_of(url))
    with pytest.raises(DpmError, match="detect_frames") as caught:
        as_rgb(url)
    assert str(caught.value).startswith(f"{shown}: ")


@pytest.mark.parametrize("name", ["12:30.mp4", "C://a.mp4", "camera:1.mp4", "0", Path("http://a")])
def test_the_name_of_a_file_is_no_address(name):
    assert address_of(name) is None


def test_other_protocols_are_refused(tmp_path):
    recording(tmp_path / "a.mp4")
    with pytest.raises(DpmError, match="starts with one of: http"):
        read_all(f"file://{tmp_path}/a.mp4")


@pytest.mark.parametrize(
    ("platform", "name", "opened"),
    [
        ("linux", "camera:1", ("/dev/video1", "v4l2")),
        ("linux", "/dev/video2", ("/dev/video2", "v4l2")),
        ("darwin", "camera:0", ("0:none", "avfoundation")),
        ("win32", "camera:USB Camera", ("video=USB Camera", "dshow")),
    ],
)
def test_a_camera_is_opened_by_the_system_s_driver(monkeypatch, platform, name, opened):
    calls, real_open = [], av.open

    def made_up_camera(location, format, **_):
        calls.append((location, format))
        return real_open("testsrc=size=32x24:duration=1", format="lavfi")

    monkeypatch.setattr(av, "open", made_up_camera)
    monkeypatch.setattr(av, "formats_available", {opened[1]})
    monkeypatch.setattr(sys, "platform", platform)
    with reading_video(address_of(name)) as video:
        assert video.is_live
        assert list(video.frames())[-1].number == 24
    assert calls == [opened]


def test_a_slow_reader_gets_the_newest_item_and_then_the_fault():
    taken, sent = threading.Event(), threading.Event()

    def items():
        yield 0
        taken.wait(10)
        yield from range(1, 10)
        sent.set()
        raise DpmError("lost")

    with live.newest(items(), nullcontext()) as latest:
        assert next(latest) == 0
        taken.set()
        sent.wait(10)
        assert next(latest) == 9
        with pytest.raises(DpmError, match="lost"):
            next(latest)


def test_live_work_takes_no_item_before_a_thread_is_free():
    items = iter(range(100))
    assert next(Workers(2, is_live=True).map(abs, items)) == 0
    assert next(items) <= 2


def test_seconds_that_come_at_once_are_spread_out(monkeypatch):
    clock = [5.0]
    monkeypatch.setattr(live.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(live.time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    assert [clock[0] for _ in live.paced(zip("abc", [0, 0.5, 2], strict=True))] == [5, 5.5, 7]


def test_a_live_stream_drops_the_frames_that_came_meanwhile():
    busy, hung_up = threading.Event(), threading.Event()

    def respond(request):
        def pictures():
            yield from map(grey, range(40))
            busy.wait(10)
            yield from map(grey, range(40, 200))

        send_live(request, pictures())
        request.connection.shutdown(1)
        request.rfile.read()  # This ends once the client has read all, and has hung up.
        hung_up.set()

    with serving(respond) as (host, _), reading_video(address_of(f"http://{host}/")) as video:
        frames = video.frames()
        first = next(frames)
        busy.set()
        assert hung_up.wait(10)
        (last,) = frames
    assert (first.number < 40, last.number, video.fault) == (True, 199, None)
    assert last.time > first.time
    assert last.pixels.mean() == pytest.approx(199, abs=2)


def test_a_recording_on_a_server_loses_no_frame(tmp_path):
    content = recording(tmp_path / "a.mkv")
    with serving(lambda request: send_file(request, content)) as (host, _):
        assert [frame.number for frame in read_all(f"http://{host}/a.mkv")] == [*range(20)]


def test_a_silent_stream_is_given_up(monkeypatch):
    monkeypatch.setattr(ffmpeg, "TIMEOUT", 0.2)
    with (
        serving(lambda request: (send(request, []), request.rfile.read())) as (host, _),
        pytest.raises(DpmError, match=r"nothing came for 0\.2 seconds"),
    ):
        read_all(f"http://{host}/")


def test_a_refusal_does_not_show_the_password():
    with serving(lambda request: request.send_error(403)) as (host, _):
        url = f"http://me:secret@{host}/live?key=secret"
        with pytest.raises(DpmError, match=f"{host}/live: cannot read.*403") as caught:
            read_all(url)
    assert "secret" not in "".join(traceback.format_exception(caught.value))


PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4", "list.ts"])
@pytest.mark.parametrize("text", [PLAYLIST, "ffconcat version 1.0\nfile {}\n"])
def test_a_file_that_names_a_url_opens_no_connection(tmp_path, name, text):
    with serving(lambda request: request.send_error(404)) as (host, requests):
        (tmp_path / name).write_text(text.format(f"http://{host}/a.ts"))
        with pytest.raises(DpmError, match=name):
            read_all(tmp_path / name)
    assert requests == []


def test_a_playlist_on_a_server_is_followed_but_not_to_the_disk(tmp_path):
    files = {
        "/a.ts": recording(tmp_path / "a.ts"),
        "/near.m3u8": PLAYLIST.format("a.ts").encode(),
        "/disk.m3u8": PLAYLIST.format((tmp_path / "a.ts").as_uri()).encode(),
    }
    with serving(lambda request: send_file(request, files[request.path])) as (host, _):
        assert len(read_all(f"http://{host}/near.m3u8")) == 20
        with pytest.raises(DpmError, match=r"disk\.m3u8: cannot read"):
            read_all(f"http://{host}/disk.m3u8")
