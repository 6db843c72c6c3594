"""Feature extractors, which turn pixels into cells and own all that is known of the channels.

To add one, subclass `Extractor` and list it in `EXTRACTORS`. Search and training need no change.
Those that are fitted to a training set are in `learned`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpm.features.learned.sight import Sight
from dpm.features.patch_maps import PatchMaps
from dpm.kernels.features import colour_texture, hog
from dpm.kernels.scratch import Scratch


class ChannelGroup(NamedTuple):
    """A run of neighbouring channels that hold one kind of feature."""

    mirror_order: Sequence[int]
    """For each channel, the channel of this group that it becomes in the mirror image."""
    typical: float
    """Roughly the mean value over photos."""
    reach: float
    """How far a value can lie from `padding`. It is negative if values lie below it."""
    padding: float = 0.0
    """The value in the cells around the image."""
    gain: float = 1.0
    """Training scales the values by this. A lower gain regularises their weights more."""
    tree_gain: float = 1.0
    """The gain for the parts of a pose model, which are smaller and rely more on colour."""
    orientations: bool = False
    """Whether the channels are orientations, 20 degrees apart, which move on as the image turns."""


class Extractor(ABC):
    """A kind of feature. Each array attribute has one value for each channel."""

    name: str
    """The name that model files give it."""
    groups: tuple[ChannelGroup, ...]
    description_length = 0
    """How many numbers describe a patch in its patch maps."""
    family: Hashable = "hog"
    """Extractors of one family can share a pyramid, since each only adds channels to another."""

    def __init__(self) -> None:
        sizes = [len(group.mirror_order) for group in self.groups]
        values = np.repeat([group[1:-1] for group in self.groups], sizes, axis=0)
        self.channels = sum(sizes)
        self.typical_cell, self.ranges, self.padding_cell, self.gains, self.tree_gains = (
            np.ascontiguousarray(values.T, np.float32)
        )
        starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
        self.mirror_order = starts + np.concatenate([group.mirror_order for group in self.groups])
        self.truncation = int(self.padding_cell.argmax())
        """The channel that is 1 in the padding and 0 inside the image."""
        self.shape_channels = slice(self.truncation)
        """The channels that describe shape, by which the first parts are placed."""

    def __reduce__(self) -> tuple:
        return extractor_named, (self.name,)

    @property
    def plain(self) -> "Extractor":
        """The extractor of those channels that need no network."""
        return self

    @property
    def learned(self) -> bool:
        """Whether some of the channels come from a network."""
        return self.plain is not self

    def check_available(self) -> None:  # noqa: B027 (most extractors need nothing)
        """Raise a `DpmError` if this machine lacks something that the features need."""

    def patch_maps(self, sight: Sight) -> PatchMaps | None:
        """Do the work on a whole image from which the channels after the plain ones are read."""
        return None

    @abstractmethod
    def prepare(self, pixels: np.ndarray, scratch: Scratch) -> Any:
        """Do the work on a (3, height, width) float32 window that all cell sizes share."""

    @abstractmethod
    def compute(
        self, prepared: Any, cell: int, out: np.ndarray, margin: int, scratch: Scratch
    ) -> None:
        """Write the window's features for `cell`-pixel cells to out[margin + y, margin + x]."""

    @abstractmethod
    def edge_strengths(self, weights: np.ndarray) -> np.ndarray:
        """Reduce (..., channels) weights to how much they favour each edge orientation."""

    def mirrored(self, cells: np.ndarray) -> np.ndarray:
        """Mirror features or filters of shape (..., columns, channels) from left to right."""
        return cells[..., ::-1, :].take(self.mirror_order, axis=-1)

    def turn_order(self, steps: int) -> np.ndarray:
        """Give the channel that each one comes from, after clockwise steps of 20 degrees."""
        ends = np.cumsum([len(group.mirror_order) for group in self.groups])
        blocks = zip(np.split(np.arange(self.channels), ends[:-1]), self.groups, strict=True)
        return np.concatenate([np.roll(own, steps * group.orientations) for own, group in blocks])

    def widened(self, weights: np.ndarray) -> np.ndarray:
        """Give weights that were made for fewer channels a zero for each of the remaining ones."""
        missing = self.channels - weights.shape[-1]
        return np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, missing)])


class Hog(Extractor):
    """The 31 HOG channels of Felzenszwalb et al. (PAMI 2010), and the truncation channel."""

    name = "hog"
    groups: tuple[ChannelGroup, ...] = (
        # The signed and the unsigned orientations come first.
        ChannelGroup([(9 - k) % 18 for k in range(18)], 0.11, 0.4, orientations=True),
        ChannelGroup([-k % 9 for k in range(9)], 0.18, 0.4, orientations=True),
        ChannelGroup([2, 3, 0, 1], 0.23, 0.85),  # Gradient energy under four normalisations.
        ChannelGroup([0], 0.0, -1.0, padding=1.0),  # Truncation.
    )

    def prepare(self, pixels: np.ndarray, scratch: Scratch) -> Any:
        return hog.gradients(pixels, scratch)

    def compute(
        self, prepared: Any, cell: int, out: np.ndarray, margin: int, scratch: Scratch
    ) -> None:
        hog.hog(prepared, cell, out, margin, scratch)

    def edge_strengths(self, weights: np.ndarray) -> np.ndarray:
        oriented = weights[..., :27].reshape(*weights.shape[:-1], 3, 9)
        return np.maximum(oriented, 0).sum(axis=-2)


class HogWithColour(Hog):
    """HOG, then the shares of eight colours and of eight kinds of local binary pattern."""

    name = "hog+colour"
    groups = (
        *Hog.groups,
        ChannelGroup(range(8), 0.22, 1.0, gain=0.2, tree_gain=0.5),
        ChannelGroup(range(8), 0.3, 1.0, gain=0.8, tree_gain=0.8),
    )

    def prepare(self, pixels: np.ndarray, scratch: Scratch) -> Any:
        return super().prepare(pixels, scratch), colour_texture.codes(pixels, scratch)

    def compute(
        self, prepared: Any, cell: int, out: np.ndarray, margin: int, scratch: Scratch
    ) -> None:
        gradients, codes = prepared
        super().compute(gradients, cell, out, margin, scratch)
        colour_texture.pool(codes, cell, out, margin, first_channel=HOG.channels)


HOG, HOG_WITH_COLOUR = Hog(), HogWithColour()
EXTRACTORS = {extractor.name: extractor for extractor in (HOG, HOG_WITH_COLOUR)}


def extractor_named(name: str) -> Extractor:
    if name not in EXTRACTORS:
        raise ValueError(f"its features, {name!r}, are unknown to this dpm")
    return EXTRACTORS[name]


def richest(extractors: Iterable[Extractor]) -> Extractor:
    """Of one family's extractors, choose the one whose channels include all the others'."""
    return max(extractors, key=lambda extractor: extractor.channels)
