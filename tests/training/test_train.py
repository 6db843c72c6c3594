"""Training from end to end, on generated pictures."""

import logging
import os
import signal
from dataclasses import replace

import distributed
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import dpm
from dpm.cli import main
from dpm.runtime.parallel import Workers
from dpm.training import budget, checkpoint, rounds, schedule
from dpm.training.calibration import calibrate
from dpm.training.images import prepare_images
from dpm.training.learner import Learner
from dpm.training.svm.cache import ExampleCache
from made_up import constellations, random_image, write_xml


@pytest.fixture(scope="module", autouse=True)
def short_schedule():
    """One stage of each kind."""
    plan = [(name, start, (6, 10)) for name, start, _ in [schedule.PLAN[i] for i in (0, 1, 3, 4)]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "PLAN", plan)
        patch.setattr(schedule, "_LARGEST_BATCH", 16)
        patch.setattr(rounds, "COPIES_AN_OBJECT", 2)
        yield


@pytest.fixture
def few(tmp_path):
    return constellations(tmp_path / "few", 10, seed=2)


def assert_same_model(first, second):
    assert (first.calibration, first.training) == (second.calibration, second.training)
    for ours, theirs in zip(first.components, second.components, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_parts_beat_the_root_alone(tmp_path):
    training, unseen = (
        constellations(tmp_path / "a", 30, seed=0),
        constellations(tmp_path / "b", 30, seed=1),
    )
    dpm.train(training, "sign", mirror=False).save(tmp_path / "sign.npz")
    model = dpm.load_model(tmp_path / "sign.npz")
    rigid = dpm.train(training, "sign", mirror=False, parts=0)
    with_parts, without = (dpm.evaluate(each, unseen).map for each in (model, rigid))
    assert with_parts > 0.9
    assert with_parts > without + 0.05

    # At its own threshold, it finds the objects of its own training images and little else.
    counts = [len(found) for found in dpm.Detector(model).detect_each(training)]
    assert np.mean(np.equal(counts, 1)) > 0.8


def test_a_set_of_classes_learns_its_context(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate, "_OBJECTS_FOR_CONTEXT", 4)
    dataset = constellations(tmp_path / "data", 15, seed=0, labels=("a", "b/../c"))
    write_xml(dataset)
    out = tmp_path / "set"
    result = CliRunner().invoke(
        main, ["train", str(dataset.path), "--class", "a", "b/../c", "-o", str(out)]
    )
    assert result.exit_code == 0, result.output
    assert "a: expect an AP of" in result.stderr
    assert sorted(path.name for path in out.iterdir()) == ["a.npz", "b%2F..%2Fc.npz"]

    def found(models, threshold=-1.1, **options):
        detections = dpm.Detector(models, **options).detect(dataset.samples[0].image, threshold)
        own = detections[detections.label == "a"]
        return own[np.argsort(-own.score)]

    together, alone = found(out), found(out / "a.npz")
    np.testing.assert_array_equal(together.score, alone.score)
    assert not np.allclose(together.confidence, alone.confidence)
    np.testing.assert_array_equal(found(out, context=False).confidence, alone.confidence)
    # A higher threshold hides detections, and changes none.
    best = found(out, together.score[0] - 1e-3)
    np.testing.assert_allclose(best.xyxy, together.xyxy[:1])
    np.testing.assert_allclose(best.confidence, together.confidence[:1], atol=1e-3)


def test_threads_and_interruptions_change_nothing(few, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    expected = dpm.train(few, "sign", jobs=1)
    save, folder = checkpoint.Checkpoint.save, tmp_path / "saved"

    def interrupted(**options):
        def save_and_stop(self, learners, stages_done):
            save(self, learners, stages_done)
            if stages_done == 3:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
            dpm.train(options.pop("data", few), "sign", checkpoint=folder, jobs=3, **options)

    interrupted(c=0.5)
    interrupted(data=replace(few, samples=few.samples[1:]))
    interrupted()
    assert "Resuming" not in caplog.text
    assert caplog.text.count("this checkpoint is of a run with other data") == 2
    assert_same_model(expected, dpm.train(few, "sign", checkpoint=folder, threads=2))
    assert "Resuming after stage 3" in caplog.text
    assert not folder.exists()


def test_a_cluster_trains_and_evaluates_the_same_though_a_worker_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate, "_OBJECTS_FOR_CONTEXT", 4)
    dataset = constellations(tmp_path, 10, seed=0, labels=("a", "b"))
    expected = dpm.train(dataset, ["a", "b"])
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(dashboard_address=None, **options) as cluster:
        victims, add = [cluster.workers[0].pid], Learner.add_negatives

        def add_and_kill(*arguments):
            if victims:
                os.kill(victims.pop(), signal.SIGTERM)
            add(*arguments)

        monkeypatch.setattr(Learner, "add_negatives", add_and_kill)
        models = dpm.train(dataset, ["a", "b"], scheduler=cluster.scheduler_address)
        evaluation = dpm.evaluate(models, dataset, scheduler=cluster.scheduler_address)
    assert not victims
    for ours, theirs in zip(models, expected, strict=True):
        assert_same_model(ours, theirs)
        np.testing.assert_allclose(ours.context.weights, theirs.context.weights, atol=1e-3)
    assert evaluation.as_dict() == dpm.evaluate(models, dataset).as_dict()


def test_faulty_data_is_reported_and_survived(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    dataset = constellations(tmp_path / "data", 26, seed=3)
    broken, odd, *rest = dataset.samples[3:]
    broken.image.write_bytes(broken.image.read_bytes()[:900])
    boxes = np.array([*odd.boxes, [1, 1, 9, 9], [0, 190, 200, 200]])
    odd = replace(odd, boxes=boxes, labels=np.array(["sign"] * 3), difficult=np.zeros(3, bool))
    backgrounds = tmp_path / "backgrounds"
    backgrounds.mkdir()
    for unlabelled in dataset.samples[:3]:
        unlabelled.image.rename(backgrounds / f"{unlabelled.name}-forgotten.png")

    model = dpm.train(
        replace(dataset, samples=(broken, odd, *rest)),
        "sign",
        backgrounds=backgrounds,
        partial=False,
        mirror=False,
    )
    assert "3.png: cannot read the image" in caplog.text
    assert "2 of 24 boxes are unused: 2 too small" in caplog.text
    assert "forgotten.png: box" in caplog.text
    assert dpm.evaluate(model, constellations(tmp_path / "new", 10, seed=4)).map > 0.8


def test_large_photos_are_shrunk_without_moving_their_boxes(few):
    for sample in few:
        Image.open(sample.image).resize((1600, 1600)).save(sample.image, compress_level=0)
    large = [replace(sample, boxes=8 * sample.boxes) for sample in few.samples[:2]]
    kept, reread = prepare_images(large, ["sign"], 3 * 800 * 800, Workers())
    assert (kept.shrink, reread.kept) == (2, None)
    assert reread.read().shape == kept.read().shape == (800, 800, 3)
    np.testing.assert_allclose(kept.positives("sign"), 4 * few.samples[0].boxes)
    tiny = replace(large[0], boxes=few.samples[0].boxes)
    assert prepare_images([tiny], ["sign"], 0, Workers())[0].shrink == 1


def test_a_useless_model_is_called_so(tmp_path, caplog):
    dataset, rng = constellations(tmp_path, 40, seed=5), np.random.default_rng(0)
    anywhere = [rng.uniform(0, 140, 2) for _ in dataset]
    for sample in dataset:
        Image.fromarray(random_image(rng, 200, 200)).save(sample.image)
    samples = [
        replace(s, boxes=np.array([[*at, *at + 50]]))
        for s, at in zip(dataset, anywhere, strict=True)
    ]
    dpm.train(replace(dataset, samples=tuple(samples)), "sign", parts=0, partial=False)
    assert "finds next to nothing" in caplog.text


def test_classes_that_do_not_fit_together_train_in_turn(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(budget, "PROGRAM_BYTES", 1e9 - 1e5)
    dataset = constellations(tmp_path, 8, seed=0, labels=("a", "b"))
    models = dpm.train(dataset, ["a", "b"], memory=1, parts=0)
    assert [model.label for model in models] == ["a", "b"]
    assert "train as 2 sets" in caplog.text
    assert "2 beyond the memory budget" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--class", "cat", "-o", "m.npz"], "no class 'cat'; its classes are: sign"),
        (["-o", "few/0.png/m.npz"], "cannot write"),
        (["-o", "few/0.png"], "this file is in the way"),
        (["--class", "sing", "-o", "m.npz"], "did you mean 'sign'"),
        (["-o", "m.npz", "--parts", "-1"], "parts must be between 0 and 24"),
        (["-o", "m.npz", "--backgrounds", "nowhere"], "no such folder"),
    ],
)
def test_mistakes_surface_before_the_work(few, tmp_path, monkeypatch, arguments, message):
    write_xml(few)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["train", "few", *arguments])
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Stage" not in result.stderr


def test_too_little_data(few):
    with pytest.raises(dpm.DpmError, match="too little data: 'sign' has 3 usable boxes"):
        dpm.train(replace(few, samples=few.samples[:3]), "sign")


def test_two_classes_need_a_folder(tmp_path):
    write_xml(constellations(tmp_path, 6, seed=0, labels=("a", "b")))
    result = CliRunner().invoke(main, ["train", str(tmp_path), "-o", str(tmp_path / "m.npz")])
    assert "2 classes need a folder" in result.stderr


def test_a_path_and_the_spellings_of_the_command_work(few):
    write_xml(few)
    model = dpm.train(few.path, "SIGN", C=0.05, jobs=1, parts=0)
    assert (model.label, model.training["c"]) == ("sign", 0.05)


def test_a_full_disk_gets_one_line_and_leaves_no_draft(few, tmp_path, monkeypatch):
    def fail(self, path):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ExampleCache, "save", fail)
    with pytest.raises(dpm.DpmError, match="saved: cannot write: No space left on device"):
        dpm.train(few, "sign", checkpoint=tmp_path / "saved")
    assert not any((tmp_path / "saved").iterdir())
