"""Import of voc-release5's star models and its person grammar from their MATLAB files."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG
from dpm.features.geometry import CELL
from dpm.model.archive import MAX_MODEL_BYTES
from dpm.model.base import logistic
from dpm.model.grammar import MAX_CHOICES, RIGID, Grammar
from dpm.model.star import OCTAVE_BIASES, PART_SIZE, Component, Model

_HEADER_BYTES = 128
_COMPRESSED = 15
# These models carry no calibration, so they get a typical one, and a typical cut by score.
_CALIBRATION, _THRESHOLD = (4.0, 2.0), -0.3
# The person grammar has no box regression, and its tall windows cover their neighbours, so it is
# treated like dpm's own models. These settings were chosen on VOC2007 trainval.
_FOR_A_GRAMMAR: dict[str, Any] = {
    "voting": True,
    "soft_suppression": True,
    "overlap": 0.6,
    "calibration": (3.7, -0.1),
    "min_confidence": 0.4,
}
# A bias of −1000 switches a rule off.
_SWITCHED_OFF = -100
_NO_MOVEMENT = np.array([RIGID, 0, RIGID, 0])


def read_release5(path: Path) -> Model:
    """Read a model. voc-release5 stores even a mixture of stars as rules, with 1-based indices."""
    from scipy.io import loadmat

    _refuse_huge(path)
    stored = loadmat(path, squeeze_me=True, struct_as_record=False, variable_names=["model"])
    model = stored.get("model")
    if not hasattr(model, "blocks"):
        raise DpmError(f"{path}: holds no voc-release5 model (earlier releases are not supported)")
    if model.sbin != CELL:
        raise DpmError(f"{path}: has {model.sbin}-pixel cells; only {CELL} are supported")
    components, grammar = (_mixture(model), None) if model.type == "M" else _grammar(model)
    plain = Model(
        label=str(getattr(model, "class")),
        components=tuple(components),
        grammar=grammar,
        extra_octave=bool(model.features.extra_octave),
        calibration=_CALIBRATION,
        min_confidence=float(logistic(_CALIBRATION[0] * _THRESHOLD + _CALIBRATION[1])),
        training={"source": "voc-release5"},
    )
    return replace(plain, **_FOR_A_GRAMMAR) if grammar else plain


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


def _mixture(model: Any) -> list[Component]:
    """Convert a model whose start rules are stars."""
    components = [_star(model, rule) for rule in _rules(model, model.start)]
    if any(component.parts.shape[1:3] != (PART_SIZE, PART_SIZE) for component in components):
        raise ValueError(f"only parts of {PART_SIZE} x {PART_SIZE} cells are supported")
    for at, fit in enumerate(np.atleast_1d(getattr(model, "bboxpred", []))):
        if hasattr(fit, "x1"):
            sides = np.array([fit.x1, fit.y1, fit.x2, fit.y2], np.float64)
            components[at] = replace(components[at], box_regression=sides)
    return components


def _grammar(model: Any) -> tuple[list[Component], Grammar]:
    """Convert a model whose start rules arrange stars. Each symbol that they name is a slot."""
    rules = _rules(model, model.start)
    slots = sorted({symbol for rule in rules for symbol, _ in _placed(rule)})
    uses, anchors = np.zeros((len(rules), len(slots)), bool), np.zeros((len(rules), len(slots), 2))
    for number, rule in enumerate(rules):
        for symbol, (x, y, octaves) in _placed(rule):
            at = number, slots.index(symbol)
            if octaves or uses[at] or np.any(rule.shiftwindow):
                raise ValueError("a grammar must place different stars on its window's own level")
            uses[at], anchors[at] = True, (x, y)
    windows = np.array([rule.detwindow[::-1] for rule in rules], np.int64)
    # An occluder lies outside the window of every rule that has it.
    in_a_window = np.sum(uses & (anchors < windows[:, None]).all(axis=2), axis=0)

    components: list[Component] = []
    choices, deformation, occluders = [], [], []
    options = [list(islice(_choices(model, symbol), MAX_CHOICES + 1)) for symbol in slots]
    for own, inside in zip(options, in_a_window, strict=True):
        repeated = np.arange(max(map(len, options))).clip(max=len(own) - 1)
        choices.append(len(components) + repeated)
        deformation.append([own[at][1] for at in repeated])
        components += [star for star, _ in own]
        occluders += [not inside] * len(own)
    bias = [_bias(model, rule) for rule in rules]
    arrays = choices, deformation, occluders, uses, anchors, windows, bias
    return components, Grammar(*map(np.array, arrays))


def _choices(model: Any, symbol: int) -> Iterator[tuple[Component, np.ndarray]]:
    """Yield the stars that a symbol may become, each with the costs of moving it."""
    if model.symbols[symbol - 1].type == "T":
        yield _component(_weights(model, symbol)), _NO_MOVEMENT
    for rule in _rules(model, symbol):
        if (bias := _bias(model, rule)).max() < _SWITCHED_OFF:
            continue
        if np.size(rule.rhs) > 1:
            yield _star(model, rule), _NO_MOVEMENT
            continue
        for star, costs in _choices(model, int(rule.rhs)):
            if rule.type == "D" and costs is _NO_MOVEMENT:
                costs = _costs(model, rule)
            elif rule.type == "D" or np.any(rule.anchor):
                raise ValueError("a grammar may move each star only once")
            yield replace(star, bias=star.bias + bias), costs


def _star(model: Any, rule: Any) -> Component:
    """Convert a rule whose first symbol leads to a root, and the others to its parts."""
    (root, origin), *placed = _placed(rule)
    if any(origin) or any(octaves != 1 for _, (_, _, octaves) in placed):
        raise ValueError("only parts one octave finer than the root are supported")
    for spring in _rules(model, root):  # A mixture hangs even its roots on springs.
        if _costs(model, spring)[::2].min() < RIGID:
            raise ValueError("only rigid roots are supported")
        root = int(spring.rhs)
    star = replace(_component(_weights(model, root)), bias=_bias(model, rule))
    springs = [model.rules[symbol - 1] for symbol, _ in placed]
    if not springs:
        return star
    return replace(
        star,
        parts=np.array([_weights(model, int(spring.rhs)) for spring in springs]),
        anchors=np.array([anchor[:2] for _, anchor in placed]),
        deformation=np.array([_costs(model, spring) for spring in springs]),
        box_regression=np.zeros((4, 2 * len(springs) + 3)),
    )


def _component(root: np.ndarray) -> Component:
    """Make a star that has no parts and no bias."""
    parts = np.zeros((0, PART_SIZE, PART_SIZE, root.shape[2]))
    shapes = (0, 2), (0, 4), (OCTAVE_BIASES,), (4, 3)
    return Component(root, parts, *(np.zeros(shape) for shape in shapes))


def _rules(model: Any, symbol: int) -> np.ndarray:
    return np.atleast_1d(model.rules[int(symbol) - 1])


def _placed(rule: Any) -> list[tuple[int, list[int]]]:
    """Pair each of a rule's symbols with its anchor: x, y, and how many octaves finer it is."""
    anchors = np.array(list(rule.anchor), np.int64).reshape(-1, 3).tolist()
    return list(zip(map(int, np.atleast_1d(rule.rhs)), anchors, strict=True))


def _bias(model: Any, rule: Any) -> np.ndarray:
    # The first of the three octave biases is for the finest levels, where dpm places only parts.
    return float(model.features.bias) * _block(model, rule.offset) + _block(model, rule.loc)[1:]


def _weights(model: Any, terminal: int) -> np.ndarray:
    stored = np.atleast_1d(model.filters)[int(model.symbols[terminal - 1].filter) - 1]
    weights = _block(model, stored).reshape((*stored.size, -1), order="F").astype(np.float32)
    return HOG.mirrored(weights) if stored.flip else weights


def _costs(model: Any, rule: Any) -> np.ndarray:
    deformation = getattr(rule, "def")
    return _block(model, deformation) * (1, -1 if deformation.flip else 1, 1, 1)


def _block(model: Any, owner: Any) -> np.ndarray:
    return np.array(model.blocks[int(owner.blocklabel) - 1].w, np.float64, ndmin=1)
