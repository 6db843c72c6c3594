"""The first roots: each box warped to its root's shape, and all turned to face one way."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.extractor import Extractor
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import OCTAVE_BIASES, PART_SIZE, Component, Model
from dpm.structures.boxes import areas, sizes
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import Design
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding, with_views

# Typical of calibrated models, for one that has no held-out images.
_CALIBRATION = (3.0, -0.5)
_RESTARTS = 25
_MOST_PASSES = 30


def blank_model(label: str, design: Design, extractor: Extractor, mirror: bool) -> Model:
    """A model of roots alone, with all weights zero."""
    views = [
        Component(
            root=np.zeros((*shape, extractor.channels)),
            parts=np.zeros((0, PART_SIZE, PART_SIZE, extractor.channels)),
            anchors=np.zeros((0, 2)),
            deformation=np.zeros((0, 4)),
            bias=np.zeros(OCTAVE_BIASES),
            box_regression=np.zeros((4, 3)),
        )
        for shape in design.roots
    ]
    model = Model(
        label,
        tuple(views),
        overlap=design.overlap,
        upsample=design.upsample,
        voting=True,
        extractor=extractor,
        calibration=_CALIBRATION,
    )
    return with_views(model, views, mirror)


def warped_positives(
    classes: Mapping[str, tuple[Design, Encoding]], image: TrainingImage
) -> dict[str, list[Examples]]:
    """Each class's boxes in one image, as examples for the root of their shape."""
    pixels = image.read()
    found: dict[str, list[Examples]] = {}
    with borrowed_scratch() as scratch:
        for label, (design, encoding) in classes.items():
            boxes = image.positives(label)
            for box, view in zip(boxes, design.group(boxes), strict=True):
                rows, columns = design.roots[view]
                if areas(box) * design.upsample**2 < rows * columns * CELL**2 / 4:
                    continue  # Mostly blur, at the root's size.
                patch, level = _warp(pixels, box, rows, columns), Level(0, 0, CELL)
                features = at_own_size(patch, encoding.model.extractor, scratch)
                features.cells(level)
                corner, component = np.zeros((1, 2), np.int64), np.array([view * encoding.twins])
                match = Matches(np.zeros(1), component, corner, corner[:, None][:, :0], np.ones(1))
                example = encoding.examples(match, features, Scale(level, level, 1), box[None])
                found.setdefault(label, []).append(example)
    return found


def _warp(pixels: np.ndarray, box: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The box and the ring of cells that HOG drops. Pixels beyond the image repeat its edge."""
    ring = sizes(box) / (columns, rows)
    x1, y1, x2, y2 = np.concatenate([box[:2] - ring, box[2:] + ring]).round().astype(int)
    crop = pixels.take(range(y1, y2), 0, mode="clip").take(range(x1, x2), 1, mode="clip")
    size = CELL * (columns + 2), CELL * (rows + 2)
    return np.asarray(Image.fromarray(crop).resize(size, Image.Resampling.BILINEAR))


def face_one_way(roots: np.ndarray, extractor: Extractor, rng: np.random.Generator) -> np.ndarray:
    """Mirror some of (n, rows, columns, channels) so that all are as alike as can be.

    That is two-means with each example opposite its mirror image, which comes down to choosing
    signs for the examples' asymmetric halves that make their sum longest.
    """
    flipped = extractor.mirrored(roots)
    halves = (roots.astype(np.float32) - flipped).reshape(len(roots), -1)
    own = np.square(halves).sum(axis=1, keepdims=True)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(roots), _RESTARTS))
    for _ in range(_MOST_PASSES):
        pull = halves @ (halves.T @ signs) - own * signs
        # Were all to turn at once, they could chase each other for ever.
        signs[(pull * signs < 0) & (rng.random(signs.shape) < 0.7)] *= -1
    best = signs[:, np.square(halves.T @ signs).sum(axis=0).argmax()]
    return np.where(best[:, None, None, None] > 0, roots, flipped)
