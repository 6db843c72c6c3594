"""Fitting a model's confidence and operating point to its detections on held-out images."""

from dataclasses import replace

import numpy as np

from dpm.model.star import Model

# Far down the list nearly all are wrong, and would bend the fit away from the useful scores.
_DETECTIONS_AN_OBJECT = 3
# A few imagined detections, as scores and their chance of being right, steady a small sample.
_PRIOR = {-1.0: 0.05, 1.0: 0.95}
_PRIOR_WEIGHT = 2.0
_LEAST_SLOPE = 0.5
_THRESHOLDS = (-1.0, 1.0)

UNCALIBRATED = (1.0, 0.0)
"""With this calibration, a detection's log-odds are its evidence."""


def calibrated(
    model: Model, evidence: np.ndarray, score: np.ndarray, right: np.ndarray, objects: int
) -> Model:
    """Fit the confidence, and report by default what is more likely right than wrong."""
    return replace(model, calibration=logistic_fit(evidence, right, objects), min_confidence=0.4)


def logistic_fit(values: np.ndarray, right: np.ndarray, objects: int) -> tuple[float, float]:
    """The slope and intercept of the log-odds that a detection with such a value is right."""
    from sklearn.linear_model import LogisticRegression

    top = np.argsort(-values)[: _DETECTIONS_AN_OBJECT * objects]
    chance = np.array(list(_PRIOR.values()))
    fit = LogisticRegression(C=1e4).fit(
        np.array([*values[top], *_PRIOR, *_PRIOR])[:, None],
        [*right[top], *[True] * len(_PRIOR), *[False] * len(_PRIOR)],
        [*np.ones(len(top)), *_PRIOR_WEIGHT * chance, *_PRIOR_WEIGHT * (1 - chance)],
    )
    return max(float(fit.coef_[0, 0]), _LEAST_SLOPE), float(fit.intercept_[0])
