import csv
import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import skimage.data
from PIL import Image

import dpm
from commands import contents, detect, lines, prepare, run, square
from dpm.io.results.parsing.tables import parse_table
from dpm.io.results.writer import Writer
from dpm.io.video import Frame, reading_video, writing_video
from streams import send_live, serving

# This leaves one box on the square.
TRACK = ("--track", "--overlap", "0", "--min-size", "50")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    model = prepare(tmp_path, monkeypatch)
    Path("frames").mkdir()
    with writing_video(Path("clip.mp4"), Fraction(10)) as append:
        for number in range(12):
            pixels = square(30 + 2 * number) * (number != 6)
            append(Frame(number, None, pixels))
            Image.fromarray(pixels).save(f"frames/f{number}.png")
    return model


def rows(*arguments):
    return list(csv.DictReader(detect(*arguments).stdout.splitlines()))


def frames_of(path):
    with reading_video(Path(path)) as video:
        return list(video.frames())


def test_the_command_and_python_track_alike(model):
    results = lines("clip.mp4", *TRACK)
    assert [[each["track"] for each in line["detections"]] for line in results] == [[1]] * 12
    detector = dpm.Detector(model, overlap=0, min_size=50)
    for line, found in zip(results, detector.detect_frames("clip.mp4", track=True), strict=True):
        assert (line["frame"], line["time"], found.image) == (found.frame, found.time, None)
        assert line["detections"][0]["box"] == found.xyxy[0].tolist()
        assert found.to_supervision().tracker_id.tolist() == [1]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("table", lambda text: [line.split()[7] for line in text.splitlines()[1:]]),
        ("csv", lambda text: [row["track"] for row in csv.DictReader(text.splitlines())]),
        (
            "jsonl",
            lambda text: [json.loads(n)["detections"][0]["track"] for n in text.splitlines()],
        ),
        ("coco", lambda text: [entry["track_id"] for entry in json.loads(text)]),
        ("voc", lambda text: [line.split()[6] for line in text.splitlines()]),
    ],
)
def test_every_format_has_the_id_and_is_known_again(name, ids):
    for _ in range(2):
        assert detect("clip.mp4", *TRACK, "--format", name, "-o", "found.txt").exit_code == 0
    assert list(map(int, ids(Path("found.txt").read_text()))) == [1] * 12


@pytest.mark.parametrize("name", ["csv", "voc"])
def test_tracked_tables_can_be_read_back(name):
    boxes = [line["detections"][0]["box"] for line in lines("frames", *TRACK)]
    parsed = parse_table(detect("frames", *TRACK, "--format", name).stdout)
    assert [Path(image).stem for image in parsed.images] == [f"f{n}" for n in range(12)]
    assert parsed.boxes == pytest.approx(np.array(boxes), abs=1e-3)


def test_counts_give_the_distinct_objects_of_each_video():
    Image.fromarray(square(30)).save("frames/cover.png")
    assert rows("clip.mp4", "frames", *TRACK, "--format", "counts") == [
        {"image": str(Path(name)), "square": "1"}
        for name in ("clip.mp4", "frames/cover.png", "frames")
    ]


def test_numbered_frames_are_a_video_though_one_is_damaged():
    Path("frames/f3.png").write_text("damaged")
    result = detect("frames", *TRACK, "--format", "csv", "--draw", "out")
    assert (result.exit_code, result.stderr.count("f3.png")) == (1, 1)
    found = [
        (Path(r["image"]).name, r["frame"]) for r in csv.DictReader(result.stdout.splitlines())
    ]
    assert found == [(f"f{n}.png", str(n)) for n in range(12) if n != 3]
    assert [frame.time for frame in frames_of("out/frames.mp4")][2:4] == [2 / 25, 4 / 25]


def test_frames_are_labelled_where_they_lie():
    detect("frames", *TRACK, "--labels", "frames")
    assert "<name>track_id</name>" in Path("frames/f2.xml").read_text()
    assert len(dpm.load_dataset("frames")) == len(list(Path("frames").glob("*.png"))) == 12


