import json
import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dpm
from commands import detect, lines, prepare, run, square
from dpm.cli.batch import Search
from dpm.io.results.crops import Crops
from dpm.io.results.writer import Writer
from dpm.io.sources import find_sources
from dpm.io.video import Frame, reading_video, writing_video


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    return prepare(tmp_path, monkeypatch)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_jsonl_holds_what_the_library_finds(model, jobs):
    results = lines("photos", "--jobs", jobs)
    assert [Path(line["image"]).name for line in results] == ["1.png", "2.png", "3.png"]
    for line in results:
        found = dpm.Detector(model).detect(line["image"])
        assert len(found) > 0
        assert (line["width"], line["height"]) == (128, 96)
        assert [each["box"] for each in line["detections"]] == found.xyxy.tolist()
        assert [each["parts"] for each in line["detections"]] == found.parts.tolist()


def test_unreadable_inputs_cost_only_themselves():
    Path("photos/2.png").write_bytes(Path("photos/2.png").read_bytes()[:70])
    result = detect("gone.jpg", "photos", "gone.mp4", "--format", "jsonl")
    assert result.exit_code == 1
    assert len(result.stdout.splitlines()) == 2
    errors = [line.split(": ")[1] for line in result.stderr.splitlines() if "Error" in line]
    assert [Path(error).name for error in errors] == ["gone.jpg", "2.png", "gone.mp4"]


def test_a_run_with_no_results_spares_the_earlier_ones():
    detect("photos", "-o", "found.txt")
    earlier = Path("found.txt").read_text()
    assert "gone.jpg" in detect("gone.jpg", "-o", "found.txt").stderr
    assert Path("found.txt").read_text() == earlier


def test_one_pixel_gives_an_empty_result():
    Image.new("L", (1, 1)).save("dot.png")
    assert lines("dot.png", "--draw", "out")[0]["detections"] == []
    assert detect("dot.png").stdout.splitlines()[1].split() == ["-"] * 7 + ["dot.png"]


def test_a_rotated_photo_is_reported_and_drawn_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(square(20))).save("turned.png", exif=exif)
    turned, upright = lines("turned.png", "photos/1.png", "--draw", "out")
    assert turned | {"image": ""} == upright | {"image": ""}
    assert Path("out/turned.png").read_bytes() == Path("out/1.png").read_bytes()


def test_min_confidence_reaches_below_the_default_threshold(model):
    replace(model, min_confidence=1).save("square.npz")
    everything = lines("photos/1.png", "--threshold", "-1.1")[0]["detections"]
    (line,) = lines("photos/1.png", "--min-confidence", str(everything[0]["confidence"]))
    assert 0 < len(line["detections"]) < len(everything)


def test_namesakes_stay_apart():
    Path("more").mkdir()
    Image.fromarray(square(70)).save("more/1.png")
    result = detect("photos/1.png", "more", "--format", "voc", "--draw", "out")
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"photos/1", "more/1"}
    assert Path("out/photos/1.png").read_bytes() != Path("out/more/1.png").read_bytes()


@pytest.mark.parametrize(
    "output", [("--draw", "photos/../photos"), ("-o", "photos/1.png"), ("-o", "square.npz")]
)
def test_inputs_are_never_overwritten(output):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert detect("photos", *output).exit_code == 1
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_voc_is_one_based_with_a_file_per_class():
    best = lines("photos/1.png")[0]["detections"][0]
    arguments = ("photos/1.png", "-m", "hostile.npz", "--format", "voc")
    assert "-o" in detect(*arguments).stderr
    detect(*arguments, "-o", "out")
    assert len(list(Path("out").iterdir())) == 2
    numbers = [float(word) for word in Path("out/square.txt").read_text().split()[:6]]
    expected = [1, best["confidence"], *np.add(best["box"], [1, 1, 0, 0])]
    assert numbers == pytest.approx(expected, abs=1e-3)


def test_a_class_name_stays_text():
    for result in (
        run("detect", "photos", "-m", "hostile.npz", "--draw", "out"),
        run("show", "hostile.npz", "-o", "model.png"),
    ):
        assert r"../$a_$\x1b[2J" in result.stdout


