"""A model, described in words."""

import json
from collections.abc import Iterable
from typing import Any

from dpm.model.star import Model
from dpm.runtime.terminal import printable

Facts = Iterable[tuple[str, str]]


def describe(model: Model) -> str:
    return as_lines([*_facts(model), *training_facts(model.training)])


def as_lines(facts: Facts) -> str:
    facts = [(printable(name), printable(value)) for name, value in facts]
    width = max(len(name) for name, _ in facts)
    return "\n".join(f"{name:<{width}}  {value}".rstrip() for name, value in facts)


def _facts(model: Model) -> Facts:
    yield "class", model.label
    yield "default threshold", f"{model.threshold:.3g}"
    if model.least_confidence:
        yield "default confidence", f"{model.least_confidence:.0%} or more"
    yield "overlap", f"{model.overlap:.3g}"
    yield "upsampling", f"{model.upsample:.3g}"
    yield "extra octave", "yes" if model.extra_octave else "no"
    yield "box voting", "yes" if model.voting else "no"
    yield "context", f"of {len(model.context.labels)} classes" if model.context else "none"
    yield "masks", "yes" if model.masks else "no"
    yield "feature channels", str(model.channels)
    for number, component in enumerate(model.components):
        rows, columns, _ = component.root.shape
        yield (
            f"component {number}",
            f"{columns} cells wide, {rows} high, {len(component.parts)} parts",
        )


def training_facts(record: dict[str, Any]) -> Facts:
    yield "training", "" if record else "not recorded"
    for name, value in record.items():
        yield f"  {name}", _as_text(len(value) if name == "images" else value)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