def test_every_keeps_the_numbers_and_the_times(model):
    expected = [(0, 0), (5, 0.5), (10, 1)]
    results = lines("clip.mp4", "--every", "5", "--draw", "out")
    assert [(line["frame"], line["time"]) for line in results] == expected
    assert [frame.time for frame in frames_of("out/clip.mp4")] == [0, 0.5, 1]
    assert [line["frame"] for line in lines("frames", "--every", "5", "--track")] == [0, 5, 10]
    results = dpm.Detector(model).detect_frames("frames", every=5, keep_image=True)
    assert [(found.frame, found.plot().size) for found in results][-1] == (10, (128, 96))


def test_options_that_would_do_nothing_say_so(model):
    assert "--every needs a video" in detect("frames", "--every", "2").stderr
    assert "--blur goes with --draw" in detect("frames", "--blur").stderr
    assert "nothing is tracked" in detect("photos/1.png", "--track").stderr
    with pytest.raises(dpm.DpmError, match="`every` must be"):
        dpm.Detector(model).detect_frames("frames", every=0)


def test_blur_leaves_no_edge_and_draws_no_box():
    detect("clip.mp4", "photos/1.png", *TRACK, "--draw", "out", "--blur")
    for pixels in (np.asarray(Image.open("out/1.png")), frames_of("out/clip.mp4")[0].pixels):
        assert abs(np.diff(pixels.astype(int), axis=1)).max() < 64 < pixels.max()
        assert np.ptp(pixels, axis=2).max() < 10


def test_ctrl_c_spares_the_earlier_drawing_and_still_counts(monkeypatch):
    def write_then_interrupt(self, result, write=Writer.write):
        write(self, result)
        if result.frame == 3:
            raise KeyboardInterrupt

    detect("clip.mp4", "--draw", "out")
    earlier = contents("out")
    monkeypatch.setattr(Writer, "write", write_then_interrupt)
    counts = rows("clip.mp4", *TRACK, "--draw", "out", "--format", "counts")
    assert counts == [{"image": "clip.mp4", "square": "1"}]
    assert contents("out").items() > earlier.items()
    assert len(frames_of("out/clip.partial.mp4")) == 4


def test_a_video_that_breaks_off_spares_the_earlier_drawing_and_the_next_input():
    detect("clip.mp4", "--draw", "out")
    earlier = contents("out")
    with av.open("clip.mp4") as container:
        packet = list(container.demux())[8]
    with Path("clip.mp4").open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    result = detect("clip.mp4", "photos/1.png", "--draw", "out")
    assert (result.exit_code, result.stderr.count("clip.mp4: cannot read")) == (1, 1)
    assert contents("out").items() > earlier.items()
    assert {path.name for path in Path("out").iterdir()} == {
        "clip.mp4",
        "clip.partial.mp4",
        "1.png",
    }


@pytest.mark.parametrize("name", ["table", "csv", "counts", "jsonl", "coco", "voc"])
def test_a_stream_gets_its_password_and_no_output_does(name):
    def respond(request):
        if request.headers["Authorization"] == "Basic bWU6c2VjcmV0":
            return send_live(request, [square(30)] * 5)
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()

    with serving(respond) as (host, _):
        outputs = ("--draw", "out", "--crops", "crops", "--labels", "labels", "--format", name)
        result = detect(f"http://me:secret@{host}/live?key=secret", "--track", "-t", "-2", *outputs)
    stem = f"{host.replace(':', '-')}-live"
    assert result.exit_code == 0
    assert f"http://{host}/live" in result.stdout or stem in result.stdout
    assert Path(f"out/{stem}.mp4").exists()
    assert "secret" not in result.output + str(contents())


def test_poses_are_tracked_too():
    Path("walk").mkdir()
    for number in range(5):
        Image.fromarray(skimage.data.camera()[::4, ::4]).save(f"walk/{number}.png")
    options = ("--track", "--min-size", "60", "-t", "-2", "--format", "jsonl", "--draw", "out")
    results = map(json.loads, run("pose", "detect", "walk", *options).stdout.splitlines())
    best = [line["detections"][0] for line in results]
    assert [(each["track"], len(each["keypoints"])) for each in best] == [(1, 14)] * 5
    assert len(frames_of("out/walk.mp4")) == 5
