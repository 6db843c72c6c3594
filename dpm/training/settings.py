"""What a user may decide about training. Whatever is left as None adapts to the data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dpm.errors import DpmError
from dpm.features.learned.networks import NETWORKS
from dpm.io.datasets.dataset import Dataset, Sample

_SHARED_RANGES = {"c": (1e-6, 100), "memory": (1, 1e4), "seed": (0, 2**63)}


def check_ranges(settings: object, **ranges: tuple[float, float]) -> None:
    """Raise unless these settings, and those that all training has, are None or in range."""
    for name, (low, high) in (ranges | _SHARED_RANGES).items():
        value: Any = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise DpmError(f"{name} must be between {low} and {high:g}, not {value}")


def check_features(name: str) -> None:
    if name != "hog" and name not in NETWORKS:
        raise DpmError(f"features must be one of hog, {', '.join(NETWORKS)}, not {name!r}")


def training_record(dataset: Dataset, settings: Any, samples: Sequence[Sample]) -> dict[str, Any]:
    """Give the facts that a model file keeps about how it was made."""
    return {
        "dataset": dataset.path.resolve().name,
        "split": dataset.split,
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "images": [sample.fingerprint for sample in samples],
    }


@dataclass(frozen=True)
class Settings:
    """The choices that decide what a run learns. `dpm.train` documents them."""

    partial: bool | None = None
    rotate: bool = False
    features: str = "hog"
    components: int | None = None
    parts: int | None = None
    root_cells: int | None = None
    overlap: float | None = None
    upsample: int | None = None
    c: float | None = None
    mirror: bool | None = None
    colour: bool = True
    memory: float = 4.0
    seed: int = 0

    def __post_init__(self) -> None:
        check_ranges(self, components=(1, 12), parts=(0, 24), root_cells=(9, 400), overlap=(0, 1))
        check_features(self.features)
        if self.upsample not in (None, 1, 2, 4):
            raise DpmError(f"upsample must be 1, 2 or 4, not {self.upsample}")
