"""What `dpm show` says about a model."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from dpm.model.base import BaseModel
from dpm.model.star import Model
from dpm.runtime.terminal import printable

Facts = Iterable[tuple[str, str]]


def describe(model: BaseModel) -> str:
    """List the facts of a model of any kind, one to a line."""
    facts = [
        ("class", model.label),
        ("default confidence", f"{model.min_confidence:.0%} or more"),
        ("overlap", f"{model.overlap:.3g}"),
        *(_star_facts(model) if isinstance(model, Model) else _pose_facts(model)),
        *_training_facts(model.training),
    ]
    facts = [(printable(name), printable(value)) for name, value in facts]
    width = max(len(name) for name, _ in facts)
    return "\n".join(f"{name:<{width}}  {value}".rstrip() for name, value in facts)


def _star_facts(model: Model) -> Facts:
    yield "upsampling", f"{model.upsample:.3g}"
    yield "extra octave", _yes_or_no(model.extra_octave)
    yield "box voting", _yes_or_no(model.voting)
    yield "verifier", _yes_or_no(model.verifier)
    yield "context", f"of a set of {len(model.context.labels)}" if model.context else "none"
    yield "masks", _yes_or_no(model.masks)
    yield "features", f"{model.extractor.name}, {model.extractor.channels} channels"
    yield "angles", str(len(model.components)) if model.rotate else "upright only"
    yield "excludes", ", ".join(model.rivals) or "no other class"
    name, counts = "component", [f"{count} parts" for count in model.part_counts]
    if grammar := model.grammar:
        yield "grammar", f"{len(grammar.choices)} slots for {len(model.components)} stars"
        seen = grammar.uses @ np.diff(grammar.first_parts(model.part_counts))
        name, counts = "rule", [f"{count} of {model.part_count} parts" for count in seen]
    for number, (columns, rows) in enumerate(model.window_extents[: 1 if model.rotate else None]):
        yield f"{name} {number}", f"{columns} cells wide, {rows} high, {counts[number]}"


def _pose_facts(model: Any) -> Facts:
    parts, types, *_ = model.parts.filters.shape
    yield "keypoints", ", ".join(model.skeleton.names)
    yield "left and right", "observer-centric" if model.observer_centric else "as labelled"
    yield "smallest size", f"{model.smallest:.0f} pixels"
    yield "parts", f"{parts}, of {types} types each"
    yield "hidden parts", _yes_or_no(model.parts.occlusion)
    yield "follows", f"the {model.gate.model} model" if model.gate else "no box model"
    yield "second pass", _yes_or_no(model.refiner)


def _training_facts(record: dict[str, Any]) -> Facts:
    yield "training", "" if record else "not recorded"
    for name, value in record.items():
        yield f"  {name}", _as_text(len(value) if name == "images" else value)


def _yes_or_no(value: object) -> str:
    return "yes" if value else "no"


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
