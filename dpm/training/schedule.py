"""The order of training, from warped roots to a finished model."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import dropwhile

import numpy as np


class Start(Enum):
    """How a stage gets its positives, before it mines negatives."""

    WARP = auto()
    """Each box is warped to the shape of its root."""
    OWN_SHAPE = auto()
    """Each box moves to its best placement, among the roots of its own aspect ratio."""
    RELABEL = auto()
    """Each box moves to its best placement among all roots."""
    ADD_PARTS = auto()
    """The roots get parts, and then the boxes are placed."""
    AUGMENT = auto()
    """The boxes are placed, and so are altered copies of them."""


@dataclass(frozen=True)
class Stage:
    name: str
    start: Start
    batches: tuple[np.ndarray, ...]
    """The images to mine. The SVM is solved after each batch."""


# Early models are poor and find hard negatives everywhere, so batches start small.
PLAN = (
    ("first roots", Start.WARP, (8, 16, 30)),
    ("roots", Start.OWN_SHAPE, (25, 40)),
    ("mixture", Start.RELABEL, (50,)),
    ("parts", Start.ADD_PARTS, (15, 25, 40)),
    ("parts", Start.AUGMENT, (40, 50)),
    ("parts", Start.AUGMENT, (60, 80)),
)
# A large set has enough boxes for its latent positives to keep improving.
_MANY_IMAGES = 600
_FOR_MANY_IMAGES = (
    ("parts", Start.AUGMENT, (70, 100)),
    ("parts", Start.AUGMENT, (100, 150)),
    ("parts", Start.AUGMENT, (200, 300)),
)
_LARGEST_BATCH, _MOST_LEARNED = 500, 1000
# A batch visits each image at most once, unless it would then be smaller than this.
_SMALLEST_BATCH = 10


def schedule(images: int, learned: bool, rng: np.random.Generator) -> list[Stage]:
    """Give stages that go round the images in a random order, and mine each one with parts.

    `learned` features leave far fewer hard negatives, so a large set is not mined to its end.
    """
    order, taken = rng.permutation(images), 0

    def take(count: int) -> np.ndarray:
        nonlocal taken
        count = min(count, max(images, _SMALLEST_BATCH))
        taken += count
        return order.take(range(taken - count, taken), mode="wrap")

    plan = (*PLAN, *(_FOR_MANY_IMAGES if images >= _MANY_IMAGES and not learned else ()))
    stages = [Stage(name, start, tuple(map(take, sizes))) for name, start, sizes in plan]
    since_parts = dropwhile(lambda stage: stage.start is not Start.ADD_PARTS, stages)
    with_parts = sum(len(batch) for stage in since_parts for batch in stage.batches)
    left = min(images - with_parts, _MOST_LEARNED) if learned else images - with_parts
    rest = take(max(left, _LARGEST_BATCH))
    batches = np.array_split(rest, max(-(-len(rest) // _LARGEST_BATCH), 2))
    return [*stages, Stage("all negatives", Start.AUGMENT, tuple(batches))]
