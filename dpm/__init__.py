"""Deformable part models: detect objects, train detectors and evaluate them on a CPU."""

from typing import TYPE_CHECKING

from dpm.lazy import lazy_names

if TYPE_CHECKING:
    from dpm import pose
    from dpm.data.dataset import Dataset, Sample
    from dpm.data.detections import Detections
    from dpm.data.layouts import load_dataset
    from dpm.detection.detector import Detector
    from dpm.errors import DpmError
    from dpm.evaluation.evaluate import evaluate
    from dpm.model.loading import load_model
    from dpm.model.star import Model
    from dpm.pose.envelope import distance_transform
    from dpm.training.masks import add_masks
    from dpm.training.train import train

__all__ = [
    "Dataset",
    "Detections",
    "Detector",
    "DpmError",
    "Model",
    "Sample",
    "add_masks",
    "distance_transform",
    "evaluate",
    "load_dataset",
    "load_model",
    "pose",
    "train",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "Dataset": "dpm.data.dataset",
        "Detections": "dpm.data.detections",
        "Detector": "dpm.detection.detector",
        "DpmError": "dpm.errors",
        "Model": "dpm.model.star",
        "Sample": "dpm.data.dataset",
        "add_masks": "dpm.training.masks",
        "distance_transform": "dpm.pose.envelope",
        "evaluate": "dpm.evaluation.evaluate",
        "load_dataset": "dpm.data.layouts",
        "load_model": "dpm.model.loading",
        "pose": "dpm.pose",
        "train": "dpm.training.train",
    },
)
