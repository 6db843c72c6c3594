"""Fitting the keypoints' scores to what happened on held-out objects."""

import numpy as np

# The weights are normally distributed around the guessed ones, with these standard deviations:
# for what all keypoints share, for a keypoint's own departure from that, and for its own bias.
_SHARED, _OWN, _OWN_BIAS = 1.5, 0.3, 1.0


def keypoint_weights(features: np.ndarray, placed: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Fit K logistic regressions to the (n, K, F) features and (n, K) outcomes of n poses.

    A few poses may all be right, so the fit leans to a `guess`, which scikit-learn cannot take.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    _, count, length = features.shape
    spread = np.full((1 + count, length), _OWN)
    spread[0], spread[1:, -1] = _SHARED, _OWN_BIAS

    def weights(free: np.ndarray) -> np.ndarray:
        shared, *own = free.reshape(spread.shape) * spread
        return guess + shared + own

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.einsum("nkf,kf->nk", features, weights(free))
        slope = np.einsum("nk,nkf->kf", expit(odds) - placed, features)
        slope = np.vstack([slope.sum(axis=0), slope]) * spread
        return free @ free / 2 - log_expit(
            np.where(placed, odds, -odds)
        ).sum(), free + slope.ravel()

    return weights(minimize(loss, 0 * spread.ravel(), jac=True, method="L-BFGS-B").x)
