"""Boxes and labels on a picture, with their parts, masks or keypoints."""

import io
import zlib
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from dpm.runtime.terminal import printable
from dpm.structures.detections import Detection, Detections
from dpm.structures.masks import Cutout
from dpm.structures.skeleton import Skeleton

_HUES = (*range(205), *range(285, 360))  # Deep blues are too dark.
_PART_OPACITY = 150  # Of 255, so that the object shows through.
_PIXELS_PER_STROKE = 600  # Lines and text grow with the picture, to read well at screen size.
_PREVIEW_SIDE = 1024
_MASK_OPACITY = 110
_SIDE_COLOURS = {"l": "#33ccff", "r": "#ff8833", "": "#eeff55"}
_MANY_POINTS = 30


def draw_detections(pixels: np.ndarray, found: Detections) -> Image.Image:
    """A copy of the (height, width, 3) uint8 picture, with the most confident box on top."""
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    stroke = max(1, round(max(picture.size) / _PIXELS_PER_STROKE))
    detections = list(found)[::-1]
    for detection in detections:
        if detection.cutout is not None:
            _tint(picture, detection.cutout, _colour(detection), stroke)
    for detection in detections:
        if detection.keypoints and found.skeleton:
            _outline(pen, list(detection.box), _colour(detection), stroke)
            _stick_figure(pen, detection.keypoints, found.skeleton, stroke)
        elif detection.cutout is not None:
            _outline(pen, list(detection.box), _colour(detection), stroke)
        else:
            for part in detection.parts:
                _outline(pen, part, (*_colour(detection), _PART_OPACITY), stroke)
            _outline(pen, list(detection.box), _colour(detection), 3 * stroke)
    for detection in detections:
        _caption(pen, detection, stroke, picture.width)
    return picture


def preview_jpeg(pixels: np.ndarray, found: Detections) -> bytes:
    """The drawing, small enough to keep in a notebook."""
    picture = draw_detections(pixels, found)
    picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def _colour(detection: Detection) -> tuple:
    """Light enough for black text. A class keeps its colour from picture to picture."""
    hue = _HUES[zlib.crc32(detection.label.encode(errors="replace")) % len(_HUES)]
    return ImageColor.getrgb(f"hsl({hue}, 100%, 65%)")


def _outline(pen: ImageDraw.ImageDraw, box: list[float], colour: tuple, stroke: int) -> None:
    x1, y1, x2, y2 = map(round, box)
    # Pillow's rectangles include their last row and column.
    pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=stroke)


def _tint(picture: Image.Image, cutout: Cutout, colour: tuple, stroke: int) -> None:
    """See-through, with a solid rim that tells touching objects apart."""
    if cutout.pixels.size:
        padded, near, far = np.pad(cutout.pixels, stroke), slice(stroke, -stroke), 2 * stroke
        inner = padded[:-far, near] & padded[far:, near] & padded[near, :-far] & padded[near, far:]
        opacity = cutout.pixels * np.where(inner, np.uint8(_MASK_OPACITY), np.uint8(255))
        picture.paste(colour, cutout.box, Image.fromarray(opacity))


def _stick_figure(
    pen: ImageDraw.ImageDraw, points: list[list[float]], skeleton: Skeleton, stroke: int
) -> None:
    colours = [_SIDE_COLOURS[side] for side in skeleton.sides]
    # A face's many points are close together, and need a finer pen.
    width = stroke if len(points) > _MANY_POINTS else 2 * stroke
    for a, b in skeleton.edges:
        colour = colours[a] if skeleton.sides[a] else colours[b]
        pen.line([*points[a][:2], *points[b][:2]], colour, width)
    for (x, y, _), colour in zip(points, colours, strict=True):
        pen.circle((x - 0.5, y - 0.5), 1.5 * width, colour)


def _caption(pen: ImageDraw.ImageDraw, detection: Detection, stroke: int, width: int) -> None:
    """A tag on the box's top-left corner, moved as needed to stay in the picture."""
    font, margin = label_font(12 * stroke), 3 * stroke
    text = f"{printable(detection.label)} {detection.confidence:.0%}"
    if font.getlength(text) + 2 * margin > width:
        text = f"{detection.confidence:.0%}"
    tag_width, tag_height = font.getlength(text) + 2 * margin, font.size + 2 * margin
    x = max(0, min(round(detection.box[0]), width - tag_width))
    y = max(0, round(detection.box[1]) - tag_height)
    pen.rectangle((x, y, x + tag_width, y + tag_height), fill=_colour(detection))
    pen.text((x + margin, y + tag_height / 2), text, "black", font, anchor="lm")


@lru_cache(maxsize=8)
def label_font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font, found without the cost of importing it. Pillow's lacks most alphabets."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(
        Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", size
    )
