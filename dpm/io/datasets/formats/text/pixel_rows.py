"""The rows of DOTA's and KITTI's label files, which name their classes and count in pixels."""

import re

import numpy as np

from dpm.io.datasets.annotations import LabelledBox, box_around, from_two_corners
from dpm.io.datasets.parsing import flag, number

_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
DOTA_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
DOTA_ROW = re.compile(rf"(?:{_NUMBER}\s+){{8}}(?!{_NUMBER}(?:\s|$))\S")
KITTI_ROW = re.compile(rf"[^\W\d]\S*(?:\s+{_NUMBER}){{14,15}}\s*$")


def read_dota(fields: list[str]) -> LabelledBox:
    """A row has four corners, a class and, optionally, whether the object is difficult."""
    if len(fields) < 9:
        raise ValueError("expected the x and y of four corners, then a class")
    corners = np.reshape([number(each, "a coordinate") for each in fields[:8]], (4, 2))
    words = fields[8:]
    difficult = len(words) > 1 and words[-1].isdecimal() and flag(words.pop(), "difficult")
    return LabelledBox(box_around(corners), " ".join(words), difficult).with_corners(corners)


def read_kitti(fields: list[str]) -> LabelledBox:
    """A row has a class, three values that are not needed, and then the box."""
    if len(fields) < 8:
        raise ValueError("expected a class, three values, and the left, top, right and bottom")
    box = from_two_corners(*(number(each, "a coordinate") for each in fields[4:8]))
    ignored = fields[0] == "DontCare"
    return LabelledBox(box, "" if ignored else fields[0], ignored)
