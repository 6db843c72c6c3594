"""The settings of pose training, and their allowed ranges."""

from dataclasses import dataclass

from dpm.pose.model import MAX_TYPES
from dpm.training.settings import check_features, check_ranges


@dataclass(frozen=True)
class PoseSettings:
    """The keywords of `dpm.pose.train` that a model file records. None adapts to the data."""

    rotate: bool | None
    features: str
    types: int | None
    views: int | None
    c: float | None
    mirror: bool
    observer_centric: bool
    memory: float
    seed: int

    def __post_init__(self) -> None:
        check_ranges(self, types=(1, MAX_TYPES), views=(100, 10**6))
        check_features(self.features)
