"""From a model's many matches to its detections: suppression, box prediction and voting."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dpm.detection.matches import Matches
from dpm.kernels.suppression import suppress
from dpm.kernels.voting import vote
from dpm.model.rotation import upright_boxes
from dpm.model.star import Model
from dpm.structures.boxes import centres, clipped, has_area, sizes
from dpm.structures.oriented_boxes import centres_sizes_angles, corners_of

VOTING_THRESHOLD = -1.0
"""Windows vote from this score up, whatever the threshold, so that it changes no box."""
# What a detection's evidence gains when the weight of its votes grows e-fold.
_WORTH_OF_VOTES = 0.15
# A second guess overlaps no detection by more than this IoU, and has this much less evidence.
_SOFT_OVERLAP, _COST_OF_COVER = 0.35, 0.6
# Each takes over a kilobyte while it is worked out, and a large photo has a million.
_PREDICTIONS_AT_ONCE = 20_000


class Selection(NamedTuple):
    """The n matches that become detections."""

    matches: Matches
    boxes: np.ndarray
    """(n, 4): their final boxes."""
    evidence: np.ndarray
    """(n,): their scores, with a bonus for their votes. A confidence is a function of this."""
    corners: np.ndarray | None = None
    """(n, 4, 2): their oriented boxes, if the model rotates."""


def select(
    model: Model, matches: Matches, image_size: tuple[int, int], overlap: float, soft: bool = False
) -> Selection:
    """Keep one match for each object, and predict its box. `soft` adds the second guesses."""
    if not model.voting:
        matches, windows = survivors(matches, matches.windows(model), image_size, overlap)
        predicted = predict_boxes(model, matches, windows)
        matches, boxes = survivors(matches, predicted, image_size, overlap)
        return Selection(matches, boxes, matches.score.astype(np.float64))

    windows, corners = matches.regions(model)
    windows = clipped(windows, *image_size)
    if corners is None:
        shapes = clipped(predict_boxes(model, matches, windows), *image_size)
        visible = np.flatnonzero(has_area(windows) & has_area(shapes))
    else:
        shapes, visible = corners, np.flatnonzero(has_area(windows))
    voted = partial(_voted, shapes, matches.score, visible)
    rows, found, evidence = voted(visible[suppress(shapes[visible], overlap)])
    kept = suppress(found, overlap)
    rows, found, evidence = rows[kept], found[kept], evidence[kept]
    if soft:
        # A large box around a group of objects would otherwise hide every one of them.
        apart = max(_SOFT_OVERLAP, overlap - 0.15)
        more_rows, more, weaker = voted(visible[_unlike(found, shapes[visible], apart)])
        kept = _unlike(found, more, apart + 0.1)
        rows, found = np.append(rows, more_rows[kept]), np.vstack([found, more[kept]])
        evidence = np.append(evidence, weaker[kept] - _COST_OF_COVER)
    if model.outline is None:
        return Selection(matches.take(rows), found, evidence)
    # The mean of rectangles at different angles is not quite a rectangle.
    corners = corners_of(*centres_sizes_angles(found))
    boxes = clipped(upright_boxes(corners, model.outline.roundness), *image_size)
    kept = np.flatnonzero(has_area(boxes))
    return Selection(matches.take(rows[kept]), boxes[kept], evidence[kept], corners[kept])


def _voted(
    shapes: np.ndarray, scores: np.ndarray, visible: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let the visible windows vote on some rows. Give those, their boxes and evidence, ranked."""
    means, votes = vote(shapes, scores, rows, visible[scores[visible] > VOTING_THRESHOLD])
    evidence = scores[rows] + _WORTH_OF_VOTES * np.log(votes)
    ranking = np.argsort(-evidence, kind="stable")
    return rows[ranking], means[ranking], evidence[ranking]


def _unlike(taken: np.ndarray, boxes: np.ndarray, overlap: float) -> np.ndarray:
    """Give the indices of the boxes that overlap no taken or better one by this IoU."""
    kept = suppress(np.vstack([taken, boxes]), overlap, of_union=True) - len(taken)
    return kept[kept >= 0]


def survivors(
    matches: Matches, boxes: np.ndarray, image_size: tuple[int, int], overlap: float
) -> tuple[Matches, np.ndarray]:
    """Keep the matches whose box, once clipped, has an area and is not suppressed."""
    boxes = clipped(boxes, *image_size)
    visible = np.flatnonzero(has_area(boxes))
    kept = visible[suppress(boxes[visible], overlap)]
    return matches.take(kept), boxes[kept]


def regression_inputs(
    model: Model, matches: Matches, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the filters' places in the clipped windows, (n, 2P + 3), and each side's unit, (n, 4).

    As in voc-release5, the unit is one pixel less than the window's extent.
    """
    unit = sizes(windows) - 1
    unit[unit <= 0] = 1
    filters = np.concatenate([matches.windows(model)[:, None], matches.part_boxes()], axis=1)
    offsets = (centres(filters) - centres(windows)[:, None]) / unit[:, None]
    inputs = offsets.reshape(len(windows), 2 * filters.shape[1])
    return np.column_stack([inputs, np.ones(len(windows))]), np.tile(unit, 2)


def predict_boxes(model: Model, matches: Matches, windows: np.ndarray) -> np.ndarray:
    """Move each side of the clipped windows to where the parts suggest that the object ends."""
    if model.grammar:  # The choice of a rule has already said that.
        return windows
    weights = np.array([component.box_regression for component in model.components])
    boxes = windows.copy()
    for start in range(0, len(boxes), _PREDICTIONS_AT_ONCE):
        rows = np.arange(start, min(start + _PREDICTIONS_AT_ONCE, len(boxes)))
        some = matches.take(rows)
        inputs, unit = regression_inputs(model, some, windows[rows])
        boxes[rows] += unit * np.einsum("nsi,ni->ns", weights[some.component], inputs)
    return boxes
