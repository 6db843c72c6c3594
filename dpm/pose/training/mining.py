"""Mining one view: its latent positive, and its hardest negatives.

All come from the same search, to which a bonus is added that depends on each part's distance from
its label, and on whether the part is seen. A bonus of minus infinity constrains the search, and a
loss makes it loss-augmented.
"""

from typing import NamedTuple

import numpy as np

from dpm.features.pyramid import Features, at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.pose.inference.matcher import OWN_SIZE, TreeMatcher, placements_in, to_placements
from dpm.pose.model import COVERED, HIDDEN, OUTSIDE
from dpm.pose.training.encoding import ABSENT, SEEN, PoseEncoding, PoseVector
from dpm.pose.training.layout import TreeLayout
from dpm.pose.training.views.augmentation import Crop
from dpm.structures.boxes import around
from dpm.training.svm.cache import Examples

# A positive's parts are within _NEAR cells of their labels, and a negative's are beyond _FAR.
_NEAR, _FAR = 0.75, 2.5
# A part's loss rises as its error goes from one cell to three. A wholly wrong pose has this loss.
_FULL_LOSS = 2.0
# To see a part that is out of sight is this share of a wrong placement. To miss one is all of it.
_IMAGINED = 0.6


class _Bonus(NamedTuple):
    """What a search adds to the scores. Without the last two, every part must be seen."""

    seen: np.ndarray
    """(rows, P, columns): for a part that is seen there."""
    hidden: np.ndarray | None = None
    """(rows, P, columns): for a part that is hidden there."""
    detached: np.ndarray | None = None
    """(P,): for a part that is detached, with all its descendants."""


class Miner(NamedTuple):
    """Finds the examples in a view, with the current weights."""

    matcher: TreeMatcher
    encoding: PoseEncoding
    layout: TreeLayout
    types: np.ndarray
    """(P, T, 4): the centres that `cluster_types` gave."""

    def mine(
        self, view: Crop, key: np.ndarray, may_hide: bool
    ) -> tuple[Examples | None, list[Examples]]:
        """Give the positive, or None if no object can be matched, and the negatives.

        Unless `may_hide`, the negatives have all their parts, and so teach every filter.
        """
        with borrowed_scratch() as scratch:
            search = _Search(
                self, at_own_size(view.pixels, self.matcher.extractor, scratch, view.maps)
            )
            objects = self.layout.part_points(view.points)
            distances = search.distances(objects)

            # A hard negative has no part near its place on any object.
            allowed = _barring((distances < _FAR).any(axis=0) | search.inside(view.ignored))
            free = np.zeros_like(allowed), np.zeros(allowed.shape[1])
            hardest, negatives = search.best(_Bonus(allowed, *free * may_hide)), []
            if hardest and hardest.score > -1:
                negatives.append(self.encoding.example(hardest.vector, key))
            if not len(objects):
                return None, negatives

            in_sight, hidden = view.in_sight(objects[0]), view.hidden[self.layout.ends].any(axis=1)
            truth = self._truth(distances[0], in_sight, hidden)
            if not (right := search.best(truth, self._other_types(objects[0]))):
                return None, negatives
            loss = self._loss(distances, in_sight, hidden)
            wrong = search.best(loss if may_hide or not in_sight.all() else _Bonus(loss.seen))
            if wrong and wrong.score > right.score and (margin := wrong.bonus) > 0:
                negatives.append(self.encoding.contrast(wrong.vector, right.vector, margin, key))
            # The less is seen of an object, the less it can stand out from the negatives at -1.
            margin = 2 * np.sqrt(in_sight.mean()) - 1
            return self.encoding.example(right.vector, key, margin), negatives

    def _truth(self, distances: np.ndarray, in_sight: np.ndarray, hidden: np.ndarray) -> _Bonus:
        """Bar all that disagrees with the labels. A part labelled as hidden may show all the same.

        The image around such a part often tells where it is, as for a hand behind the back.
        """
        lost = ~(self.matcher.parts.below & in_sight).any(axis=1)
        far = distances > _NEAR
        must_not_hide = (lost | (in_sight & ~hidden))[:, None]
        seen = _barring(far | ~in_sight[:, None])
        return _Bonus(seen, _barring(far | must_not_hide), _barring(~lost))

    def _loss(self, distances: np.ndarray, in_sight: np.ndarray, hidden: np.ndarray) -> _Bonus:
        """Give the loss of each choice. A part that lies rightly on another object has none."""
        unit = np.float32(_FULL_LOSS / len(in_sight))
        errors = np.nan_to_num(np.fmin.reduce(distances - 1).clip(0, 2) / 2) * in_sight[:, None]
        seen = errors + np.float32(_IMAGINED) * ~in_sight[:, None]
        missed = np.maximum(errors, (in_sight & ~hidden)[:, None])
        detached = (self.matcher.parts.below & in_sight).sum(axis=1)
        return _Bonus(unit * seen, unit * missed, unit * detached)

    def _other_types(self, parts: np.ndarray) -> np.ndarray:
        """Mark, as (P, T), every type but the one that fits an object's labelled limbs best."""
        limbs = self.layout.limbs(to_placements(parts))
        misses = np.nansum(np.square(limbs[:, None] - self.types), axis=2)
        return misses > misses.min(axis=1, keepdims=True)


