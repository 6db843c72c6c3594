"""Warnings about an evaluation, which are logged at once and also kept with its figures."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset


class Notes(list[str]):
    """The warnings of one evaluation."""

    def add(self, text: str) -> None:
        logging.getLogger("dpm").warning(text)
        self.append(text)


def note_training_images(
    models: Sequence[Any], dataset: Dataset, note: Callable[[str], None]
) -> None:
    """Warn about each model that was trained on some of the data set's images."""
    fingerprints = [sample.fingerprint for sample in dataset]
    for model in models:
        trained_on = set(model.training.get("images", ()))
        if seen := sum(fingerprint in trained_on for fingerprint in fingerprints):
            note(
                f"the {model.label} model was trained on {seen} of these {len(dataset)} images, "
                "so these figures flatter it"
            )


def classes_with_objects(offered: Iterable[str], dataset: Dataset, notes: Notes) -> list[str]:
    """Keep the classes that have objects to find, and name those that have no recall."""
    present = {label for sample in dataset for label in sample.labels[~sample.difficult].tolist()}
    labels = [label for label in offered if label in present]
    absent = ", ".join(repr(label) for label in offered if label not in present)
    if not labels:
        known = ", ".join(sorted(present)) or "none"
        raise DpmError(f"{dataset.path}: no objects to find of {absent}; its classes are: {known}")
    if absent:
        notes.add(f"{dataset.path}: not evaluated, as it has no objects to find of them: {absent}")
    return labels
