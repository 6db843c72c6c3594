"""The choices that training makes from the labels: the tree, the scales, symmetry and types."""

import logging

import numpy as np

from dpm.pose import sides
from dpm.pose.labelled import PoseLabels
from dpm.pose.training import layout
from dpm.pose.training.settings import PoseSettings
from dpm.pose.training.views.augmentation import Augmentation, Symmetry
from dpm.structures.boxes import centres
from dpm.structures.skeleton import Skeleton

# Objects lie at any angle if their directions, as unit vectors, have a mean shorter than this.
_ANY_ANGLE = 0.6
_SHAPES_TO_CLUSTER = 3000

log = logging.getLogger("dpm")


def with_outline(image: PoseLabels) -> PoseLabels:
    """Add the middles of its box's sides to a lone keypoint, so that the object has a shape."""
    (x1, y1, x2, y2), (x, y) = image.boxes.T, centres(image.boxes).T
    outline = np.array([(x1, y), (x, y1), (x2, y), (x, y2)]).transpose(2, 0, 1)
    points = np.concatenate([image.points, outline], axis=1)
    return image._replace(points=points, hidden=np.pad(image.hidden, [(0, 0), (0, 4)]))


def tree_and_scales(
    points: np.ndarray, skeleton: Skeleton
) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Give the tree's edges, and the pixels that a cell spans on each of the (n, K, 2) objects."""
    shapes, alike = layout.aligned(scaled := points / layout.cell_sizes(points)[:, None, None])
    edges = layout.spanning_tree(shapes if alike < _ANY_ANGLE else scaled, skeleton.edges)
    # The gaps between the pieces of a skeleton change, and so say little of an object's size.
    drawn = [edge for edge in edges if {edge, edge[::-1]} & set(skeleton.edges)]
    by_drawn, by_all = layout.cell_sizes(points, drawn or edges), layout.cell_sizes(points, edges)
    return edges, np.where(by_drawn > 0, by_drawn, by_all)


def choose_symmetry(skeleton: Skeleton, shapes: np.ndarray, settings: PoseSettings) -> Symmetry:
    """Pair left and right keypoints by their names or places, and see whether the objects turn."""
    rotate, partners = settings.rotate, None
    if rotate is None and (rotate := layout.aligned(shapes)[1] < _ANY_ANGLE):
        log.info("The objects lie at all angles, so training is as with --rotate")
    if settings.mirror:
        partners = sides.partners_by_name(skeleton)
        if partners is None and not rotate:
            partners = sides.partners_by_shape(layout.mean_shape(shapes))
        # A lone keypoint must not change places with a point of its outline.
        if partners is None or partners[: len(skeleton.names)].max() >= len(skeleton.names):
            partners = None
            log.info(
                "Neither names nor places pair left and right keypoints, so nothing is mirrored"
            )
    return Symmetry(partners, bool(rotate))


def part_types(
    tree: layout.TreeLayout,
    shapes: np.ndarray,
    symmetry: Symmetry,
    types: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Cluster the limbs of augmented shapes into types, and give their (P, T, 4) centres."""
    augmented = [
        Augmentation.random(symmetry, rng).of_points(shapes[at % len(shapes)], symmetry.partners)
        for at in range(_SHAPES_TO_CLUSTER)
    ]
    limbs = tree.limbs(tree.part_points(np.array(augmented)))
    types = types or layout.type_count(limbs, len(shapes), symmetry.rotate)
    return layout.cluster_types(limbs, types, int(rng.integers(2**31)))
