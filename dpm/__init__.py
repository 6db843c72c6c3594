"""Deformable part models: detect objects, train detectors and evaluate them on a CPU."""

from typing import TYPE_CHECKING

from dpm.lazy import lazy_names

if TYPE_CHECKING:
    from dpm import pose
    from dpm.detection.detector import Detector
    from dpm.errors import DpmError
    from dpm.evaluation.evaluate import evaluate
    from dpm.io.datasets.dataset import Dataset, Sample
    from dpm.io.datasets.layouts import load_dataset
    from dpm.model.loading import load_model
    from dpm.model.star import Model
    from dpm.segmentation.training import add_masks
    from dpm.springs.distance_transform import distance_transform
    from dpm.structures.detections import Detections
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
        "Dataset": "dpm.io.datasets.dataset",
        "Detections": "dpm.structures.detections",
        "Detector": "dpm.detection.detector",
        "DpmError": "dpm.errors",
        "Model": "dpm.model.star",
        "Sample": "dpm.io.datasets.dataset",
        "add_masks": "dpm.segmentation.training",
        "distance_transform": "dpm.springs.distance_transform",
        "evaluate": "dpm.evaluation.evaluate",
        "load_dataset": "dpm.io.datasets.layouts",
        "load_model": "dpm.model.loading",
        "pose": "dpm.pose",
        "train": "dpm.training.train",
    },
)
