"""Keypoints from end to end: train, save, detect, evaluate."""

import csv
import json
import logging
import re
from dataclasses import replace
from fractions import Fraction
from unittest.mock import Mock

import distributed
import numpy as np
import pytest
import skimage.data
from click.testing import CliRunner
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import dpm
from dpm.cli import main
from dpm.detection.scales import SizeRange
from dpm.features.geometry import Geometry
from dpm.io.video import Frame, reading_video, writing_video
from dpm.pose.inference import search
from dpm.pose.training import held_out, refinement, schedule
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


def test_several_objects_are_found_by_default(trained, pair):
    figures, image = pair
    found = dpm.pose.PoseDetector(trained).detect(image)
    np.testing.assert_allclose(left_to_right(found), figures, atol=5)
    assert ((found.keypoints[..., 2] > 0.3) & (found.keypoints[..., 2] <= 1 + 1e-6)).all()
    assert len(dpm.pose.PoseDetector(trained).detect(np.full_like(image, 60))) == 0


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_point_that_is_out_of_sight_scores_low_and_is_not_drawn(trained, cut_off):
    rng = np.random.default_rng(1)
    figure = stick_figure(rng, 140)
    image, edge = draw_figures(rng, [figure], (140, 140)).copy(), int(figure[2, 1]) - 15
    image[edge:] = 60
    found = dpm.pose.PoseDetector(trained).detect(image[:edge] if cut_off else image)
    (points,), in_sight = found.keypoints, figure[:, 1] < edge
    assert (points[:, 2] > 0.5).tolist() == in_sight.tolist() == [True, True, False, True, True]
    np.testing.assert_allclose(points[in_sight, :2], figure[in_sight], atol=5)
    assert (np.asarray(found.plot())[edge:] == 60).all()


def test_the_body_model_draws_no_legs_on_a_portrait_and_nothing_on_a_cup():
    detector = dpm.pose.PoseDetector(jobs=1)
    (points,) = detector.detect(skimage.data.astronaut()[:360:2, ::2]).keypoints
    assert (points[[0, 1, 4, 5], 2] < 0.5).all()
    assert (points[12:, 2] > 0.5).all()
    np.testing.assert_allclose(points[12, :2], (112, 92), atol=16)  # This is her neck.
    assert not len(detector.detect(skimage.data.coffee()[::2, ::2]))


def test_coco_results_follow_the_labels_and_score_as_in_pycocotools(trained, tmp_path):
    def vary(content):
        content["categories"][0]["keypoints"] = ["left_hand", "tail", "foot", "chest", "head"]
        for at, each in enumerate(content["annotations"]):
            points = np.reshape(each["keypoints"], (5, 3))[::-1] + (at / 2, 0, 0)  # noqa: RUF005
            each |= {"id": at + 1, "area": 900 + 200 * at, "iscrowd": int(at == 3)}
            each |= {"keypoints": points.ravel().tolist(), "num_keypoints": 4}
        del content["annotations"][0]

    data, out = edited(stick_figures(tmp_path, 8, seed=1), vary), tmp_path / "found.json"
    options = "--format", "coco", "--ids-from", data, "-t", -2, "-o", out
    assert run("pose", "detect", tmp_path, "-m", trained, *options).exit_code == 0
    scorer = COCOeval(truth := COCO(data), truth.loadRes(str(out)), "keypoints")
    scorer.params.kpt_oks_sigmas = np.full(5, 0.05)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    ours = dpm.pose.evaluate(trained, data).oks
    assert list(ours.values()) == pytest.approx(scorer.stats[:3])
    assert 0.05 < ours["ap"] < ours["ap50"] < 1


def test_deeplabcut_s_columns(trained, pair, tmp_path):
    Image.fromarray(pair[1]).save(tmp_path / "a.png")
    Image.new("RGB", (90, 90)).save(tmp_path / "b.png")
    command = "detect", tmp_path, "--format", "deeplabcut", "-o", (out := tmp_path / "out.csv")
    for _ in range(2):  # It knows its own file, and replaces it.
        result = run("pose", *command, "-m", trained)
        assert (result.exit_code, result.stderr.count("has 2 poses")) == (0, 1)
    scorer, parts, coords, two, none = csv.reader(out.read_text().splitlines())
    assert [row[:4] for row in (scorer, parts, coords, none)] == [
        ["scorer", "dpm", "dpm", "dpm"],
        ["bodyparts", "head", "head", "head"],
        ["coords", "x", "y", "likelihood"],
        [str(tmp_path / "b.png"), "", "", "0.0"],
    ]
    best = dpm.pose.PoseDetector(trained).detect(pair[1]).keypoints[0]
    np.testing.assert_allclose(np.array(two[1:], float), (best - (0.5, 0.5, 0)).ravel(), atol=1e-3)
    assert "dpm pose detect" in run(*command, "-m", "car").stderr
    assert "one animal" in run("pose", *command, "-m", trained, "--track").stderr