class _Found(NamedTuple):
    score: float
    """The score of the pose, including `bonus`."""
    bonus: float
    vector: PoseVector


class _Search:
    """Keeps one view's filter responses for several searches. Maps are (rows, P, columns)."""

    def __init__(self, miner: Miner, features: Features) -> None:
        self._matcher, self._encoding, self._features = miner.matcher, miner.encoding, features
        self._rect = placements_in(features.geometry, OWN_SIZE)
        self._appearance = miner.matcher.appearance(features, OWN_SIZE, self._rect)
        rows, _, columns = self._appearance.scores.shape
        self._y = np.arange(rows, dtype=np.float32)[:, None, None]
        self._x = np.arange(columns, dtype=np.float32)

    def distances(self, objects: np.ndarray) -> np.ndarray:
        """Map the distance in cells from each part's label, for each of (n, P, 2) objects.

        It is NaN for a part that is unlabelled, or lies well outside the picture.
        """
        cells = to_placements(objects) - (self._rect.left, self._rect.top)
        inside = np.clip(cells, 0, np.subtract(self._rect.shape[::-1], 1))
        near = (abs(cells - inside) < _FAR).all(axis=-1, keepdims=True)
        places = np.where(near, inside, np.nan).astype(np.float32)
        x, y = np.moveaxis(places, 2, 0)[:, :, None, :, None]
        return np.sqrt(np.square(self._x - x) + np.square(self._y - y))

    def inside(self, outlines: np.ndarray) -> np.ndarray:
        """Mark, as (rows, 1, columns), the boxes around (m, corners, 2) outlines in pixels."""
        cells = to_placements(outlines) - (self._rect.left, self._rect.top)
        x1, y1, x2, y2 = around(cells).T[:, :, None, None, None]
        return ((x1 <= self._x) & (self._x <= x2) & (y1 <= self._y) & (self._y <= y2)).any(axis=0)

    def best(self, bonus: _Bonus, barred_types: np.ndarray | None = None) -> _Found | None:
        """Find the best pose with this bonus added to its score, or None if all are barred."""
        matcher, plain = self._matcher, self._appearance
        steered = plain._replace(scores=self._features.scratch.array("steered", plain.scores.shape))
        scores = matcher.by_part(steered.scores)
        np.add(matcher.by_part(plain.scores), bonus.seen[:, :, None], out=scores)
        detached = np.full_like(matcher.tree.detached, -np.inf)
        if bonus.hidden is not None and bonus.detached is not None:
            for kind, own in enumerate(np.moveaxis(scores, 2, 0)):
                np.maximum(own, bonus.hidden + matcher.hidden[:, kind, None], out=own)
            scores[..., self._rect.shape[1] :] = -np.inf
            detached[:] = matcher.tree.detached + bonus.detached[:, None, None]
        if barred_types is not None:
            scores[:, barred_types] = detached[barred_types] = -np.inf
        score, placement, margins = matcher.best(steered, matcher.tree._replace(detached=detached))
        if score == -np.inf:
            return None
        states, earned = self._states(bonus, placement, margins < 0)
        placement[:, :2] += self._rect.left, self._rect.top
        vector = self._encoding.vector(self._features.cells(OWN_SIZE), placement, states)
        return _Found(score, earned, vector)

    def _states(
        self, bonus: _Bonus, placement: np.ndarray, detached: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Recover each part's state in a traced pose, and the bonus that the pose has earned."""
        (rows, columns), (x, y, kind), matcher = self._rect.shape, placement.T, self._matcher
        at = y.clip(0, rows - 1), np.arange(len(x)), x.clip(0, columns - 1)
        states, earned = np.full(len(x), SEEN), bonus.seen[at]
        if bonus.hidden is not None and bonus.detached is not None:
            response = self._appearance.under(placement, matcher.types)
            hides = matcher.hidden[at[1], kind] + bonus.hidden[at] > response + earned
            states[hides], earned[hides] = HIDDEN, bonus.hidden[at][hides]
            way = np.where((at[0] == y) & (at[2] == x), COVERED, OUTSIDE)
            states[detached], earned[detached] = way[detached], bonus.detached[detached]
            absent = matcher.parts.below[detached].sum(axis=0) > detached
            states[absent], earned[absent] = ABSENT, 0
        return states, float(earned.sum())


def _barring(places: np.ndarray) -> np.ndarray:
    """Make the bonus that rules out the marked places."""
    return np.where(places, np.float32(-np.inf), np.float32(0))
