"""Checks that models run on themselves, since a file may hold anything."""

from typing import Any

import numpy as np


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"invalid {what}")


def conform(owner: object, **forms: tuple[tuple[int, ...], type]) -> None:
    """Require each named array of a frozen dataclass to be finite and of a shape, and cast it."""
    for name, (shape, dtype) in forms.items():
        array = getattr(owner, name)
        require(array.shape == shape and np.isfinite(array).all(), name)
        object.__setattr__(owner, name, np.ascontiguousarray(array, dtype))


def require_settings(model: Any) -> None:
    """Check the fields that every kind of model has."""
    require(isinstance(model.label, str) and model.label, "label")
    require(len(model.calibration) == 2, "calibration")
    require(np.isfinite([model.threshold, *model.calibration]).all(), "threshold or calibration")
    require(0 <= model.overlap <= 1, "overlap")
    require(isinstance(model.training, dict), "record of training")
