"""The `Detector`, which takes an image through search, suppression, rescoring and the cut."""

from collections.abc import Iterable

import numpy as np

from dpm.detection.base import BaseDetector, Request
from dpm.detection.close_ups import CloseUp
from dpm.detection.matches import Matches
from dpm.detection.model_sets import after_competition, complete_sets, rescored, with_masks
from dpm.detection.postprocessing import VOTING_THRESHOLD, select
from dpm.detection.scales import ScaleRange, SizeRange
from dpm.detection.score_maps import ScoreMaps, score_maps
from dpm.detection.search import MapsByFamily, Searches
from dpm.detection.verification import verified
from dpm.errors import DpmError
from dpm.features.learned.sight import Sight
from dpm.features.patch_maps import PatchMaps
from dpm.features.warp import Halvings
from dpm.io.images import ImageLike, as_rgb
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import FULL_RECALL_THRESHOLD, Model
from dpm.runtime.keywords import forgiving
from dpm.structures.boxes import clipped, has_area
from dpm.structures.detections import Detections
from dpm.structures.oriented_boxes import corners_of_upright


class Detector(BaseDetector):
    """Finds objects with one or more models, which share one feature pyramid.

    Parameters
    ----------
    models : Model, str, path or a list of those, optional
        A bundled model's name, a `.npz` file, a voc-release5 `.mat` file or a folder of models.
        By default, all 20 bundled models run.
    jobs : int, optional
        The number of threads. By default there is one for each core.
    fast : bool
        Whether to score only the promising windows, in 8 bits. That misses a few weak objects.
        A model with a grammar is searched in full all the same.
    scheduler : str, optional
        The address of a Dask scheduler, on whose workers `detect_each` then runs.
    overlap : float, optional
        A detection is dropped when a better one of its model covers more than this share of it.
        By default each model has its own.
    min_size, max_size : float, optional
        The sizes of object to search for, as the square root of the box's area in pixels.
        Images are enlarged where a model needs that to see objects of `min_size`.
    context : bool
        Whether confidences follow the place, the size and the other classes of a trained set.

    Examples
    --------
    >>> import dpm
    >>> detector = dpm.Detector(["person", "bicycle"], min_size=100)
    >>> [model.label for model in detector.models]
    ['person', 'bicycle']
    """

    full_recall_threshold = FULL_RECALL_THRESHOLD

    @forgiving
    def __init__(
        self,
        models: ModelSource | Iterable[ModelSource] | None = None,
        jobs: int | None = None,
        fast: bool = False,
        *,
        scheduler: str | None = None,
        overlap: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        context: bool = True,
    ) -> None:
        super().__init__(jobs, scheduler, overlap)
        self.models: tuple[Model, ...] = load_models(models)
        self.fast, self.context, self._sizes = fast, context, SizeRange(min_size, max_size)
        for model in self.models:
            model.extractor.check_available()
        self._searches = Searches(self.models, self._sizes, fast)
        self._sets = complete_sets(self.models) if context else []
        self._close_ups = {model: CloseUp(model) for model in self.models}
        self._most_parts = max(model.part_count for model in self.models)
        self._any_rotates = any(model.rotate for model in self.models)
        self._any_grammar = any(model.grammar for model in self.models)

    @property
    def uses_context(self) -> bool:
        """Whether any of the models rescore each other."""
        return bool(self._sets)

    def score_maps(self, image: ImageLike) -> list[ScoreMaps]:
        """Give the maps that the exact search adds up, to study or to draw.

        Parameters
        ----------
        image : path, PIL.Image or ndarray
            The image, as for `detect`. The maps take about 1 kB for each pixel and model.

        Returns
        -------
        list of ScoreMaps
            One item for each level of the pyramid, the finest first, and model after model. Each
            holds the `root`, `parts`, `spread` and `total` scores. A detection's `score` is a
            value of `total`.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> detector, image = dpm.Detector("person"), skimage.data.astronaut()[::4, ::4]
        >>> best = max(level.total.max() for level in detector.score_maps(image))
        >>> bool(best == detector.detect(image, threshold=-1.1).score.max())
        True
        """
        sight = Sight(as_rgb(image))
        ranges = [(model, ScaleRange.of(model, self._sizes)) for model in self.models]
        return [maps for pair in ranges for maps in score_maps(*pair, sight)]

    def require_masks(self) -> None:
        """Raise a `DpmError` unless every model has masks."""
        if bare := [model.label for model in self.models if not model.masks]:
            raise DpmError(
                f"the {bare[0]!r} model has no masks; `dpm train DATASET --add-masks MODEL -o OUT` "
                "learns them from segmented images"
            )

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        return self.detect_with(
            pixels, self._searches.patch_maps(pixels, threads), threads, request
        )

    def detect_with(
        self, pixels: np.ndarray, maps: MapsByFamily, threads: int, request: Request
    ) -> Detections:
        """Search an image whose patch maps are known already, as they are in training."""
        models, picture = self.models, Halvings(pixels)
        floors = [self._search_threshold(model, request) for model in models]
        candidates = self._searches.find(pixels, floors, threads, maps)
        by_model = [
            self._detections(model, own, picture, maps[model.extractor.family], request)
            for model, own in zip(models, candidates, strict=True)
        ]
        owner = np.repeat(np.arange(len(models)), list(map(len, by_model)))
        found = rescored(Detections.joined(by_model), self._sets, pixels)
        if self.context:
            found = after_competition(found, models)

        shown = found.confidence >= np.take(list(map(request.least_confidence, models)), owner)
        if request.threshold is not None:
            shown &= found.score > request.threshold
        rows = np.flatnonzero(shown)
        rows = rows[np.lexsort((-found.score[rows], -found.confidence[rows]))]
        if request.masks:
            return with_masks(found[rows], [models[at] for at in owner[rows]], pixels)
        return found[rows]

    def _search_threshold(self, model: Model, request: Request) -> float:
        """Weak windows vote whatever the caller wants to see, so a cut changes no box."""
        least = self._least_score(model, request)
        return min(least, VOTING_THRESHOLD) if model.voting else least

    def _detections(
        self,
        model: Model,
        candidates: Matches,
        picture: Halvings,
        maps: PatchMaps | None,
        request: Request,
    ) -> Detections:
        pixels = picture.halved(0)
        size = pixels.shape[1], pixels.shape[0]
        overlap = model.overlap if self._overlap is None else self._overlap
        # A second guess has a high score and a low confidence, so a cut by score leaves it out.
        by_score = request.threshold is not None and request.threshold > VOTING_THRESHOLD
        soft = model.soft_suppression and not by_score
        selection = select(model, candidates, size, overlap, soft)
        matches, boxes, evidence, corners = verified(model, selection, picture, maps, overlap)
        if corners is None and self._any_rotates:
            corners = corners_of_upright(boxes)
        parts = np.full((len(boxes), self._most_parts, 4), np.nan)
        parts[:, : matches.parts.shape[1]] = matches.part_boxes()
        if model.grammar:
            parts[~has_area(clipped(parts, *size))] = np.nan
        seen = ~np.isnan(parts[..., 0]) if self._any_grammar else None
        score, label = matches.score.astype(np.float64), np.full(len(boxes), model.label)
        confidence = model.confidence(evidence)
        found = Detections(
            boxes,
            score,
            confidence,
            label,
            matches.component,
            parts,
            size,
            corners=corners,
            seen=seen,
        )
        # A network knows an object without its surroundings, and is run only once.
        second_look = model.voting and not model.extractor.learned
        return self._close_ups[model].reconsidered(found, pixels) if second_look else found
