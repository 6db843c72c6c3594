"""A model with a grammar, wherever a user meets it. `test_search.py` checks its scores."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import dpm
from commands import run
from made_up import random_grammar, random_image, random_model


@pytest.fixture
def model():
    return random_grammar(np.random.default_rng(0))


@pytest.fixture
def image():
    return random_image(np.random.default_rng(1), 130, 150)


def test_a_detection_says_which_parts_were_seen(model, image):
    found = dpm.Detector(replace(model, overlap=1.0)).detect(image, -1.1)
    assert found.seen.shape == (len(found), 7)
    np.testing.assert_array_equal(found.seen, ~np.isnan(found.parts).any(axis=2))
    seen_by_rule = [np.flatnonzero(found.seen[found.component == r].any(axis=0)) for r in range(3)]
    assert list(map(list, seen_by_rule)) == [[0, 1, 2], [0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5, 6]]
    x1, y1, x2, y2 = found.parts[found.seen].T
    assert ((x1 < 150) & (y1 < 130) & (x2 > 0) & (y2 > 0)).all()
    assert found[0].parts == found.parts[0, found[0].seen].tolist()
    # The top is rigid, so its box starts where the window does.
    inside = (found.xyxy[:, :2] > 0).all(axis=1)
    np.testing.assert_allclose(found.parts[inside, 0, :2], found.xyxy[inside, :2])


@pytest.mark.parametrize("fast", [False, True])
def test_it_runs_beside_stars_and_changes_nothing_for_them(model, image, fast):
    rng = np.random.default_rng(2)
    stars = [random_model(rng, parts=9, label="a"), random_model(rng, label="b")]
    together = dpm.Detector([stars[0], model, stars[1]], fast=fast).detect(image, -1.1)
    plain = dpm.Detector(stars, fast=fast).detect(image, -1.1)
    assert plain.seen is None
    for alone in (plain, dpm.Detector(model).detect(image, -1.1)):
        own = together[np.isin(together.label, alone.label)]
        assert len(alone) > 0
        assert [(d.box, d.score, d.parts) for d in own] == [
            (d.box, d.score, d.parts) for d in alone
        ]


def test_it_is_saved_shown_and_run_by_the_commands(model, image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.npz")
    Image.fromarray(image).save("a.png")
    assert json.loads(np.load("m.npz")["header"].item())["format"] == 3
    shown = run("show", "m.npz", "-o", "m.png").stdout
    assert "7 cells wide, 7 high, 6 of 7 parts" in shown
    assert Image.open("m.png").height > 500

    for _ in range(2):  # The second run must know the file for its own.
        arguments = "--threshold", "-1.1", "--format", "jsonl", "-o", "out.jsonl"
        assert run("detect", "a.png", "-m", "m.npz", *arguments).exit_code == 0
    written = json.loads((tmp_path / "out.jsonl").read_text())["detections"]
    expected = dpm.Detector(model).detect(image, -1.1)
    assert len(expected) > 0
    assert [(d["seen"], d["parts"]) for d in written] == [(d.seen, d.parts) for d in expected]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("choices", np.full((4, 3), 6)),
        ("occluders", np.zeros(7, bool)),
        ("uses", np.zeros((3, 4), bool)),
        ("anchors", np.full((3, 4, 2), 11)),
        ("windows", np.full((3, 2), 65)),
        ("deformation", np.full((4, 3, 4), -1)),
        ("bias", np.zeros((2, 2))),
    ],
)
def test_a_damaged_grammar_is_refused(model, tmp_path, field, value):
    model.save(path := tmp_path / "m.npz")
    np.savez(path, **dict(np.load(path)) | {f"grammar.{field}": value})
    with pytest.raises(dpm.DpmError, match=r"m\.npz: not a usable model: invalid"):
        dpm.load_model(path)


def test_it_cannot_learn_masks(model, image):
    dataset = dpm.Dataset.from_arrays([image], [[[5, 5, 60, 90]]], [["thing"]])
    with pytest.raises(dpm.DpmError, match="'thing' model is a grammar"):
        dpm.add_masks(model, dataset)
