"""Bringing the model files of earlier releases up to the current format."""

import math
from typing import Any

import numpy as np

FORMAT_VERSION = 2
GRAMMAR_FORMAT = 3
"""Only a model with a grammar is written in this one, so that the others open in older releases."""


def migrate(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Change a file's header and arrays in place."""
    if header["format"] == 1:
        _from_format_1(header, arrays)


def _from_format_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    # Format 1 cut by score, and models that vote also cut at a confidence of 0.4.
    slope, intercept = header["calibration"]
    at_threshold = 0.5 + 0.5 * math.tanh((slope * header.pop("threshold") + intercept) / 2)
    header["min_confidence"] = 0.4 if header.get("voting") else at_threshold
    # It told the extractors apart by their number of channels.
    filters = arrays["parts.filters" if "keypoints" in header else "0.root"]
    header["features"] = "hog" if filters.shape[-1] == 32 else "hog+colour"
    if "context.company" in arrays:
        arrays["context.cooccurrence"] = arrays.pop("context.company")
    header |= {"format": 2, "soft_suppression": False, "rivals": {}, "outline": None}
