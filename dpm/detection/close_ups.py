"""A second look at a picture that an object fills, such as a tight crop.

A model learns the outline of its object against the surroundings, and a crop has cut those off.
So the picture is searched again, small, and amid a blur of its own edges.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageFilter

from dpm.detection.exact.search import ExactSearch
from dpm.detection.postprocessing import VOTING_THRESHOLD, select
from dpm.detection.scales import SizeRange
from dpm.model.base import log_odds, logistic
from dpm.model.star import Model
from dpm.structures.boxes import iou
from dpm.structures.detections import Detections

# A larger picture is reduced to the area of a square with this side.
_SIDE, _MARGIN = 160, 0.25
# A detection that overlaps the picture this much prompts a second look, if it is this doubtful.
_FILLS, _DOUBTFUL = 0.55, (0.04, 0.6)
# Invented surroundings help less than real ones. What they gain counts double, up to these odds.
_MOST_EXTRA_ODDS = 0.8
# A weaker result changes nothing, so that an ordinary photo's weak detections keep their order.
_CONVINCING = 0.3


class CloseUp:
    """The second look of one model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def reconsidered(self, found: Detections, pixels: np.ndarray) -> Detections:
        """Raise the confidence of a detection that fills the picture, if it deserves that."""
        hints = found.confidence * (iou(found.xyxy, np.array([0, 0, *found.image_size])) >= _FILLS)
        if not _DOUBTFUL[0] <= (own := hints.max(initial=0)) < _DOUBTFUL[1]:
            return found
        odds = log_odds(self._confidence_amid_blur(pixels))
        raised = logistic(odds + min(odds - log_odds(own), _MOST_EXTRA_ODDS))
        if raised < max(own, _CONVINCING):
            return found
        confidence = found.confidence.copy()
        confidence[hints.argmax()] = raised
        return replace(found, confidence=confidence)

    def _confidence_amid_blur(self, pixels: np.ndarray) -> float:
        size = np.array(pixels.shape[1::-1])
        zoom = min(_SIDE / size.prod() ** 0.5, 1)
        size = np.ceil(zoom * size).astype(int)
        small = Image.fromarray(pixels).resize(size.tolist(), Image.Resampling.BOX)
        margin = int(_MARGIN * size.prod() ** 0.5)
        stretched = Image.fromarray(
            np.pad(np.asarray(small), [(margin, margin)] * 2 + [(0, 0)], "edge")
        )
        picture = stretched.filter(ImageFilter.GaussianBlur(margin / 2))
        picture.paste(small, (margin, margin))

        search = self._search_of_large if zoom < 1 else self._search_of_any
        [matches] = search.find(np.asarray(picture), [VOTING_THRESHOLD], 1)
        selected = select(self._model, matches, picture.size, self._model.overlap)
        fills = iou(selected.boxes, margin + np.array([0, 0, *size])) >= _FILLS
        return float(self._model.confidence(selected.evidence[fills]).max(initial=0))

    @cached_property
    def _search_of_any(self) -> ExactSearch:
        return ExactSearch([self._model], SizeRange())

    @cached_property
    def _search_of_large(self) -> ExactSearch:
        return ExactSearch([self._model], SizeRange(0.75 * _SIDE, 1.25 * _SIDE))
