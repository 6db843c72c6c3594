"""Deformable part models: detect objects, train detectors and evaluate them on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpm.data.dataset import Dataset, Sample
    from dpm.data.detections import Detections
    from dpm.data.layouts import load_dataset
    from dpm.detection.detector import Detector
    from dpm.errors import DpmError
    from dpm.evaluation.evaluate import evaluate
    from dpm.model.loading import load_model
    from dpm.model.star import Model
    from dpm.training.train import train

# Names load on first use, so that `import dpm` and `dpm --help` wait for no library.
_HOMES = {
    "Dataset": "dpm.data.dataset",
    "Detections": "dpm.data.detections",
    "Detector": "dpm.detection.detector",
    "DpmError": "dpm.errors",
    "Model": "dpm.model.star",
    "Sample": "dpm.data.dataset",
    "evaluate": "dpm.evaluation.evaluate",
    "load_dataset": "dpm.data.layouts",
    "load_model": "dpm.model.loading",
    "train": "dpm.training.train",
}

__all__ = [
    "Dataset",
    "Detections",
    "Detector",
    "DpmError",
    "Model",
    "Sample",
    "evaluate",
    "load_dataset",
    "load_model",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
