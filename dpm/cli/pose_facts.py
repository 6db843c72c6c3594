"""A pose model, described in words."""

from dpm.cli.facts import as_lines, training_facts
from dpm.pose.model import PoseModel


def describe(model: PoseModel) -> str:
    parts, types, *_ = model.parts.filters.shape
    facts = {
        "class": model.label,
        "keypoints": ", ".join(model.skeleton.names),
        "left and right": "observer-centric" if model.observer_centric else "as labelled",
        "default threshold": f"{model.threshold:.3g}",
        "overlap": f"{model.overlap:.3g}",
        "smallest size": f"{model.smallest:.0f} pixels",
        "parts": f"{parts}, of {types} types each",
        "second pass": "yes" if model.refiner else "no",
    }
    return as_lines([*facts.items(), *training_facts(model.training)])
