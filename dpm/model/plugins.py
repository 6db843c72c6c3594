"""How context, masks and poses plug into the loader, the detector and the trainer.

These capabilities live in folders that import the loader, the detector and the trainer, which
therefore cannot import them in turn. They are reached only through the protocols and hooks here.
"""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np
from PIL import Image

from dpm.features.extractor import Extractor
from dpm.model.archive import Contents
from dpm.structures.detections import Detection, Detections
from dpm.structures.masks import Cutout

_HOOKS = {
    "read context": "dpm.context.model:read_context",
    "learn context": "dpm.context.training:learn_context",
    "read masks": "dpm.segmentation.model:read_masks",
    "learn masks": "dpm.segmentation.training:with_masks",
    "read pose model": "dpm.pose.model:read_pose_model",
}


def hook(name: str) -> Callable:
    """Import the function that a capability offers for this purpose."""
    return resolve_name(_HOOKS[name])


class Attachment(Protocol):
    """Something that a capability adds to a star model, and that is saved with it."""

    def contents(self) -> Contents:
        """List what it adds to the model's file."""

    def fits(self, model: Any) -> bool:
        """Say whether its arrays suit this model. A file may hold anything."""


class Rescorer(Attachment, Protocol):
    """Corrects the confidences of a set of models that were trained together."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes of the set."""

    @property
    def set_identity(self) -> bytes:
        """A value that only the members of one set share."""

    def rescored(
        self, found: Detections, image: np.ndarray, extractor: Extractor, members: Mapping[str, Any]
    ) -> np.ndarray:
        """Give the new confidence of each detection. `members` holds each class's rescorer."""


class Segmenter(Attachment, Protocol):
    """Finds the pixels of a model's objects."""

    def cut_out(self, picture: Image.Image, detection: Detection) -> Cutout:
        """Give the mask of one detection."""
