"""Fitting a model's confidence and its default cut to detections in held-out images."""

import numpy as np
from scipy import special

from dpm.detection.model_sets import MOST_FOR_A_LOSER

# Far down the list nearly all are wrong, and would bend the fit away from the useful scores.
_DETECTIONS_AN_OBJECT = 3
# A few imagined detections steady a small sample. Each row is a value, the chance that a detection
# with that value is right, and how many detections the row counts for.
SCORE_PRIOR = ((-1.0, 0.05, 2), (1.0, 0.95, 2))
EVIDENCE_PRIOR = ((-0.3, 0.04, 6), (0.4, 0.5, 6), (1.0, 0.93, 6))
"""The same for a model that votes, as measured on seven classes trained from ten images each."""
_LEAST_SLOPE = 0.5
# A detection that is very likely right is always shown, and one that a rival beat never is.
_CUTS = (MOST_FOR_A_LOSER + 0.02, 0.7)
_RANKS_AVERAGED = 0.1


def logistic_fit(
    values: np.ndarray,
    right: np.ndarray,
    objects: int,
    weights: np.ndarray | None = None,
    prior: tuple = SCORE_PRIOR,
) -> tuple[float, float]:
    """Give the slope and intercept of the log-odds that a detection with such a value is right.

    `right` holds booleans, or chances where the truth is not known.
    """
    from sklearn.linear_model import LogisticRegression

    top = np.argsort(-values)[: _DETECTIONS_AN_OBJECT * objects]
    seen = values[top], right[top], np.ones(len(top)) if weights is None else weights[top]
    values, chances, weights = np.hstack([seen, np.transpose(prior)])
    fit = LogisticRegression(C=1e4).fit(
        np.tile(values, 2)[:, None],
        np.repeat([True, False], len(chances)),
        np.append(weights * chances, weights * (1 - chances)),
    )
    return max(float(fit.coef_[0, 0]), _LEAST_SLOPE), float(fit.intercept_[0])


def operating_point(confidence: np.ndarray, objects: float) -> float:
    """Give the confidence that as many detections reach as there are objects."""
    ranked = np.sort(confidence)[::-1]
    spread = max(_RANKS_AVERAGED * objects, 1)
    ranks = np.linspace(objects - spread, objects + spread - 1, 21)
    around = np.interp(ranks, np.arange(len(ranked) + 1), np.append(ranked, 0))
    return round(float(np.clip(around.mean(), *_CUTS)), 3)


def likely_range(share: float, objects: float) -> list[float]:
    """Give a 90% interval for an AP or another share that was measured on this many objects.

    It is the Clopper-Pearson interval, with two objects taken as one trial. An AP varies that
    much, since objects share their images and false alarms add to its spread.
    """
    hits, misses = share * objects / 2, (1 - share) * objects / 2
    low = special.betaincinv(hits, misses + 1, 0.05) if hits else 0
    high = special.betaincinv(hits + 1, misses, 0.95) if misses else 1
    return [round(float(low), 2), round(float(high), 2)]
