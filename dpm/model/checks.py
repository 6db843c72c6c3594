"""Checks that models run on themselves, since a file may hold anything."""

from typing import Any

import numpy as np

# No trained weight comes near this, and no sum of such weights overflows.
_LARGEST = 1e4


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"invalid {what}")


def conform(owner: object, **forms: tuple[tuple[int, ...], type]) -> None:
    """Require each named array of a frozen dataclass to have its shape, and cast it to its type."""
    for name, (shape, dtype) in forms.items():
        array = getattr(owner, name)
        require(array.shape == shape and (abs(array) <= _LARGEST).all(), name)
        object.__setattr__(owner, name, np.ascontiguousarray(array, dtype))


def require_weights(filters: np.ndarray) -> None:
    """Refuse filters with huge weights, which mean a damaged file. Real ones are mostly under 1."""
    require((abs(filters) <= 100).all(), "filters: their weights are huge")


def require_springs(costs: np.ndarray) -> None:
    """Require that (..., 4) springs pull their parts towards the anchor, and do not push."""
    require((costs[..., ::2] >= 0).all(), "springs: their costs are negative")
