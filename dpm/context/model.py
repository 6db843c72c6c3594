"""What a model has learned from the set of classes that it was trained with."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dpm.context.rescoring import FEATURE_COUNT, context_features, rescore
from dpm.context.scene import PATCH_CELLS, Codebook, describe_scene
from dpm.features.extractor import Extractor
from dpm.model.archive import Archive, Contents
from dpm.model.star import Model
from dpm.structures.detections import Detections


@dataclass(frozen=True, eq=False)
class Context:
    """The weights that rescore one class's detections, in a set of K classes."""

    labels: tuple[str, ...]
    codebook: Codebook
    scene: np.ndarray
    """(codebook.length + 1,): a linear classifier of whether an image shows this class."""
    cooccurrence: np.ndarray
    """(K,): the co-occurrence weights of each other class's best confidence."""
    weights: np.ndarray
    """(FEATURE_COUNT,): the weights that turn context features into log-odds."""

    @property
    def set_identity(self) -> bytes:
        return self.codebook.words.tobytes()

    def contents(self) -> Contents:
        return Contents({"context": self.labels}, {"context": self, "codebook": self.codebook})

    def fits(self, model: Model) -> bool:
        book, patch = self.codebook, PATCH_CELLS**2 * model.extractor.plain.channels
        shapes = [
            (book.mean, (patch,)),
            (book.projection, (patch, book.words.shape[-1])),
            (book.words, (max(len(book.words), 1), book.projection.shape[-1])),
            (self.scene, (book.length + 1,)),
            (self.cooccurrence, (len(self.labels),)),
            (self.weights, (FEATURE_COUNT,)),
        ]
        sound = all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes)
        return sound and model.label in self.labels

    def rescored(
        self,
        found: Detections,
        image: np.ndarray,
        extractor: Extractor,
        members: Mapping[str, "Context"],
    ) -> np.ndarray:
        """Give the new confidence of each detection. `members` holds each class's context."""
        scene = describe_scene(image, extractor, self.codebook)
        confidence = found.confidence.copy()
        for label, features in context_features(found, members, scene).items():
            confidence[found.label == label] = rescore(features, members[label].weights)
        return confidence


def read_context(archive: Archive) -> Context:
    labels = tuple(archive.header["context"])
    return archive.build(Context, "context", labels, archive.build(Codebook, "codebook"))
