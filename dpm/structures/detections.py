"""What a detector found in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
from PIL.Image import Image

from dpm.errors import DpmError
from dpm.structures.masks import Cutout
from dpm.structures.skeleton import Skeleton

_COLUMNS = (
    "xyxy",
    "score",
    "confidence",
    "label",
    "component",
    "parts",
    "keypoints",
    "cutouts",
    "corners",
    "seen",
    "track",
)


@dataclass(frozen=True)
class Detection:
    """One row of `Detections`, in plain Python values.

    Attributes
    ----------
    label : str
        The name of the class.
    score : float
        The model's raw score, which is an unbounded SVM margin.
    confidence : float
        The estimated chance, in 0..1, that the detection is right.
    box : tuple of float
        The upright box: x1, y1, x2, y2 in pixels.
    component : int
        Which of the model's components (its views of the object) matched.
    parts : list of list of float
        The x1, y1, x2, y2 of each part, without the padding that `Detections.parts` has.
    keypoints : list of list of float or None
        The x, y and score of each keypoint, for a pose.
    cutout : Cutout or None
        The object's mask within its own rectangle, if masks were asked for.
    corners : list of list of float or None
        The x and y of the oriented box's four corners, if the model searches angles.
    seen : list of int or None
        The number of each part in `parts`, if a model has a grammar. The others are hidden.
    track : int or None
        The object's id, which it keeps from frame to frame, if tracking was asked for.

    Examples
    --------
    >>> import dpm, skimage.data
    >>> found = dpm.Detector("person").detect(skimage.data.astronaut()[::4, ::4])
    >>> all(each.label == "person" and len(each.box) == 4 for each in found)
    True
    """

    label: str
    score: float
    confidence: float
    box: tuple[float, float, float, float]
    component: int
    parts: list[list[float]]
    keypoints: list[list[float]] | None = None
    cutout: Cutout | None = None
    corners: list[list[float]] | None = None
    seen: list[int] | None = None
    track: int | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one image, as parallel arrays with the most confident first.

    An integer index gives a `Detection`, as does iterating. A slice, a boolean array or a list
    of indices gives `Detections`. Coordinates are pixels of the upright image, measured from its
    top-left corner, with y downwards.

    Attributes
    ----------
    xyxy : (n, 4) ndarray of float64
        The upright box around each object: x1, y1, x2, y2. Its width is ``x2 - x1``.
    score : (n,) ndarray of float64
        The model's raw score, which is an unbounded SVM margin.
    confidence : (n,) ndarray of float64
        The estimated chance, in 0..1, that a detection is right. It compares across models.
    label : (n,) ndarray of str
        The name of the class.
    component : (n,) ndarray of int
        Which of the model's components (its views of the object) matched.
    parts : (n, P, 4) ndarray of float64
        The box of each part, which may reach outside the image. P is the most parts of any
        model, and the rows of a model with fewer end in NaN. For an oriented detection, each is
        an upright square with the part's own centre and size.
    image_size : tuple of int
        The image's width and height.
    image : (height, width, 3) ndarray of uint8 or None
        The picture that `plot` and notebooks draw on. `detect` keeps it, and so does
        `detect_frames` with `keep_image`.
    keypoints : (n, K, 3) ndarray of float64 or None
        For poses, each keypoint's x and y, and the chance that it is visible and rightly placed.
    skeleton : Skeleton or None
        For poses, the names of the keypoints and the lines between them.
    cutouts : (n,) ndarray of Cutout or None
        Each object's mask within its own rectangle, if masks were asked for.
    corners : (n, 4, 2) ndarray of float64 or None
        The x and y of each oriented box's corners, if a model searches angles. They run
        clockwise on the screen from the object's own top-left corner.
    seen : (n, P) ndarray of bool or None
        Which parts were seen, if a model has a grammar. A part that a grammar takes for hidden,
        or places wholly outside the image, is False here and NaN in `parts`.
    track : (n,) ndarray of int or None
        Each object's id, if tracking was asked for. Ids count from 1 in each video.
    frame : int or None
        For a frame, its place in the video, counted from 0.
    time : float or None
        For a frame, the seconds since the first one, if the video has times.

    Examples
    --------
    >>> import dpm, numpy as np
    >>> found = dpm.Detections(
    ...     xyxy=np.array([[10.0, 30, 50, 70], [60, 40, 90, 80]]),
    ...     score=np.array([1.0, -0.5]),
    ...     confidence=np.array([0.9, 0.4]),
    ...     label=np.array(["dog", "cat"]),
    ...     component=np.array([0, 0]),
    ...     parts=np.empty((2, 0, 4)),
    ...     image_size=(100, 90),
    ... )
    >>> len(found), found[0].box
    (2, (10.0, 30.0, 50.0, 70.0))
    >>> found[found.label == "cat"].confidence
    array([0.4])
    """

    xyxy: np.ndarray
    score: np.ndarray
    confidence: np.ndarray
    label: np.ndarray
    component: np.ndarray
    parts: np.ndarray = field(repr=False)
    image_size: tuple[int, int]
    image: np.ndarray | None = field(default=None, repr=False)
    keypoints: np.ndarray | None = field(default=None, repr=False)
    skeleton: Skeleton | None = field(default=None, repr=False)
    cutouts: np.ndarray | None = field(default=None, repr=False)
    corners: np.ndarray | None = field(default=None, repr=False)
    seen: np.ndarray | None = field(default=None, repr=False)
    track: np.ndarray | None = field(default=None, repr=False)
    frame: int | None = field(default=None, repr=False)
    time: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        n = len(self)
        shapes = {"xyxy": (n, 4), "corners": (n, 4, 2), "parts": (n, *self.parts.shape[1:2], 4)}
        if self.keypoints is not None:
            shapes["keypoints"] = (n, *self.keypoints.shape[1:2], 3)
        if self.seen is not None:
            shapes["seen"] = (n, *self.seen.shape[1:2])
        for name, column in self._columns().items():
            shape, expected = column.shape, shapes.get(name, (n,))
            if shape != expected:
                raise DpmError(f"with {n} scores, {name} must have shape {expected}, not {shape}")

    @classmethod
    def joined(cls, groups: Sequence["Detections"]) -> "Detections":
        """Concatenate the rows of several results for one image, without sorting them.

        Parameters
        ----------
        groups : sequence of Detections
            One or more results that have the same columns and the same number of parts.

        Returns
        -------
        Detections
            Their rows in order, with the first one's image.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> found = dpm.Detector("person").detect(skimage.data.astronaut()[::4, ::4])
        >>> len(dpm.Detections.joined([found, found])) == 2 * len(found)
        True
        """
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(g, name) for g in groups])
            for name in groups[0]._columns()
        }
        return replace(groups[0], **columns)

    @property
    def mask(self) -> np.ndarray | None:
        """The objects' masks at the image's size, or None unless masks were asked for.

        The (n, height, width) bool array is built from `cutouts` at each use.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> found = dpm.Detector("person").detect(skimage.data.astronaut()[::4, ::4])
        >>> found.mask is None
        True
        """
        if self.cutouts is None:
            return None
        masks = np.zeros((len(self), *self.image_size[::-1]), bool)
        for mask, cutout in zip(masks, self.cutouts, strict=True):
            mask[cutout.slices] = cutout.pixels
        return masks

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Detection]:
        return map(self._row, range(len(self)))

    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> Any:
        if isinstance(index, int | np.integer):
            return self._row(index)
        return replace(self, **{name: column[index] for name, column in self._columns().items()})

    def plot(
        self, image: str | PathLike[str] | Image | np.ndarray | None = None, *, blur: bool = False
    ) -> Image:
        """Draw the boxes, labels and parts, or the masks or keypoints, on a copy of the picture.

        A crowded picture gets thin boxes only.

        Parameters
        ----------
        image : path, PIL.Image.Image or ndarray, optional
            The picture to draw on, of the size that was searched. The default is the one that
            `detect` kept. `detect_each` keeps none, and `detect_frames` only with `keep_image`.
        blur : bool
            Whether to blur the objects instead of marking them.

        Returns
        -------
        PIL.Image.Image
            An RGB image at the picture's full size, to ``show()`` or ``save()``.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> found = dpm.Detector("person").detect(skimage.data.astronaut()[::4, ::4])
        >>> found.plot().size
        (128, 128)
        """
        from dpm.drawing.detections import plot_detections

        return plot_detections(self, image, blur)

    def to_supervision(self, classes: Sequence[str] | None = None) -> Any:
        """Convert to the type of the `supervision` package, for its trackers and annotators.

        Parameters
        ----------
        classes : sequence of str, optional
            The names that ``class_id`` indexes. The default is this result's labels, sorted.

        Returns
        -------
        supervision.Detections
            The boxes, masks, confidences and ids. Its ``data`` holds the labels as
            ``class_name``, and any oriented boxes as ``xyxyxyxy``.

        Examples
        --------
        >>> import dpm, skimage.data
        >>> found = dpm.Detector("person").detect(skimage.data.astronaut()[::4, ::4])
        >>> set(found.to_supervision(["car", "person"]).class_id) <= {1}
        True
        """
        import supervision

        labels = self.label.tolist()
        classes = sorted(set(labels)) if classes is None else list(classes)
        if missing := sorted(set(labels) - set(classes)):
            raise DpmError(f"the label {missing[0]!r} is not among the classes {classes}")
        oriented = {} if self.corners is None else {"xyxyxyxy": self.corners}
        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self.mask,
            confidence=self.confidence,
            class_id=np.array([classes.index(label) for label in labels], int),
            tracker_id=self.track,
            data={"class_name": self.label, **oriented},
        )

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}

    def _row(self, at: int | np.integer) -> Detection:
        parts = self.parts[at]
        return Detection(
            label=str(self.label[at]),
            score=float(self.score[at]),
            confidence=float(self.confidence[at]),
            box=tuple(self.xyxy[at].tolist()),
            component=int(self.component[at]),
            parts=parts[~np.isnan(parts[:, 0])].tolist(),
            keypoints=None if self.keypoints is None else self.keypoints[at].tolist(),
            cutout=None if self.cutouts is None else self.cutouts[at],
            corners=None if self.corners is None else self.corners[at].tolist(),
            seen=None if self.seen is None else np.flatnonzero(self.seen[at]).tolist(),
            track=None if self.track is None else int(self.track[at]),
        )

    def _repr_jpeg_(self) -> bytes | None:
        from dpm.drawing.detections import preview_jpeg

        return None if self.image is None else preview_jpeg(self.image, self)
