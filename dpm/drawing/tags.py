"""The coloured tags that name the boxes of a drawing."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageDraw, ImageFont

from dpm.structures.boxes import areas, intersection

_SMALLEST_FONT = 8
# A tag may hide at most this share of another object.
_MOST_HIDDEN = 0.4


class Tag(NamedTuple):
    """Black text on a coloured rectangle. Its width and height are in pixels."""

    text: str
    font: ImageFont.FreeTypeFont
    width: int
    height: int

    def draw(self, pen: ImageDraw.ImageDraw, x: float, y: float, colour: tuple) -> None:
        """Draw it with its top-left corner at (x, y)."""
        pen.rectangle((x, y, x + self.width - 1, y + self.height - 1), fill=colour)
        middle = x + self.width / 2, y + self.height / 2
        pen.text(middle, self.text, "black", self.font, anchor="mm", spacing=0, align="center")


def fitting_tag(texts: list[str], font_size: int, picture_size: tuple[int, int]) -> Tag | None:
    """Make a tag of the first text that fits the picture, in a smaller font if necessary."""
    for text in texts:
        lines, size = text.split("\n"), font_size
        while size >= _SMALLEST_FONT:
            font = label_font(size)
            width = round(max(map(font.getlength, lines)) + size / 2)
            height = round(size * (len(lines) + 0.5))
            if width <= picture_size[0] and height <= picture_size[1]:
                return Tag(text, font, width, height)
            size = int(size * 0.9)
    return None


def free_place(
    tag: Tag, box: np.ndarray, others: np.ndarray, taken: list, picture_size: tuple[int, int]
) -> np.ndarray | None:
    """Find a rectangle for the tag above, inside or below its box, and within the picture.

    It touches none of the `taken` rectangles, and hides little of the `others`, (n, 4) boxes.
    """
    size = np.array([tag.width, tag.height])
    x1, y1, _, y2 = box
    for y in (y1 - tag.height, y1, y2 - tag.height, y2):
        corner = np.clip(np.round([x1, y]), 0, picture_size - size)
        place = np.concatenate([corner, corner + size])
        hides_object = (intersection(others, place) > _MOST_HIDDEN * areas(others)).any()
        if not hides_object and not intersection(np.reshape(taken, (-1, 4)), place).any():
            return place
    return None


@lru_cache(maxsize=32)
def label_font(size: int) -> ImageFont.FreeTypeFont:
    """Load Matplotlib's font without importing Matplotlib. Pillow's own lacks most alphabets."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(
        Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", size
    )
