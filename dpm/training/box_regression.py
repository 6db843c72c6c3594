"""Learning box prediction from the latent positives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm.model.mirror import mirror_regression
from dpm.model.star import Model
from dpm.training.svm.encoding import Encoding, with_views

# Small beside the spread of a hundred examples' inputs, and enough to tame a dozen.
_RIDGE = 0.1


def with_box_prediction(
    model: Model, encoding: Encoding, samples: Sequence[tuple[int, np.ndarray, np.ndarray]]
) -> Model:
    """Fit each view to its samples of component, inputs and targets, mirror images pooled."""
    component, inputs, targets = map(np.array, zip(*samples, strict=True))
    view, mirrored = np.divmod(component, encoding.twins)
    signs, sides = mirror_regression(inputs.shape[1])
    inputs[mirrored == 1] *= signs
    targets[mirrored == 1] @= sides
    views = []
    for index, old in enumerate(model.components[:: encoding.twins]):
        x, y = inputs[view == index], targets[view == index]
        weights = np.linalg.solve(x.T @ x + _RIDGE * np.eye(len(signs)), x.T @ y)
        views.append(replace(old, box_regression=weights.T))
    return with_views(model, views, encoding.twins == 2)
