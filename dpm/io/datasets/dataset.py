"""Labelled images, whatever format they were read from."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.io.datasets.arrays import checked_boxes, checked_labels, one_for_each_image
from dpm.io.datasets.stored_masks import StoredMasks
from dpm.io.images import ImageLike, as_rgb, read_frame, read_image
from dpm.structures.boxes import clipped
from dpm.structures.masks import Segmentation
from dpm.structures.skeleton import Skeleton

# Messages and reports show this in place of the folder of a data set that has none.
_IN_MEMORY = Path("arrays in memory")


@dataclass(frozen=True)
class Problem:
    """Something that is wrong in a data set, and what was done about it."""

    message: str
    """One line that starts with the name of the file."""
    broken: bool = False
    """True for an error, which makes the file unusable, and False for a warning."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its n labelled objects.

    Coordinates are in pixels of the upright image, from the top-left corner of its first pixel.

    Attributes
    ----------
    name : str
        Identifies the image in its data set and in results files.
    image : pathlib.Path
        The image's file. For an image that is held in memory, it is only a name.
    boxes : (n, 4) float64 array
        Each object's x1, y1, x2, y2, clipped to the image. The width is x2 - x1.
    labels : (n,) str array
        Each object's class. A region that is ignored for every class has the label "".
    difficult : (n,) bool array
        Marks the objects that training and evaluation ignore.
    image_id : int, str or None
        The image's id, if it comes from a COCO file.
    fault : str or None
        Why the boxes do not fit the image, if they do not. `read` then raises this message.
    keypoints : (n, k, 2) float64 array or None
        The x and y of each object's keypoints, never clipped, and NaN where unlabelled. k is the
        length of the data set's longest skeleton. It is None in a data set without keypoints.
    corners : (n, 4, 2) float64 array or None
        The x and y of each oriented box's corners, never clipped, and NaN for an object that has
        no angle. They run clockwise on the screen from the object's own top-left corner, and
        `boxes` holds the upright boxes around them. It is None in a data set without angles.
    unclipped : (n, 4) float64 array or None
        The boxes as they were labelled, if any of them overhangs the image.
    hidden : (n, k) bool array or None
        Marks the keypoints that are labelled, but as hidden behind something.
    areas : (n,) float64 array or None
        The area of each object's outline in pixels, or NaN, if the file states any.

    Examples
    --------
    >>> import dpm, numpy as np
    >>> image = np.zeros((60, 80, 3), np.uint8)
    >>> [sample] = dpm.Dataset.from_arrays([image], [[[10, 20, 90, 50]]], [["coin"]])
    >>> sample.boxes.tolist(), sample.labels.tolist()
    ([[10.0, 20.0, 80.0, 50.0]], ['coin'])
    """

    name: str
    image: Path
    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray
    image_id: int | str | None = None
    fault: str | None = None
    keypoints: np.ndarray | None = None
    stored_masks: StoredMasks | None = field(default=None, repr=False)
    corners: np.ndarray | None = None
    unclipped: np.ndarray | None = field(default=None, repr=False)
    pixels: np.ndarray | None = field(default=None, repr=False)
    """The image itself, if it is held in memory. Use `read`, which serves every sample."""
    hidden: np.ndarray | None = field(default=None, repr=False)
    areas: np.ndarray | None = field(default=None, repr=False)

    def read(self) -> np.ndarray:
        """Read the upright image that the boxes refer to.

        Returns
        -------
        (height, width, 3) uint8 array
            The RGB pixels. The array is read-only.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> [sample] = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[]], [[]])
        >>> sample.read().shape
        (60, 80, 3)
        """
        if self.fault:
            raise DpmError(self.fault)
        return read_image(self.image) if self.pixels is None else as_rgb(self.pixels)

    @property
    def segmented(self) -> bool:
        """Whether any of the objects has a mask. Asking decodes nothing."""
        return self.stored_masks is not None

    def read_masks(self) -> Segmentation:
        """Decode the objects' masks, which refer to the upright image.

        Returns
        -------
        objects : list of Cutout or None
            One mask for each box, or None for an object without a mask.
        void : (height, width) bool array or None
            The pixels that count as neither object nor background, if the format marks them.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> [sample] = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[0, 0, 9, 9]]], "coin")
        >>> sample.read_masks().objects
        [None]
        """
        if self.fault:
            raise DpmError(self.fault)
        if self.stored_masks is None:
            return Segmentation([None] * len(self.boxes))
        return self.stored_masks.read(self.image)

    def objects(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        """Select the m objects of one class, and the regions that are ignored for every class.

        Parameters
        ----------
        label : str
            The class, as the data set spells it.

        Returns
        -------
        boxes : (m, 4) float64 array
        difficult : (m,) bool array

        Examples
        --------
        >>> import dpm, numpy as np
        >>> boxes, labels = [[0, 0, 9, 9], [20, 20, 50, 40]], ["coin", "key"]
        >>> [sample] = dpm.Dataset.from_arrays([np.zeros((60, 80))], [boxes], [labels])
        >>> sample.objects("key")
        (array([[20., 20., 50., 40.]]), array([False]))
        """
        chosen = (self.labels == label) | (self.labels == "")
        return self.boxes[chosen], self.difficult[chosen]

    @cached_property
    def _pixel_digest(self) -> str:
        pixels = self.read()
        return f"{pixels.shape}:{hashlib.sha256(pixels.data).hexdigest()}"

    @property
    def fingerprint(self) -> str:
        """A short code that identifies the image after it is moved, and does not reveal its name.

        It is made from a file's name and size, or from the pixels of an image in memory.
        """
        if self.pixels is None:
            size = self.image.stat().st_size if self.image.is_file() else 0
            identity = f"{self.image.name!a}:{size}"
        else:
            identity = self._pixel_digest
        return hashlib.blake2b(identity.encode(), digest_size=5).hexdigest()

    @property
    def modified(self) -> int:
        """When the image's file last changed, in nanoseconds. It is 0 for an image in memory."""
        return self.image.stat().st_mtime_ns if self.pixels is None else 0


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images: one split of a data set, or all of it.

    Make one with `dpm.load_dataset` or `Dataset.from_arrays`. Iterating over it gives a `Sample`
    for each image.

    Attributes
    ----------
    path : pathlib.Path
        Where the data set was read from.
    samples : tuple of Sample
    split : str or None
        The split that was read, or None for the whole data set.
    category_ids : dict of str to int
        Each class's id, if the data set is a COCO file.
    problems : tuple of Problem
        The warnings from reading it, each with a `message`.
    skeletons : dict of str to Skeleton
        The names and links of the keypoints of each class that has some.

    Examples
    --------
    >>> import dpm, numpy as np
    >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[10, 20, 40, 50]]], "coin")
    >>> len(dataset), [sample.name for sample in dataset]
    (1, ['0'])
    """

    path: Path
    samples: tuple[Sample, ...]
    split: str | None = None
    category_ids: dict[str, int] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    skeletons: dict[str, Skeleton] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        images: Iterable[ImageLike],
        boxes: Iterable[ArrayLike],
        labels: Iterable[ArrayLike] | str,
    ) -> "Dataset":
        """Make a data set from three lists that have one item for each image.

        Parameters
        ----------
        images : list of arrays, Pillow images or paths
            An array is (height, width) grey or (height, width, 3) RGB. Arrays and Pillow images
            are copied, and files are read when they are needed.
        boxes : list of (n, 4) arrays or nested lists
            The x1, y1, x2, y2 of each image's objects, in pixels from its top-left corner. Boxes
            are clipped to the image. An image with no boxes is a background.
        labels : list of lists of str, or str
            The class of each box. One name in place of an image's list applies to all its boxes,
            and one name in place of the outer list applies to every image. Numbers become text.

        Returns
        -------
        Dataset
            Its samples are named "0", "1" and so on.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> images = [np.zeros((60, 80, 3), np.uint8), np.zeros((50, 50, 3), np.uint8)]
        >>> boxes = [[[10, 20, 40, 50], [45, 5, 75, 35]], []]
        >>> dpm.Dataset.from_arrays(images, boxes, [["coin", "key"], []]).classes
        {'coin': 1, 'key': 1}
        """
        rows = enumerate(one_for_each_image(images, boxes, labels))
        return cls(_IN_MEMORY, tuple(_sample_of_arrays(index, *row) for index, row in rows))

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @property
    def classes(self) -> dict[str, int]:
        """The number of boxes of each class, in order of name."""
        counts = Counter(label for sample in self for label in sample.labels.tolist() if label)
        return dict(sorted(counts.items()))

    @property
    def subject(self) -> str:
        """The data set's name, split and size, as a title for a table or a plot."""
        split = f", split {self.split}" if self.split else ""
        return f"{self.path.resolve().name}{split}, {len(self)} images"

    def require_class(self, label: str) -> str:
        """Find a class by its name in any letter case.

        Parameters
        ----------
        label : str

        Returns
        -------
        str
            The name as the data set spells it. An exact match goes first.

        Raises
        ------
        DpmError
            If there is no such class. The message gives the nearest name.

        Examples
        --------
        >>> import dpm, numpy as np
        >>> dataset = dpm.Dataset.from_arrays([np.zeros((60, 80))], [[[0, 0, 9, 9]]], "Coin")
        >>> dataset.require_class("coin")
        'Coin'
        """
        classes = list(self.classes)
        if len(matches := matching_names(label, classes)) == 1:
            return matches[0]
        by_key = {caseless(name): name for name in classes}
        nearest = matches or [by_key[key] for key in get_close_matches(caseless(label), by_key, 1)]
        hint = f"did you mean {' or '.join(map(repr, nearest))}? Its" if nearest else "its"
        known = ", ".join(classes) or "none"
        raise DpmError(f"{self.path}: no class {label!r}; {hint} classes are: {known}")

    def posed_class(self, label: str | None) -> tuple[str, Skeleton]:
        """Find a class that has keypoints.

        Parameters
        ----------
        label : str or None
            Its name in any letter case, or None if only one class has keypoints.

        Returns
        -------
        label : str
            The name as the data set spells it.
        skeleton : Skeleton

        Examples
        --------
        >>> import dpm, numpy as np
        >>> dpm.Dataset.from_arrays([np.zeros((60, 80))], [[]], [[]]).posed_class(None)
        Traceback (most recent call last):
        dpm.errors.DpmError: arrays in memory: has no keypoints
        """
        if not self.skeletons:
            raise DpmError(f"{self.path}: has no keypoints")
        matches = list(self.skeletons) if label is None else matching_names(label, self.skeletons)
        if len(matches) != 1:
            known = ", ".join(self.skeletons)
            raise DpmError(f"{self.path}: choose one of the classes that have keypoints: {known}")
        return matches[0], self.skeletons[matches[0]]


def caseless(name: str) -> str:
    """The form in which names that differ only in letter case are equal."""
    return str(name).strip().casefold()


def matching_names(name: str, known: Iterable[str]) -> list[str]:
    """The name itself if it is known, or else the known names that differ from it only in case."""
    matches = [each for each in known if caseless(each) == caseless(name)]
    return [name] if name in matches else matches


def _sample_of_arrays(index: int, image: ImageLike, boxes: ArrayLike, labels: ArrayLike) -> Sample:
    try:
        if isinstance(image, str | PathLike):
            path, pixels = Path(image), None
            width, height = read_frame(path).size
        else:
            path, pixels = _IN_MEMORY / str(index), as_rgb(image).copy()
            height, width, _ = pixels.shape
    except DpmError as error:
        raise DpmError(f"images[{index}]: {error}") from error
    labelled = checked_boxes(boxes, width, height, f"boxes[{index}]")
    inside = clipped(labelled, width, height)
    return Sample(
        str(index),
        path,
        inside,
        checked_labels(labels, len(labelled), f"labels[{index}]"),
        np.zeros(len(labelled), bool),
        unclipped=None if np.array_equal(inside, labelled) else labelled,
        pixels=pixels,
    )
