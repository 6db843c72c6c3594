"""Deciding, frame by frame, which detections show the same object.

A track expects its object at a certain place and size, and in certain colours. As in ByteTrack
(Zhang et al., 2022), detections that are too weak to be shown alone carry a track on. A detection's
*margin* is by how much its confidence exceeds the cut, in log-odds.
"""

import numpy as np

from dpm.model.base import logistic
from dpm.tracking import appearance, motion

SLACK = 1.8
"""Detections are of use down to this far under the cut, in log-odds: from 0.4 to 0.1."""
NO_TRACK = -1
# A track starts only from the first of these margins up, and one above the second counts no more.
_FIRST_MARGIN, _AMPLE_MARGIN = -0.5, 1.0
# A pair's cost is that of its motion and its colours, less a bonus for the detection's margin.
_COLOUR_COST, _MARGIN_BONUS, _HIGHEST_COST = 18.0, 1.5, 10.0
_COLOUR_RATE = 0.15  # A sure detection gives its track this share of its colours.
# Each detection adds its margin and a bonus to its track's evidence, until that is enough.
_SIGHTING_BONUS, _ENOUGH_EVIDENCE = 0.7, 3.0
# A track ends after this many frames without a detection, or once it has left the picture.
_PATIENCE, _PATIENCE_UNTIL_CONFIRMED = 75, 2

_TRACK = np.dtype(
    [
        ("key", int),
        ("label", object),
        ("filter", motion.FILTER),
        ("colours", np.float32, appearance.LENGTH),
        ("evidence", float),
        ("is_confirmed", bool),
        ("unseen_for", int),
    ]
)


class Tracker:
    """Follows the objects of one video. It decides each frame at once, from the past alone."""

    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._next_key = 0

    @property
    def keys(self) -> list[int]:
        """The tracks that have not ended."""
        return self._tracks["key"].tolist()

    @property
    def confirmed(self) -> list[int]:
        """Those of the `keys` that have enough evidence of a real object."""
        return self._tracks["key"][self._tracks["is_confirmed"]].tolist()

    def update(
        self,
        pixels: np.ndarray,
        boxes: np.ndarray,
        labels: np.ndarray,
        margins: np.ndarray,
        elapsed: int = 1,
    ) -> np.ndarray:
        """Take a frame's n detections, and return the key of each one's track, or `NO_TRACK`.

        `elapsed` is the number of frames since the last update.
        """
        seen = np.zeros(len(boxes), _TRACK)
        seen["key"], seen["label"], seen["filter"] = NO_TRACK, labels, motion.started(boxes)
        seen["colours"] = appearance.colour_histograms(pixels, boxes)
        tracks = self._tracks
        motion.predict(tracks["filter"], elapsed)
        tracks["unseen_for"] += elapsed

        old, rows = _matches(tracks, seen, margins)
        seen[rows] = _continued(tracks[old], seen[rows], margins[rows])
        new = np.flatnonzero((seen["key"] == NO_TRACK) & (margins > _FIRST_MARGIN))
        seen["key"][new] = self._next_key + np.arange(len(new))
        self._next_key += len(new)

        seen["evidence"] = np.maximum(seen["evidence"] + margins + _SIGHTING_BONUS, 0)
        # Neighbouring frames make the same mistakes, so frames that lie further apart prove more.
        seen["is_confirmed"] |= (margins >= 0) & (seen["evidence"] * elapsed >= _ENOUGH_EVIDENCE)
        patience = np.where(tracks["is_confirmed"], _PATIENCE, _PATIENCE_UNTIL_CONFIRMED)
        centres = tracks["filter"]["mean"][:, :2]
        is_in_view = ((centres >= 0) & (centres <= pixels.shape[1::-1])).all(axis=1)
        is_waiting = is_in_view & (tracks["unseen_for"] <= patience)
        is_waiting[old] = False
        self._tracks = np.concatenate([seen[seen["key"] != NO_TRACK], tracks[is_waiting]])
        return seen["key"].copy()


def _matches(
    tracks: np.ndarray, seen: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair tracks and detections one to one, the cheapest pair first, and return their rows."""
    old, new, cost = motion.nearby_pairs(tracks["filter"], seen["filter"])
    cost -= _MARGIN_BONUS * np.minimum(margins[new], _AMPLE_MARGIN)
    possible = (cost < _HIGHEST_COST) & (tracks["label"][old] == seen["label"][new])
    old, new, cost = old[possible], new[possible], cost[possible]
    cost += _COLOUR_COST * (1 - np.vecdot(tracks["colours"][old], seen["colours"][new]))
    ranking = np.argsort(cost)[: np.count_nonzero(cost < _HIGHEST_COST)]
    partners: dict[int, int] = {}
    taken = set()
    for track, row in zip(old[ranking].tolist(), new[ranking].tolist(), strict=True):
        if track not in partners and row not in taken:
            partners[track] = row
            taken.add(row)
    return np.array(list(partners), int), np.array(list(partners.values()), int)


def _continued(tracks: np.ndarray, seen: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Update each track in place by its detection, and return them."""
    tracks["filter"] = motion.corrected(tracks["filter"], seen["filter"])
    rate = _COLOUR_RATE * logistic(margins)[:, None]  # A weak detection is often half hidden.
    colours = (1 - rate) * tracks["colours"] + rate * seen["colours"]
    tracks["colours"] = colours / np.linalg.norm(colours, axis=1, keepdims=True)
    tracks["unseen_for"] = 0
    return tracks
