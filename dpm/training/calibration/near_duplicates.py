"""Finding images that show the same thing, such as edited copies or a video's frames.

An estimate of accuracy is honest only if such images are held out together.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, sparse

from dpm.structures.boxes import areas, clipped

_SIDE = 20
# A copy may be turned by these degrees, besides being mirrored or turned by right angles.
_TURNS = (0, -7, 7, -14, 14)
# Turning leaves the corners empty, so the edge is cut off.
_INNER = (5, 5, 3 * _SIDE - 5, 3 * _SIDE - 5)
_ALIKE = 0.8
# The copies of one photo are at most this share of a set.
_MOST_COPIES = 0.3
# An image is compared with this many of those that follow it, so that time stays linear.
_NEIGHBOURS = 1000
_ROBOFLOW_SUFFIX = re.compile(r"\.rf\.[0-9a-f]{32}$")


def thumbnails(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Describe the whole image, and its largest object, in a way that survives common edits.

    The result is (2, turns, side, side) float16, and each thumbnail has unit length. It keeps
    only fine detail, because unrelated photos often share a bright top and a dark middle.
    """
    grey = Image.fromarray(pixels).convert("L")
    regions: list = [
        None,
        *map(tuple, clipped(boxes, *grey.size)[np.argsort(-areas(boxes))[:1]].tolist()),
    ]
    found = np.zeros((2, len(_TURNS), _SIDE, _SIDE), np.float32)
    for index, region in enumerate(regions):
        small = grey.resize((3 * _SIDE, 3 * _SIDE), Image.Resampling.BILINEAR, region, 2)
        for turn, degrees in enumerate(_TURNS):
            turned = small.rotate(degrees, Image.Resampling.BILINEAR)
            inner = turned.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, _INNER)
            found[index, turn] = np.asarray(inner)
    detail = found - ndimage.gaussian_filter(found, 1.5, axes=(2, 3))
    detail = np.sign(detail) * np.sqrt(np.maximum(abs(detail) - 1, 0))
    return (detail / (np.linalg.norm(detail, axis=(2, 3), keepdims=True) + 1e-6)).astype(np.float16)


def duplicate_groups(pictures: Sequence[np.ndarray], files: Sequence[Path]) -> np.ndarray:
    """Number the images so that near-duplicates share a number, given each one's `thumbnails`."""
    # Roboflow names the augmented copies of a photo after it.
    first_named: dict[str, int] = {}
    by_picture: list = [
        (index, first_named.setdefault(_ROBOFLOW_SUFFIX.sub("", file.stem), index))
        for index, file in enumerate(files)
        if _ROBOFLOW_SUFFIX.search(file.stem)
    ]
    by_object: list = []
    for start in range(0, len(pictures), _NEIGHBOURS // 2):
        block = np.array(pictures[start : start + _NEIGHBOURS], np.float32)
        for region, found in enumerate((by_picture, by_object)):
            found += (start + np.argwhere(similarities(block[:, region]) > _ALIKE)).tolist()
    # One object in most of the photos is a mass-produced thing, and not a sign of copies.
    groups = _connected(by_picture + by_object, len(pictures))
    common = np.bincount(groups)[groups] > _MOST_COPIES * len(pictures)
    return _connected(
        by_picture + [pair for pair in by_object if not common[pair[0]]], len(pictures)
    )


def _connected(pairs: list, count: int) -> np.ndarray:
    links = np.reshape(pairs, (-1, 2)).astype(int).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(links)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def similarities(pictures: np.ndarray) -> np.ndarray:
    """Give the (n, n) best correlations of n images' thumbnails, over all turns and mirrorings."""
    count, best = len(pictures), np.zeros((len(pictures), len(pictures)), np.float32)
    turned = pictures.reshape(-1, _SIDE**2)
    for upright in (pictures[:, 0], pictures[:, 0, ::-1]):
        for quarters in range(4):
            products = turned @ np.rot90(upright, quarters, (1, 2)).reshape(count, -1).T
            np.maximum(best, products.reshape(count, -1, count).max(axis=1), out=best)
    return best
