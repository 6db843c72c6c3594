"""Judging models on held-out images: their AP, their confidence and their operating point."""

from dataclasses import replace

import numpy as np

from dpm.evaluation.curve import Curve
from dpm.model.star import Model

# Far down the list nearly all are wrong, and would bend the fit away from the useful scores.
_DETECTIONS_AN_OBJECT = 2
# A few imagined detections, as scores and their chance of being right, steady a small sample.
_PRIOR = {-1.0: 0.1, 0.0: 0.9}
_PRIOR_WEIGHT = 2.0
_LEAST_SLOPE = 0.5
_THRESHOLDS = (-1.0, 1.0)


def calibrated(model: Model, curve: Curve, objects: int) -> Model:
    """Fit the confidence, and report by default what is more likely right than wrong."""
    from sklearn.linear_model import LogisticRegression

    top = slice(_DETECTIONS_AN_OBJECT * objects)
    right = np.diff(curve.recall[top], prepend=0) > 0
    chance = np.array(list(_PRIOR.values()))
    fit = LogisticRegression(C=1e4).fit(
        np.array([*curve.score[top], *_PRIOR, *_PRIOR])[:, None],
        [*right, *[True] * len(_PRIOR), *[False] * len(_PRIOR)],
        [*np.ones(len(right)), *_PRIOR_WEIGHT * chance, *_PRIOR_WEIGHT * (1 - chance)],
    )
    slope, intercept = max(float(fit.coef_[0, 0]), _LEAST_SLOPE), float(fit.intercept_[0])
    threshold = round(float(np.clip(-intercept / slope, *_THRESHOLDS)), 3)
    return replace(model, calibration=(slope, intercept), threshold=threshold)
