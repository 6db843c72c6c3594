import pickle
from dataclasses import replace

import distributed
import numpy as np
import pytest

import dpm
from commands import run
from dpm.features.learned.networks import Network
from dpm.structures.boxes import iou
from made_up import constellations, random_model, write_xml


@pytest.fixture
def runs(monkeypatch):
    """The sizes of the pictures that a network is given."""
    seen, original = [], Network.run

    def counted(self, pixels, threads=1):
        seen.append(pixels.shape)
        return original(self, pixels, threads)

    monkeypatch.setattr(Network, "run", counted)
    return seen


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    write_xml(constellations(folder / "data", 12, seed=0, labels=("a", "b")))
    arguments = folder / "data", "--features", "mobilenet", "--parts", "2", "-o", folder / "models"
    assert run("train", *map(str, arguments)).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def unseen(folder):
    return constellations(folder / "unseen", 5, seed=1, labels=("a", "b"))


@pytest.mark.parametrize("fast", [False, True])
def test_the_models_find_unseen_objects(folder, unseen, fast):
    assert dpm.evaluate(folder / "models", unseen, fast=fast).map > 0.7


def test_one_run_of_the_network_serves_all_models(folder, unseen, runs):
    a, b = dpm.Detector(folder / "models").models
    extractor = pickle.loads(pickle.dumps(b.extractor))
    assert extractor.family == a.extractor.family
    projection = replace(extractor.projection, axes=extractor.projection.axes * 0.9)
    other = type(extractor)(extractor.name, extractor.weights, extractor.finest, projection)
    plain = random_model(np.random.default_rng(0))
    models, pixels = [a, plain, replace(b, extractor=other)], unseen.samples[0].read()
    together = dpm.Detector(models, context=False).detect(pixels, -0.8)
    assert len(runs) == 1
    for model in models:
        alone = dpm.Detector(model, jobs=1, context=False).detect(pixels, -0.8)
        assert len(alone)
        np.testing.assert_array_equal(alone.xyxy, together[together.label == model.label].xyxy)


@pytest.mark.parametrize("options", [{"rotate": True}, {"partial": True}])
def test_training_runs_the_network_once_an_image(tmp_path, runs, options):
    dataset = constellations(tmp_path, 6, seed=2)
    model = dpm.train(dataset, "sign", features="mobilenet", parts=0, **options)
    assert len(runs) == 6
    [sample] = constellations(tmp_path / "unseen", 1, seed=3)
    found = dpm.Detector(model).detect(sample.read(), -1)
    assert iou(found.xyxy[:4], sample.boxes).max() > 0.5


def test_a_cluster_and_a_video_give_the_same_boxes(folder, unseen):
    frames, local = [sample.read() for sample in unseen][:2], dpm.Detector(folder / "models")
    options = {"processes": False, "n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp", **options) as cluster:
        remote = dpm.Detector(folder / "models", scheduler=cluster.scheduler_address)
        for found, frame in zip(remote.detect_frames(frames), frames, strict=True):
            assert len(found)
            np.testing.assert_allclose(found.xyxy, local.detect(frame).xyxy, atol=1e-3)


def test_a_model_is_shown_and_mapped(folder, unseen):
    shown = run("show", str(folder / "models" / "a.npz"), "-o", str(folder / "a.png"))
    assert "mobilenet, 64 channels" in shown.stdout and (folder / "a.png").exists()
    detector, pixels = dpm.Detector(folder / "models" / "a.npz"), unseen.samples[0].read()
    best = max(level.total.max() for level in detector.score_maps(pixels))
    assert best == pytest.approx(detector.detect(pixels, -1).score.max(), abs=1e-4)


def test_a_model_of_other_weights_is_refused_in_one_line(folder, unseen, tmp_path):
    model = dpm.load_model(folder / "models" / "a.npz")
    model.extractor.weights = "0" * 64
    model.save(tmp_path / "other.npz")
    result = run("detect", "-m", str(tmp_path / "other.npz"), str(unseen.samples[0].image))
    assert result.exit_code and result.stderr.count("\n") == 1 and "DPM_WEIGHTS" in result.stderr


def test_unknown_features_are_refused(unseen):
    with pytest.raises(dpm.DpmError, match="one of hog, mobilenet, dinov2, not 'resnet'"):
        dpm.train(unseen, features="resnet")
