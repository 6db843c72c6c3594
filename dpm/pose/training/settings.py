"""What a user may decide about training a pose model. Whatever is None adapts to the data."""

from dataclasses import dataclass

from dpm.pose.model import MAX_TYPES
from dpm.training.settings import check_ranges


@dataclass(frozen=True)
class PoseSettings:
    """The keyword arguments of `dpm.pose.train`."""

    types: int | None = None
    """Appearances of each part."""
    views: int | None = None
    """How many turned, mirrored and shifted views of the objects are looked at."""
    c: float | None = None
    """The SVM's cost of a misjudged view."""
    mirror: bool = True
    """Whether the object's mirror image is the object too, with left and right swapped."""
    observer_centric: bool = False
    """Whether to swap left and right on people who face away, which is easier to learn."""
    memory: float = 4.0
    """Gigabytes for the whole run."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_ranges(self, types=(1, MAX_TYPES), views=(100, 10**6))