def in_pieces(content):
    content["categories"][0]["skeleton"] = [[1, 2], [4, 5]]


def head_alone(content):
    content["categories"][0]["keypoints"] = ["head"]
    for each in content["annotations"]:
        each |= {"keypoints": each["keypoints"][:3], "bbox": None}
    content["annotations"] = [each for each in content["annotations"] if each["keypoints"][2]]


@pytest.mark.parametrize(("change", "edges"), [(in_pieces, ((0, 1), (3, 4))), (head_alone, ())])
def test_a_skeleton_in_pieces_and_a_lone_point(tmp_path, change, edges):
    train, test = (edited(stick_figures(tmp_path / str(n), n, seed=n), change) for n in (14, 4))
    dpm.pose.train(train, views=150).save(path := tmp_path / "m.npz")
    assert dpm.pose.load_model(path).skeleton.edges == edges
    assert dpm.pose.evaluate(path, test).pck > 0.9
    found = dpm.pose.PoseDetector(path).detect(test.parent / "1.png")
    assert (found.xyxy[0, 2:] - found.xyxy[0, :2] > 10).all()


def test_objects_at_all_angles_are_noticed_and_found(tmp_path):
    def turn(content):
        for each in content["annotations"]:
            points, path = (
                np.reshape(each["keypoints"], (5, 3)),
                tmp_path / f"{each['image_id']}.png",
            )
            for _ in range(each["image_id"] % 4):
                Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
                points = np.column_stack([points[:, 1], 140 - points[:, 0], points[:, 2]])
            each |= {"keypoints": points.ravel().tolist(), "bbox": None}

    data = edited(stick_figures(tmp_path, 12, seed=3), turn)
    model = dpm.pose.train(data, views=300, types=10)
    assert model.training["settings"]["rotate"] is True
    rng = np.random.default_rng(0)
    figure = (stick_figure(rng, 140) - 70) @ [[0.7, 0.7], [-0.7, 0.7]] + 70
    found = dpm.pose.PoseDetector(model).detect(draw_figures(rng, [figure], (140, 140)), -1)
    np.testing.assert_allclose(found.keypoints[0, :3, :2], figure[:3], atol=8)


def test_learned_features_are_trained_saved_and_searched(tmp_path):
    train, test = (stick_figures(tmp_path / str(n), n, seed=n) for n in (12, 3))
    options = "--features", "mobilenet", "--views", 150, "-o", (path := tmp_path / "m.npz")
    assert run("pose", "train", train, *options).exit_code == 0
    parts = dpm.pose.load_model(path).parts
    assert parts.extractor.name == "mobilenet"
    assert abs(parts.filters[..., 32:]).max() > 0
    assert dpm.pose.evaluate(path, test).pck > 0.9


def test_threads_and_blocks_change_nothing(trained, pair, monkeypatch):
    whole = dpm.pose.PoseDetector(trained, 1).detect(pair[1])
    own, geometry = dpm.pose.PoseDetector(trained)._search, Geometry(*pair[1].shape[:2])
    undivided = len(own.blocks(geometry, own.levels(geometry)))
    monkeypatch.setattr(search, "BLOCK_CELLS", 25)
    divided = dpm.pose.PoseDetector(trained, jobs=3).detect(pair[1])
    assert len(own.blocks(geometry, own.levels(geometry))) > 2 * undivided
    assert len(whole) == 2
    np.testing.assert_allclose(divided.keypoints, whole.keypoints, atol=1e-3)
    np.testing.assert_allclose(divided.score, whole.score, atol=1e-3)


def test_confidence_overlap_and_sizes_choose_what_is_shown(trained, pair):
    detector = dpm.pose.PoseDetector(trained)
    every = detector.detect(pair[1], min_confidence=0)
    assert len(every) > 2
    assert len(dpm.pose.PoseDetector(trained, overlap=1).detect(pair[1])) > 2
    between = every.confidence[:2].mean()
    assert detector.detect(pair[1], min_confidence=between).score.tolist() == [every.score[0]]
    # At a wrong size, a piece of a figure may pass for a half-hidden one, but not for a whole one.
    assert len(dpm.pose.PoseDetector(trained, min_size=160).detect(pair[1], 0.3)) == 0
    assert len(dpm.pose.PoseDetector(trained, max_size=40, min_size=25).detect(pair[1])) == 0


