"""Labelled boxes without pixels, for tests of evaluation."""

from pathlib import Path

import numpy as np

from dpm import Dataset, Sample


def sample(boxes, difficult=False, labels="cat"):
    boxes = np.array(boxes, float).reshape(-1, 4)
    labels, difficult = (np.broadcast_to(each, len(boxes)) for each in (labels, difficult))
    return Sample("a", Path("a.jpg"), boxes, labels, difficult)


def crowded_scene(seed):
    """Objects and detections on a coarse grid, so that overlaps and scores often tie."""
    random = np.random.default_rng(seed)

    def boxes(count):
        corner = random.integers(0, 4, (count, 2))
        return np.hstack([corner, corner + random.integers(5, 9, (count, 2))]) * 2.0

    samples = [sample(boxes(n), random.random(n) < 0.25) for n in random.integers(0, 6, 12)]
    image = random.integers(0, 12, 400) * (random.random(400) < 0.4)
    return Dataset(Path(), tuple(samples)), image, boxes(400), random.integers(0, 90, 400) / 90
