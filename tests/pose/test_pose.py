"""Keypoints from end to end: train, save, detect, evaluate."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import dpm
from dpm.cli import main
from dpm.detection.scales import SizeRange
from dpm.io.video import Frame, reading_video, writing_video
from dpm.pose.inference import search
from made_up import draw_figures, random_image, stick_figure, stick_figures


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pose")
    data, path = stick_figures(folder / "train", 60, seed=0), folder / "figure.npz"
    assert run("pose", "train", data, "-o", path, "--views", 700, "--types", 4).exit_code == 0
    return path


@pytest.fixture
def pair():
    rng = np.random.default_rng(5)
    figures = np.array([stick_figure(rng, 140) + 20, stick_figure(rng, 140) * 1.2 + (170, 30)])
    return figures, draw_figures(rng, figures, (360, 220))


def left_to_right(found):
    return found.keypoints[np.argsort(found.xyxy[:, 0]), :, :2]


def test_it_learns_to_place_the_points(trained, tmp_path):
    data = stick_figures(tmp_path, 20, seed=1)
    result = run("pose", "evaluate", data, "-m", trained, "--json", "--plot", tmp_path / "a.png")
    figures = json.loads(result.stdout)
    assert figures["found"] == figures["objects"] == 20
    assert figures["pck"] > 0.95
    assert dpm.pose.load_model(trained).refiner, "the second pass should help on so clean a set"
    assert figures["pcp"] is None  # The set has no skeleton.
    assert Image.open(tmp_path / "a.png").width > 500
    assert "left_hand" in run("pose", "evaluate", data, "-m", trained).stdout


def test_several_objects_are_found_at_the_default_threshold(trained, pair):
    figures, image = pair
    found = dpm.pose.PoseDetector(trained).detect(image)
    np.testing.assert_allclose(left_to_right(found), figures, atol=5)
    assert ((found.keypoints[..., 2] > 0.3) & (found.keypoints[..., 2] <= 1 + 1e-6)).all()
    assert len(dpm.pose.PoseDetector(trained).detect(np.full_like(image, 60))) == 0


def test_threads_and_blocks_change_nothing(trained, pair, monkeypatch):
    whole = dpm.pose.PoseDetector(trained, 1).detect(pair[1])
    monkeypatch.setattr(search, "BLOCK_CELLS", 25)
    divided = dpm.pose.PoseDetector(trained, 3).detect(pair[1])
    np.testing.assert_allclose(divided.keypoints, whole.keypoints, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 300), (9, 11), (12, 400), (30, 30)])
def test_tiny_images_give_ordinary_results(trained, shape):
    found = dpm.pose.PoseDetector(trained).detect(
        random_image(np.random.default_rng(0), *shape), -np.inf
    )
    assert found.keypoints.shape[1:] == (5, 3)
    assert np.isfinite(found.keypoints).all()


def test_a_blank_picture_has_few_candidates(trained):
    model = dpm.pose.load_model(trained)
    flat = replace(model, parts=replace(model.parts, filters=0 * model.parts.filters))
    poses, _ = search.PoseSearch(flat, SizeRange()).find(
        np.zeros((300, 300, 3), np.uint8), -np.inf, 1
    )
    assert 0 < len(poses.score) < 100


def test_the_formats_and_the_drawing(trained, pair, tmp_path):
    Image.fromarray(pair[1]).save(photo := tmp_path / "3.png")
    (tmp_path / "bad.png").write_text("no")
    detect = ("pose", "detect", "-m", trained)
    result = run(*detect, tmp_path, "--format", "jsonl", "--draw", tmp_path / "out")
    assert result.exit_code == 1
    assert "bad.png" in result.stderr
    points = [each["keypoints"] for each in json.loads(result.stdout)["detections"]]
    assert np.shape(points) == (2, 5, 3)
    flat = [
        each["keypoints"] for each in json.loads(run(*detect, photo, "--format", "coco").stdout)
    ]
    np.testing.assert_allclose(flat, np.reshape(points, (2, 15)), atol=1e-3)
    assert run(*detect, photo).stdout.count("left_hand") == 2
    x, y, _ = points[0][4]
    assert Image.open(tmp_path / "out" / "3.png").getpixel((int(x), int(y))) == (0x33, 0xCC, 0xFF)


def test_a_video_is_linked_and_drawn(trained, tmp_path):
    pytest.importorskip("av")
    rng = np.random.default_rng(2)
    figures = stick_figure(rng, 140) + np.arange(16)[:, None, None] * (2, 0)
    with writing_video(tmp_path / "a.mp4", Fraction(25)) as add:
        for number, points in enumerate(figures):
            add(Frame(number, number / 25, draw_figures(rng, [points], (180, 140))))
    result = run(
        "pose",
        "detect",
        tmp_path / "a.mp4",
        "-m",
        trained,
        "--format",
        "jsonl",
        "--draw",
        tmp_path / "out",
    )
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert [line["frame"] for line in lines] == list(range(16))
    found = np.array([line["detections"][0]["keypoints"] for line in lines])
    np.testing.assert_allclose(found[..., :2], figures, atol=6)
    with reading_video(tmp_path / "out" / "a.mp4") as video:
        assert len(list(video.frames())) == 16


def test_the_seed_decides_the_model_and_saving_keeps_it(tmp_path):
    dataset = dpm.load_dataset(stick_figures(tmp_path, 12, seed=3))
    first, second = (dpm.pose.train(dataset, views=100, threads=count) for count in (1, 3))
    second.save(tmp_path / "m.npz")
    loaded = dpm.pose.load_model(tmp_path / "m.npz")
    np.testing.assert_equal(vars(loaded.parts), vars(first.parts))
    assert bool(loaded.refiner) == bool(first.refiner)
    for name in vars(first).keys() - {"parts", "refiner"}:
        assert getattr(loaded, name) == getattr(first, name)


def test_show(trained, tmp_path):
    assert "right_hand, left_hand" in run("show", trained, "-o", tmp_path / "a.png").stdout
    assert Image.open(tmp_path / "a.png").width > 500
    assert "right_ankle" in run("show", "body").stdout


def test_mistakes_get_one_line(trained, tmp_path):
    few = stick_figures(tmp_path, 4, seed=0)
    photo, car = tmp_path / "0.png", tmp_path / "car.npz"
    dpm.load_model("car").save(car)
    stored = dict(np.load(trained))
    np.savez(tmp_path / "bad.npz", **stored | {"parts.parents": stored["parts.parents"][::-1]})
    for arguments, cause in [
        (["detect", photo, "-m", trained], "finds keypoints"),
        (["pose", "detect", photo, "-m", car], "boxes only"),
        (["pose", "detect", photo, "-m", "face"], "bundled pose models are: body"),
        (["pose", "detect", photo, "-m", tmp_path / "bad.npz"], "invalid tree"),
        (["pose", "detect", photo, "--min-size", 2], "nothing under"),
        (["pose", "train", few, "-o", tmp_path / "m.npz"], "there are 4"),
        (["pose", "train", few, "-o", tmp_path / "m.npz", "--class", "cat"], "keypoints: figure"),
        (["pose", "train", few, "-o", tmp_path / "m.npz", "--observer-centric"], "shoulders"),
        (["pose", "evaluate", few], "not the model's 14"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1), result.stderr
        assert cause in result.stderr
