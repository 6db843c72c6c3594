"""One latent variable that all parts share, as the gait of Lan and Huttenlocher (ICCV 2005)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.springs.model import SpringModel, either


class SpringMixture(SpringModel):
    """Parts whose springs all depend on one variable, which is not observed.

    In a tree, two limbs know nothing of each other. A common variable, such as the phase of a
    walk, makes them move together, and takes only as many times longer as it has values. The
    methods are those of `SpringTree`, and they maximise or sum over the variable too.

    Parameters
    ----------
    models : sequence of SpringTree or SpringFan
        The springs for each of the variable's V values. All have the same parts and axes.
    priors : float, or array_like of (V,)
        The score of each value, such as its log-probability.

    Examples
    --------
    Two legs hang from a hip, and swing opposite ways. Alone, both would go to the better place.

    >>> import dpm
    >>> gaits = [dpm.pose.SpringTree([-1, 0, 0], [[0], [s], [-s]], weights=1) for s in (-1, 1)]
    >>> scores = [[0, 9, 0], [2, 0, 1], [3, 0, 1]]
    >>> dpm.pose.SpringMixture(gaits).best(scores)
    (13.0, array([[1], [2], [0]]))
    """

    def __init__(self, models: Sequence[SpringModel], priors: ArrayLike = 0.0) -> None:
        self.models, given = list(models), np.array(priors, np.float64)
        if len(forms := {(each._parts, each._axes) for each in self.models}) != 1:
            raise DpmError("a mixture needs one model or more, with the same parts and axes")
        if given.shape not in ((), (len(self.models),)) or not np.isfinite(given).all():
            raise DpmError(f"priors must be {len(self.models)} finite numbers, not {given}")
        self.priors = np.broadcast_to(given, len(self.models))
        self._parts, self._axes = forms.pop()

    def value_scores(self, scores: ArrayLike) -> np.ndarray:
        """Find the best score that can be reached with each value of the variable.

        Parameters
        ----------
        scores : array_like, (P, *grid)
            Each part's score at each position.

        Returns
        -------
        ndarray, (V,)
            The highest is that of the value which `best` chooses.

        Examples
        --------
        >>> import dpm
        >>> gaits = [dpm.pose.SpringTree([-1, 0], [[0], [s]], weights=1) for s in (-1, 1)]
        >>> dpm.pose.SpringMixture(gaits).value_scores([[0, 9, 0], [2, 0, 1]]).tolist()
        [11.0, 10.0]
        """
        return self.priors + np.array([model.best(scores)[0] for model in self.models])

    def _best(self, costs: np.ndarray) -> tuple[float, np.ndarray]:
        found = zip((model._best(costs) for model in self.models), self.priors, strict=True)
        return min(((cost - prior, at) for (cost, at), prior in found), key=lambda each: each[0])

    def _marginals(self, costs: np.ndarray, soft: bool) -> np.ndarray:
        cases = zip(self.models, self.priors, strict=True)
        return either((model._marginals(costs, soft) - prior for model, prior in cases), soft)