def test_refinement_moves_the_points_closer(trained, pair):
    figures, image = pair
    model = dpm.pose.load_model(trained)
    fine, coarse = (
        abs(left_to_right(dpm.pose.PoseDetector(each).detect(image)) - figures).mean()
        for each in (model, replace(model, refiner=None))
    )
    assert fine < 0.8 * coarse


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
    rng = np.random.default_rng(2)
    figures = stick_figure(rng, 140) + np.arange(16)[:, None, None] * (2, 0)
    with writing_video(clip := tmp_path / "a.mp4", Fraction(25)) as add:
        for number, points in enumerate(figures):
            add(Frame(number, number / 25, draw_figures(rng, [points], (180, 140))))
    # Without refinement the points jitter on the grid of cells, which linking must calm.
    replace(dpm.pose.load_model(trained), refiner=None).save(model := tmp_path / "coarse.npz")
    result = run("pose", "detect", clip, "-m", model, "--format", "jsonl", "--draw", tmp_path / "o")
    lines = list(map(json.loads, result.stdout.splitlines()))
    assert [line["frame"] for line in lines] == list(range(16))
    linked = np.array([line["detections"][0]["keypoints"] for line in lines])[..., :2]
    np.testing.assert_allclose(linked, figures, atol=6)

    plain, drawn = frames_of(clip), frames_of(tmp_path / "o" / "a.mp4")
    alone = np.array(
        [f.keypoints[0, :, :2] for f in dpm.pose.PoseDetector(model).detect_each(plain)]
    )
    calm, jittery = (abs(np.diff(each - figures, axis=0)).mean() for each in (linked, alone))
    assert calm < 0.75 * jittery
    for frame, (x, y) in zip(drawn, linked[:, 3].astype(int), strict=True):
        red, _, blue = frame[y, x].astype(int)
        assert red > blue, "the right hand is cyan in the clip, and is drawn in orange"


def frames_of(path):
    with reading_video(path) as video:
        return [frame.pixels for frame in video.frames()]


def arrays_of(model):
    groups = model.parts.occlusion, model.refiner, model.keypoint_calibration
    return vars(replace(model.parts, occlusion=None)), *map(vars, groups)


