import json
import zipfile
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
from scipy.io import savemat

import dpm
from dpm.model.loading import load_models
from made_up import random_model


@pytest.fixture
def model():
    settings = {"min_confidence": 0.25, "overlap": 0.6, "upsample": 2, "calibration": (3.0, 1.0)}
    return random_model(np.random.default_rng(0), label="雀/x", training={"a": [1]}, **settings)


def rewrite(path, header=None, **arrays):
    stored = dict(np.load(path))
    changed = json.loads(stored["header"].item()) | (header or {})
    np.savez(path, **stored | arrays | {"header": np.array(json.dumps(changed).encode())})


def unpacked(value):
    """Nested dataclasses as dictionaries, which NumPy can compare."""
    if is_dataclass(value):
        return {field.name: unpacked(getattr(value, field.name)) for field in fields(value)}
    return list(map(unpacked, value)) if isinstance(value, tuple) else value


def test_a_saved_model_comes_back_whole(model, tmp_path):
    car = replace(dpm.load_model("car"), extra_octave=True)
    assert car.context and car.masks and car.voting
    for saved in (model, car):
        saved.save(path := tmp_path / "new" / "m.npz")
        np.testing.assert_equal(unpacked(dpm.load_model(path)), unpacked(saved))
    (body := dpm.pose.load_model("body")).save(tmp_path / "body.npz")
    np.testing.assert_equal(unpacked(dpm.pose.load_model(tmp_path / "body.npz")), unpacked(body))


def test_saving_replaces_only_a_model_unless_forced(model, tmp_path):
    np.savez(path := tmp_path / "m.npz", measurements=np.arange(3))
    with pytest.raises(dpm.DpmError, match="--force"):
        model.save(path)
    assert list(np.load(path)) == ["measurements"]
    model.save(path, force=True)
    assert dpm.load_model(path).label == model.label


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "m.npz")
    before = path.read_bytes()

    def fail(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fail)
    with pytest.raises(dpm.DpmError, match="No space left"):
        model.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not a usable model"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a usable model"),
        (lambda path: np.savez(path, x=np.zeros(3)), "not a usable model"),
        (lambda path: rewrite(path, {"format": 99}), "upgrade dpm"),
        (lambda path: rewrite(path, {"upsample": 1000}), "invalid upsampling"),
        (lambda path: rewrite(path, **{"0.anchors": np.full((3, 2), -9)}), "invalid anchors"),
        (lambda path: rewrite(path, **{"0.bias": np.array([np.nan, 0])}), "invalid bias"),
        (lambda path: rewrite(path, **{"0.bias": np.array([{}, {}])}), "allow_pickle"),
        (lambda path: rewrite(path, **{"0.deformation": -np.ones((3, 4))}), "are negative"),
        (lambda path: rewrite(path, **{"0.root": np.full((4, 7, 32), 500)}), "are huge"),
        (lambda path: rewrite(path, **{"0.bias": np.array([1e38, 0])}), "invalid bias"),
        (lambda path: rewrite(path, {"calibration": [-3, 0]}), "invalid calibration"),
        (lambda path: rewrite(path, {"features": "sift"}), "unknown"),
        (lambda path: path.unlink(), "no such model file"),
    ],
)
def test_a_bad_model_gets_one_line(model, tmp_path, damage, cause):
    model.save(path := tmp_path / "m.npz")
    damage(path)
    with pytest.raises(dpm.DpmError, match=rf"^[^\n]*m\.npz: [^\n]*{cause}[^\n]*$"):
        dpm.load_model(path)


def test_a_small_file_that_unpacks_hugely_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.npy", bytes(130 << 20))
    savemat(tmp_path / "m.mat", {"model": np.zeros(130 << 20, np.uint8)}, do_compression=True)
    for name in ("m.npz", "m.mat"):
        with pytest.raises(dpm.DpmError, match="unpacks to over 128 MB"):
            dpm.load_model(tmp_path / name)


def test_a_matlab_file_of_something_else(tmp_path):
    savemat(tmp_path / "joints.mat", {"joints": np.zeros(3)})
    with pytest.raises(dpm.DpmError, match="holds no voc-release5 model"):
        dpm.load_model(tmp_path / "joints.mat")


def test_a_folder_gives_its_models(model, tmp_path):
    for name in ("a.npz", "b.NPZ", ".hidden.npz"):
        model.save(tmp_path / name)
    assert len(load_models(tmp_path)) == 2
    with pytest.raises(dpm.DpmError, match="holds 2 models"):
        dpm.load_model(tmp_path)


def test_a_folder_of_photos_does_not_hide_a_bundled_model(tmp_path, monkeypatch):
    (tmp_path / "car").mkdir()
    monkeypatch.chdir(tmp_path)
    assert dpm.load_model("car").label == "car"