def test_pycocotools_scores_our_output_against_the_ground_truth():
    from pycocotools import coco
    from pycocotools.cocoeval import COCOeval

    truth = {
        "info": {},
        "images": [],
        "annotations": [],
        "categories": [{"id": 7, "name": "square"}],
    }
    for number, line in zip((30, 10, 20), lines("photos"), strict=True):
        x1, y1, x2, y2 = line["detections"][0]["box"]
        truth["images"].append({"id": number, "file_name": line["image"]})
        truth["annotations"].append(
            {"id": number, "image_id": number, "category_id": 7, "iscrowd": 0, "area": 1600}
            | {"bbox": [x1, y1, x2 - x1, y2 - y1]}
        )
    Path("truth.json").write_text(json.dumps(truth))
    options = ("--format", "coco", "--ids-from", "truth.json")
    detect("photos", *options, "-o", "found.json")

    ground = coco.COCO("truth.json")
    evaluation = COCOeval(ground, ground.loadRes("found.json"), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[6] == 1  # Recall with one detection per image.

    assert "is an input" in detect("photos", *options, "-o", "truth.json").stderr
    assert "no category" in detect("photos", *options, "-m", "hostile.npz").stderr
    assert "other.png: has no image id" in detect("other.png", *options).stderr


def test_ctrl_c_leaves_valid_json(monkeypatch):
    def write_then_interrupt(self, result, write=Writer.write):
        write(self, result)
        raise KeyboardInterrupt

    monkeypatch.setattr(Writer, "write", write_then_interrupt)
    assert detect("photos", "--format", "coco", "-o", "found.json").exit_code == 130
    assert {each["image_id"] for each in json.loads(Path("found.json").read_text())} == {1}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "dpm", "detect", "photos", "-m", "square.npz"]
    errors = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True).stderr
    os.close(writer)
    assert [line for line in errors.splitlines() if "ompiling" not in line] == []


def test_a_video_gives_a_line_and_a_drawing_per_frame():
    with writing_video(Path("clip.mkv"), Fraction(10)) as append:
        for number in range(4):
            append(Frame(number, number / 10, square(20 * number)))
    results = lines("clip.mkv", "--draw", "out")
    assert [(line["frame"], line["time"]) for line in results] == [(n, n / 10) for n in range(4)]
    with reading_video(Path("out/clip.mp4")) as video:
        coloured = [np.ptp(frame.pixels, axis=2).max() > 60 for frame in video.frames()]
    assert coloured == [True] * 4


def test_a_cluster_finds_the_same_though_a_worker_dies(model, tmp_path, monkeypatch):
    import distributed
    import psutil

    for number in range(4, 20):
        Image.fromarray(square(4 * number)).save(f"photos/{number}.png")
    sources, _ = find_sources([Path("photos")])
    expected = [list(result.found) for result in Search(dpm.Detector(model), {}, None).run(sources)]

    monkeypatch.chdir("photos")  # The workers' working directory is not ours.
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        monkeypatch.chdir(tmp_path)
        detector = dpm.Detector(model, scheduler=cluster.scheduler_address)
        crops = Crops(Path("crops"), ["square"], sources)
        results = Search(detector, {}, Path("out"), crops).run(sources)
        first = next(results)
        (holders,) = (at for key, at in client.who_has().items() if key.startswith("loads"))
        for pid in client.run(os.getpid, workers=list(holders)).values():
            psutil.Process(pid).kill()
        assert [list(result.found) for result in (first, *results)] == expected
    assert len(list(Path("out").glob("[0-9]*.png"))) == len(sources)
    assert len(list(Path("crops/square").glob("[0-9]*.png"))) == sum(map(len, expected))


def test_show_gives_facts_and_a_picture():
    facts = [line.split() for line in run("show", "square.npz", "-o", "a.png").stdout.splitlines()]
    assert ["default", "confidence", "23%", "or", "more"] in facts
    assert ["images", "57"] in facts
    assert Image.open("a.png").format == "PNG"


def test_help_explains_scores_and_loads_no_library():
    assert "unbounded margins" in " ".join(run("detect", "--help").stdout.split())
    command = [sys.executable, "-X", "importtime", "-m", "dpm", "--help"]
    assert "numpy" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
