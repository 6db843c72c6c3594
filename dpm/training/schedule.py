"""The order of training, from warped roots to a finished model."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import dropwhile

import numpy as np


class Start(Enum):
    """How a stage gets its positives."""

    WARP = auto()
    OWN_SHAPE = auto()
    """Each box moves to its best placement, among the roots of its own aspect ratio."""
    RELABEL = auto()
    """The same, among all roots."""
    ADD_PARTS = auto()
    FINISH = auto()
    """The models are judged on the held-out images, which then join the others."""


@dataclass(frozen=True)
class Stage:
    name: str
    start: Start
    batches: tuple[np.ndarray, ...]
    """The images to mine. The SVM is solved after each batch."""


# Early models are poor and find hard negatives everywhere, so batches start small.
PLAN = (
    ("first roots", Start.WARP, (8, 16, 40)),
    ("roots", Start.OWN_SHAPE, (30, 50)),
    ("roots", Start.OWN_SHAPE, (80,)),
    ("mixture", Start.RELABEL, (60, 60)),
    ("parts", Start.ADD_PARTS, (15, 30, 60)),
    ("parts", Start.RELABEL, (50, 70)),
    ("parts", Start.RELABEL, (70, 100)),
    ("parts", Start.RELABEL, (100, 150)),
    ("parts", Start.RELABEL, (200, 300)),
)
_LARGEST_BATCH = 500
_LEAST_BATCHES = 2


def schedule(training: np.ndarray, held_out: np.ndarray, rng: np.random.Generator) -> list[Stage]:
    """Stages that go round the training images in a random order, mining each at least once."""
    order, taken = rng.permutation(training), 0

    def take(count: int) -> np.ndarray:
        nonlocal taken
        count = min(count, len(order))
        taken += count
        return order.take(range(taken - count, taken), mode="wrap")

    stages = [Stage(name, start, tuple(map(take, sizes))) for name, start, sizes in PLAN]
    since_parts = dropwhile(lambda stage: stage.start is not Start.ADD_PARTS, stages)
    with_parts = sum(len(batch) for stage in since_parts for batch in stage.batches)
    rest = take(max(len(order) - with_parts, _LARGEST_BATCH))
    stages.append(Stage("all negatives", Start.RELABEL, _batches(rest)))
    last = np.concatenate([held_out, take(max(_LARGEST_BATCH - len(held_out), 0))])
    stages.append(Stage("all images", Start.FINISH, _batches(last)))
    return stages


def _batches(images: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.array_split(images, max(-(-len(images) // _LARGEST_BATCH), _LEAST_BATCHES)))
