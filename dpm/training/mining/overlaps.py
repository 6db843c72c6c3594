"""How much windows overlap labelled objects, whether either are upright or oriented."""

import numpy as np

from dpm.detection.matches import Regions
from dpm.kernels.intersection import intersection_areas
from dpm.structures.boxes import iou
from dpm.structures.oriented_boxes import centres_sizes_angles


def overlaps(first: Regions, second: Regions) -> np.ndarray:
    """Give the (n, m) intersections over union, of the oriented boxes where both have one."""
    result = iou(first.boxes[:, None], second.boxes)
    if first.corners is not None and second.corners is not None:
        oriented = ~np.isnan(second.corners[:, 0, 0])
        corners = first.corners, second.corners[oriented]
        shared = intersection_areas(*corners)
        own, other = (centres_sizes_angles(each)[1].prod(axis=1) for each in corners)
        result[:, oriented] = shared / (own[:, None] + other - shared)
    return result
