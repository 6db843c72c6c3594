"""Import of voc-release5's star models from their MATLAB files."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG
from dpm.features.geometry import CELL
from dpm.model.archive import MAX_MODEL_BYTES
from dpm.model.base import logistic
from dpm.model.star import PART_SIZE, Component, Model

_HEADER_BYTES = 128
_COMPRESSED = 15
# These models carry no calibration, so they get a typical one, and a typical cut by score.
_CALIBRATION, _THRESHOLD = (4.0, 2.0), -0.3


def read_release5(path: Path) -> Model:
    """Read a mixture of stars, which voc-release5 stores as a grammar with 1-based indices."""
    from scipy.io import loadmat

    _refuse_huge(path)
    stored = loadmat(path, squeeze_me=True, struct_as_record=False, variable_names=["model"])
    model = stored.get("model")
    if not hasattr(model, "blocks"):
        raise DpmError(f"{path}: holds no voc-release5 model (earlier releases are not supported)")
    if model.type != "M":
        raise DpmError(f"{path}: a grammar model; only voc-release5's star models are supported")
    if model.sbin != CELL:
        raise DpmError(f"{path}: has {model.sbin}-pixel cells; only {CELL} are supported")
    rules = np.atleast_1d(model.rules[int(model.start) - 1])
    regressions = np.atleast_1d(getattr(model, "bboxpred", []))
    return Model(
        label=str(getattr(model, "class")),
        components=tuple(
            _component(model, rule, regressions[index] if index < len(regressions) else None)
            for index, rule in enumerate(rules)
        ),
        extra_octave=bool(model.features.extra_octave),
        calibration=_CALIBRATION,
        min_confidence=float(logistic(_CALIBRATION[0] * _THRESHOLD + _CALIBRATION[1])),
        training={"source": "voc-release5"},
    )


def _refuse_huge(path: Path) -> None:
    """Refuse a file that unpacks to too much, since SciPy sets no limit.

    Each variable in a MATLAB file is a tag, a length and its data, which may be compressed.
    """
    content, at, room = memoryview(path.read_bytes()), _HEADER_BYTES, MAX_MODEL_BYTES
    while at + 8 <= len(content):
        tag, length = struct.unpack_from("<II", content, at)
        if tag == _COMPRESSED:
            room -= len(zlib.decompressobj().decompress(content[at + 8 : at + 8 + length], room))
            if room <= 0:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 20} MB")
        at += 8 + length


def _component(model: Any, rule: Any, regression: Any) -> Component:
    """Convert one start rule. Its first symbol leads to the root, and the others to the parts."""
    (root, _), *parts = (_filter(model, symbol) for symbol in np.atleast_1d(rule.rhs))
    anchors = np.array(list(rule.anchor[1:]) if parts else [], np.int64).reshape(-1, 3)
    if any(weights.shape[:2] != (PART_SIZE, PART_SIZE) for weights, _ in parts):
        raise ValueError(f"only parts of {PART_SIZE} x {PART_SIZE} cells are supported")
    if (anchors[:, 2] != 1).any():
        raise ValueError("only parts one octave finer than the root are supported")
    if hasattr(regression, "x1"):
        sides = np.array([regression.x1, regression.y1, regression.x2, regression.y2], np.float64)
    else:
        sides = np.zeros((4, 2 * len(parts) + 3))
    # The first of the three octave biases is for levels that only parts reach.
    bias = float(model.features.bias) * _block(model, rule.offset) + _block(model, rule.loc)[1:]
    return Component(
        root=root,
        parts=np.array([w for w, _ in parts], np.float32).reshape(
            -1, PART_SIZE, PART_SIZE, root.shape[2]
        ),
        anchors=anchors[:, :2],
        deformation=np.array([costs for _, costs in parts], np.float32).reshape(-1, 4),
        bias=bias.astype(np.float32),
        box_regression=sides,
    )


def _filter(model: Any, symbol: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the filter weights and deformation costs that a symbol leads to."""
    rule = model.rules[int(symbol) - 1]
    stored = np.atleast_1d(model.filters)[int(model.symbols[int(rule.rhs) - 1].filter) - 1]
    weights = _block(model, stored).reshape((*stored.size, -1), order="F").astype(np.float32)
    deformation = getattr(rule, "def")
    costs = _block(model, deformation) * (1, -1 if deformation.flip else 1, 1, 1)
    return HOG.mirrored(weights) if stored.flip else weights, costs


def _block(model: Any, owner: Any) -> np.ndarray:
    return np.array(model.blocks[int(owner.blocklabel) - 1].w, np.float64, ndmin=1)