def test_the_seed_alone_decides_the_model_through_a_break_a_cluster_and_a_file(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(held_out, "_WORTHWHILE", np.inf)  # The refiner is to be compared too.
    data = stick_figures(tmp_path, 12, seed=3)
    first = dpm.pose.train(data, views=100, seed=1, jobs=1)
    command = "pose", "train", data, "--class", "FIGURE", "-o", tmp_path / "m.npz"
    command += "--views", 100, "--seed", 1, "--jobs", 3
    with monkeypatch.context() as broken:
        broken.setattr(schedule, "validated", Mock(side_effect=KeyboardInterrupt))
        assert run(*command).exit_code
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp"}
    with distributed.LocalCluster(dashboard_address=None, **options) as cluster:
        result = run(*command, "--scheduler", cluster.scheduler_address)
    assert "Resuming after stage 2" in result.stderr
    assert not (tmp_path / "m.npz.checkpoint").exists()
    low, high = map(int, re.search(r"PCK of (\d+) to (\d+) .* by \d ", result.stderr).groups())
    assert high - low > 30
    loaded = dpm.pose.load_model(tmp_path / "m.npz")
    np.testing.assert_equal(arrays_of(loaded), arrays_of(first))
    for name in vars(first).keys() - {"parts", "refiner", "keypoint_calibration"}:
        assert getattr(loaded, name) == getattr(first, name)
    other = dpm.pose.train(data, views=100, seed=2)
    assert not np.array_equal(other.parts.filters, first.parts.filters)


def edited(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return path


def test_training_on_poor_data_warns_once_and_stops_refining_early(tmp_path, monkeypatch, caplog):
    def unlabel_the_foot(content):
        for annotation in content["annotations"]:
            annotation["keypoints"][6:9] = 0, 0, 0

    def harmful_stage(examples, workers):
        stages.append(fit_stage(examples, workers))
        return stages[-1][0], -stages[-1][1]

    stages, fit_stage = [], refinement._fit_stage
    monkeypatch.setattr(refinement, "_fit_stage", harmful_stage)
    data = edited(stick_figures(tmp_path, 12, seed=3), unlabel_the_foot)
    dataset = dpm.load_dataset(data)
    (tmp_path / "5.png").write_text("no longer an image")
    with caplog.at_level(logging.WARNING, "dpm"):
        model = dpm.pose.train(dataset, views=100, threads=1)
    assert (model.refiner, len(stages)) == (None, 1)
    assert caplog.text.count("never labelled: foot") == caplog.text.count("goes on without") == 1


def test_the_model_s_class_is_matched_named_or_refused(trained, tmp_path):
    def evaluate(*classes, **changes):
        def rename(content):
            own = content["categories"][0] | changes
            annotation = content["annotations"][0]
            content["categories"] = [own | {"id": 7 + i, "name": n} for i, n in enumerate(classes)]
            content["annotations"] += [annotation | {"category_id": 8}] * (len(classes) - 1)

        data = edited(stick_figures(tmp_path, 2, seed=1), rename)
        return run("pose", "evaluate", data, "-m", trained, "--json")

    matched = evaluate("Figure", "cat")
    assert (json.loads(matched.stdout)["objects"], matched.stderr) == (2, "")
    refused = evaluate("figrue", "cat")
    assert refused.exit_code == 1
    assert "did you mean 'figrue'" in refused.stderr
    lone = evaluate("cat", keypoints=list("abcde"))
    assert json.loads(lone.stdout)["pck"] > 0.8
    assert "no class 'figure', so the model is scored on 'cat'" in lone.stderr
    assert "pair in order" in lone.stderr


def test_keypoints_are_paired_by_name_and_lost_images_count_as_missed(trained, tmp_path):
    def reverse_the_points(content):
        content["categories"][0]["keypoints"].reverse()
        for each in content["annotations"]:
            each["keypoints"] = np.reshape(each["keypoints"], (5, 3))[::-1].ravel().tolist()

    dataset = dpm.load_dataset(edited(stick_figures(tmp_path, 2, seed=1), reverse_the_points))
    assert dpm.pose.evaluate(trained, dataset).pck == 1
    (tmp_path / "1.png").write_text("no longer an image")
    result = dpm.pose.evaluate(trained, dataset, threads=1)
    assert (result.pck, result.found, len(result.unreadable)) == (0.5, 1, 1)


def test_no_command_replaces_a_file_of_the_user_s_without_force(trained, tmp_path, monkeypatch):
    model = dpm.pose.load_model(trained)
    monkeypatch.setattr("dpm.pose.training.train.train", lambda *_, save, **__: save(model))
    data = stick_figures(tmp_path / "set", 1, seed=1)
    for name, command in [
        ("m.npz", ["train", data, "-o"]),
        ("plot.png", ["evaluate", data, "-m", trained, "--plot"]),
        ("found.txt", ["detect", tmp_path / "set" / "0.png", "-m", trained, "-o"]),
    ]:
        (path := tmp_path / name).write_bytes(b"mine")
        refused = run("pose", *command, path)
        assert (refused.exit_code, path.read_bytes()) == (1, b"mine")
        assert "--force" in refused.stderr
        assert run("pose", *command, path, "--force").exit_code == 0
        assert run("pose", *command, path).exit_code == 0

    dpm.load_model("car").save(car := tmp_path / "car.npz")
    assert run("pose", "train", data, "-o", car).exit_code == 1
    with pytest.raises(dpm.DpmError, match="force"):
        dpm.pose.evaluate(model, data).save_plot(tmp_path / "set" / "0.png")


def test_show(trained, tmp_path):
    assert "right_hand, left_hand" in run("show", trained, "-o", tmp_path / "a.png").stdout
    assert Image.open(tmp_path / "a.png").width > 500
    assert "right_ankle" in run("show", "body").stdout


def test_mistakes_get_one_line(trained, tmp_path):
    few = stick_figures(tmp_path, 4, seed=0)
    photo, car = tmp_path / "0.png", tmp_path / "car.npz"
    dpm.load_model("car").save(car)
    replace(dpm.pose.load_model("body"), label="figure").save(tmp_path / "body.npz")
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
        (["pose", "evaluate", few, "-m", tmp_path / "body.npz"], "not the model's 14"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1), result.stderr
        assert cause in result.stderr
