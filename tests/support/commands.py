"""Running `dpm detect` on tiny pictures with a made-up model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from dpm.cli import main
from dpm.io.results.formats import Result
from dpm.io.sources import Source
from dpm.model.star import OCTAVE_BIASES, Component, Model
from dpm.structures.detections import Detections

HOSTILE = "../$a_$\x1b[2J"


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def detect(*arguments):
    return run("detect", "-m", "square.npz", *arguments)


def lines(*arguments):
    return list(map(json.loads, detect("--format", "jsonl", *arguments).stdout.splitlines()))


def square(left):
    pixels = np.zeros((96, 128, 3), np.uint8)
    pixels[24:64, left : left + 40] = 255
    return pixels


def prepare(tmp_path, monkeypatch):
    """Work in a folder with square.npz, which likes any texture, and photos/1.png to 3.png."""
    root = np.zeros((5, 5, 32), np.float32)
    root[..., 27:31] = 0.1
    component = Component(
        root=root,
        parts=np.zeros((1, 6, 6, 32), np.float32),
        anchors=np.array([[2, 2]]),
        deformation=np.array([[0.1, 0, 0.1, 0]], np.float32),
        bias=np.full(OCTAVE_BIASES, -1.2, np.float32),
        box_regression=np.zeros((4, 5)),
    )
    model = Model(
        "square", (component,), min_confidence=0.2315, training={"images": ["f00d"] * 57, "seed": 3}
    )
    monkeypatch.chdir(tmp_path)
    model.save("square.npz")
    replace(model, label=HOSTILE).save("hostile.npz")
    Path("photos").mkdir()
    for number in (1, 2, 3):
        Image.fromarray(square(20 * number)).save(f"photos/{number}.png")
    return model


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def result_of(path, boxes, labels, size=(128, 96), **columns):
    """A result that holds these boxes, as if they had been detected."""
    ones = np.ones(len(labels))
    boxes, labels = np.reshape(boxes, (-1, 4)).astype(float), np.array(labels, str)
    parts = np.empty((len(boxes), 0, 4))
    found = Detections(boxes, ones, ones / 2, labels, ones.astype(int), parts, size, **columns)
    return Result(Source(Path(path), Path(path).stem), found)
