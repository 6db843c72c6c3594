"""The first roots: each box warped to its root's shape, and all turned to face one way."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.extractor import Extractor
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.features.warp import straightening
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import OCTAVE_BIASES, PART_SIZE, Component, Model
from dpm.model.symmetry import with_views
from dpm.structures.oriented_boxes import centres_sizes_angles, corners_of_upright
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import Design
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding

_RESTARTS = 25
_MOST_PASSES = 30


def blank_model(label: str, design: Design, extractor: Extractor) -> Model:
    """Make a model of roots alone, with all weights zero."""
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
        soft_suppression=not design.angles,
        extractor=extractor,
        outline=design.outline,
    )
    return with_views(model, views, design.mirror)


def warped_positives(
    classes: Mapping[str, tuple[Design, Encoding]], numbered: tuple[int, TrainingImage]
) -> dict[str, list[Examples]]:
    """Give each class's objects in one image as examples for the root of their shape."""
    found: dict[str, list[Examples]] = defaultdict(list)
    index, image = numbered
    pixels, level, origin = image.read(), Level(0, 0, CELL), np.zeros((1, 2), np.int64)
    with borrowed_scratch() as scratch:
        for label, (design, encoding) in classes.items():
            boxes = image.positives(label)
            if design.angles and index not in design.angles.corners:
                continue
            shapes = design.angles.corners[index] if design.angles else corners_of_upright(boxes)
            for box, corners in zip(boxes, shapes, strict=True):
                [view] = design.group(box[None])
                rows, columns = design.roots[view]
                area = centres_sizes_angles(corners)[1].prod()
                if area * design.upsample**2 < rows * columns * CELL**2 / 4:
                    continue  # It would be mostly blur at the root's size.
                patch, maps = straightening(corners, rows, columns, CELL).of(pixels, image.maps)
                features = at_own_size(patch, encoding.model.extractor, scratch, maps)
                features.cells(level)
                component = np.array([view * encoding.twins])
                match = Matches(np.zeros(1), component, origin, origin[:, None][:, :0], np.ones(1))
                scale = Scale(level, level, 1)
                found[label].append(encoding.examples(match, features, scale, box[None]))
    return found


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
