"""Learning to predict an object's box from where the root and the parts lie."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm.model.rotation import STEP
from dpm.model.star import Model
from dpm.model.symmetry import mirror_regression, with_views
from dpm.structures.boxes import sizes
from dpm.training.initialisation.angles import refitted_outline
from dpm.training.svm.encoding import Encoding

# This is small beside the spread of a hundred examples' inputs, and enough to tame a dozen.
_RIDGE = 0.1


class Placements(NamedTuple):
    """The n latent positives of one round, as columns."""

    image: np.ndarray
    box: np.ndarray
    weight: np.ndarray
    component: np.ndarray
    cell_size: np.ndarray
    labelled: np.ndarray
    """Whether each is an object as it was labelled, and not an altered copy."""
    inputs: np.ndarray
    targets: np.ndarray


def with_box_regression(model: Model, encoding: Encoding, placements: Placements) -> Model:
    """Fit each view by ridge regression. Its mirror image's placements count for it too.

    A model that rotates predicts no more than its outline, so that is what is fitted.
    """
    from sklearn.linear_model import ridge_regression

    if model.outline:
        if not model.outline.roundness:
            return model  # Its labels are oriented boxes, which the root was shaped after.
        own = Placements(*(column[placements.labelled] for column in placements))
        extents = sizes(own.box) / own.cell_size[:, None]
        return replace(
            model, outline=refitted_outline(model.outline, extents, STEP * own.component)
        )
    view, mirrored = np.divmod(placements.component, encoding.twins)
    signs, sides = mirror_regression(placements.inputs.shape[1])
    inputs = np.where(mirrored[:, None], placements.inputs * signs, placements.inputs)
    targets = np.where(mirrored[:, None], placements.targets @ sides, placements.targets)
    views = list(model.components[:: encoding.twins])
    for index in np.unique(view):
        own = view == index
        weights = ridge_regression(
            inputs[own], targets[own], _RIDGE, sample_weight=placements.weight[own]
        )
        views[index] = replace(views[index], box_regression=weights)
    return with_views(model, views, encoding.twins == 2)
