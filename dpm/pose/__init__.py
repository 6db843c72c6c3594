"""Keypoints, by pictorial structures over a tree: find them, learn them and evaluate them."""

from typing import TYPE_CHECKING

from dpm.lazy import lazy_names

if TYPE_CHECKING:
    from dpm.pose.detector import PoseDetector
    from dpm.pose.evaluation.evaluate import evaluate
    from dpm.pose.model import PoseModel
    from dpm.pose.npz import load_model
    from dpm.pose.training.train import train
    from dpm.springs.trees import SpringTree

__all__ = ["PoseDetector", "PoseModel", "SpringTree", "evaluate", "load_model", "train"]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "PoseDetector": "dpm.pose.detector",
        "PoseModel": "dpm.pose.model",
        "SpringTree": "dpm.springs.trees",
        "evaluate": "dpm.pose.evaluation.evaluate",
        "load_model": "dpm.pose.npz",
        "train": "dpm.pose.training.train",
    },
)
