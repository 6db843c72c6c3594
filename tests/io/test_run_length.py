"""COCO's run lengths, against pycocotools."""

from itertools import groupby

import numpy as np
import pytest
from pycocotools import mask as reference

from dpm.io.run_length import decode, encode
from dpm.structures.masks import Cutout


def masks():
    random = np.random.default_rng(0)
    for density in np.tile([0, 0.1, 0.5, 0.9, 1], 40):
        yield random.random(random.integers(1, 9, 2)) < density
    for _ in range(20):  # Long runs take several digits.
        mask = np.zeros((300, 400), bool)
        for top, left, rows, columns in random.integers(0, 300, (3, 4)):
            mask[top : top + rows, left : left + columns] ^= True
        yield mask


def test_both_directions_agree_with_pycocotools():
    for mask in masks():
        height, width = mask.shape
        expected = reference.encode(np.asfortranarray(mask, np.uint8))
        expected["counts"] = expected["counts"].decode()
        for cutout in (Cutout.of(mask), Cutout(0, 0, mask)):
            assert encode(cutout, width, height) == expected
        runs = [0] * int(mask[0, 0]) + [len(list(run)) for _, run in groupby(mask.T.flat)]
        for counts in (expected["counts"], runs):
            cutout = decode(expected | {"counts": counts}, width, height)
            assert np.array_equal(cutout.full(width, height), mask)
            x, y, columns, rows = reference.toBbox(expected)
            assert cutout.box == (x, y, x + columns, y + rows)
            assert cutout.area == mask.sum()


def test_encoding_a_small_object_in_a_vast_image_needs_no_full_mask():
    side = 2**15
    encoded = encode(Cutout(30_000, 7, np.eye(3, dtype=bool)), side, side)
    assert reference.toBbox(encoded).tolist() == [30_000, 7, 3, 3]
    assert reference.area(encoded) == 3


@pytest.mark.parametrize(
    "counts", [None, "", "<P", "é", "< ", "o" * 9 + "0", [], [13, -1], [5.5, 6.5], [10**30], "57 "]
)
def test_damaged_counts_are_refused(counts):
    with pytest.raises(ValueError, match='"counts"'):
        decode({"size": [3, 4], "counts": counts}, 4, 3)
