"""The deformation costs of parts as features of an SVM, and its weights as deformation costs.

A spring's four coefficients multiply (dx², dx, dy², dy), where (dx, dy) is the part's anchor
minus its position, in cells. The detector and the pose models both learn them in this form.
"""

import numpy as np

# voc-release5 regularises deformation ten times as much as filters, and the bias not at all.
_GAIN = 10**-0.5
BIAS_FEATURE = 10.0
"""The constant feature whose weight is the bias. Being large, it is hardly regularised."""


def features(displacements: np.ndarray) -> np.ndarray:
    """The (..., 4) features of (..., 2) displacements. They are negated, being costs."""
    terms = np.stack([displacements**2, displacements], axis=-1)
    return -_GAIN * terms.reshape(*displacements.shape[:-1], 4)


def lower_bounds(count: int, min_stiffness: float) -> np.ndarray:
    """The least value of each of the 4 * `count` weights of that many springs."""
    return np.tile([min_stiffness / _GAIN, -np.inf], 2 * count)


def coefficients(weights: np.ndarray) -> np.ndarray:
    """The (n, 4) coefficients of the springs that have these 4 * n weights."""
    return weights.reshape(-1, 4) * _GAIN
