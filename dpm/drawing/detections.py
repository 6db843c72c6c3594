"""Drawing boxes and labels on a picture, with their parts, masks or keypoints."""

import io
import zlib
from collections import Counter

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from dpm.drawing.blurring import blurred
from dpm.drawing.tags import fitting_tag, free_place
from dpm.errors import DpmError
from dpm.io.images import ImageLike, as_rgb
from dpm.runtime.terminal import printable
from dpm.structures.boxes import centres, sizes
from dpm.structures.detections import Detection, Detections
from dpm.structures.masks import Cutout
from dpm.structures.oriented_boxes import centres_sizes_angles, corners_of
from dpm.structures.skeleton import SHOWN, Skeleton

_HUES = (*range(205), *range(285, 360))  # Deep blues are too dark for black text.
_HUE_STEP = 107  # This golden share of the hues keeps the colours of nearby ids far apart.
_PART_OPACITY, _MASK_OPACITY = 150, 110  # These are out of 255, so that the object shows through.
_SIDE_COLOURS = {"l": "#33ccff", "r": "#ff8833", "": "#eeff55"}
_MANY_POINTS = 30
_PREVIEW_SIDE = 1024
# More than a few objects of one class are named only once, and a crowd gets thin boxes only.
_FEW, _CROWD = 8, 40
# Lines and text are measured in strokes, which grow with the picture to read well on a screen.
_STROKES_ALONG, _STROKES_ACROSS = 600, 150
_BOX_STROKES, _FONT_STROKES, _LEAST_STROKES_FOR_PARTS = 3, 12, 32
_CROWD_FONT_STROKES = 9
# A box's line is at most this share of the object's size.
_THICKEST_SHARE = 1 / 12


def plot_detections(found: Detections, image: ImageLike | None, blur: bool = False) -> Image.Image:
    """Implement `Detections.plot`."""
    if image is None and found.image is None:
        raise DpmError('these detections hold no picture; pass it, as in plot("photo.jpg")')
    pixels = as_rgb(found.image if image is None else image)  # type: ignore[arg-type]
    height, width, _ = pixels.shape
    if (width, height) != tuple(found.image_size):
        searched = " × ".join(map(str, found.image_size))
        raise DpmError(f"the image is {width} × {height}, but the one searched was {searched}")
    return blurred(pixels, found.xyxy) if blur else draw_detections(pixels, found)


def draw_detections(pixels: np.ndarray, found: Detections) -> Image.Image:
    """Draw on a copy of the (height, width, 3) uint8 picture. The most confident box is on top."""
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    short_side, long_side = sorted(picture.size)
    stroke = max(1, round(min(long_side / _STROKES_ALONG, short_side / _STROKES_ACROSS)))
    is_crowded = len(found) > _CROWD
    by_class = _colours(found.label.tolist(), far_apart=is_crowded)
    has_legend = is_crowded and len(by_class) > 1
    colours = [
        by_class[each.label]
        if each.track is None or has_legend
        else _colour(each.track * _HUE_STEP)
        for each in found
    ]
    detections = list(zip(found, colours, strict=True))[::-1]
    for detection, colour in detections:
        if detection.cutout is not None:
            _tint(picture, detection.cutout, colour, stroke)
    for detection, colour in detections:
        size, width = _object_size(detection), stroke
        if not detection.keypoints and detection.cutout is None and not is_crowded:
            width *= _BOX_STROKES
            if size >= _LEAST_STROKES_FOR_PARTS * stroke:
                _parts(pen, detection, (*colour, _PART_OPACITY), stroke)
        width = max(1, stroke // 2, min(width, int(size * _THICKEST_SHARE)))
        if detection.corners is None:
            _rectangle(pen, list(detection.box), colour, width)
        else:
            _polygon(pen, np.array(detection.corners), colour, width)
        if detection.keypoints and found.skeleton:  # The box would hide the outermost points.
            _stick_figure(pen, detection.keypoints, found.skeleton, stroke)
    if not is_crowded or found.track is not None:
        font_strokes = _CROWD_FONT_STROKES if is_crowded else _FONT_STROKES
        _labels(pen, found, colours, font_strokes * stroke, picture.size)
    if has_legend:
        _legend(pen, found, by_class, _FONT_STROKES * stroke, picture.size)
    return picture


def preview_jpeg(pixels: np.ndarray, found: Detections) -> bytes:
    """Return the drawing as a JPEG that is small enough to keep in a notebook."""
    picture = draw_detections(pixels, found)
    picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def _colours(labels: list[str], far_apart: bool) -> dict[str, tuple]:
    """Choose a light colour from each name, so that a class keeps it from picture to picture.

    Where only colour tells the classes apart, they are spread evenly from the first one's hue.
    """
    names = sorted(set(labels))
    places = [zlib.crc32(name.encode(errors="replace")) for name in names]
    if far_apart:
        places = [places[0] + rank * len(_HUES) // len(names) for rank in range(len(names))]
    return dict(zip(names, map(_colour, places), strict=True))


def _colour(place: int) -> tuple:
    return ImageColor.getrgb(f"hsl({_HUES[place % len(_HUES)]}, 100%, 65%)")


def _object_size(detection: Detection) -> float:
    """Return the shorter side of its box, in pixels."""
    if detection.corners is None:
        return sizes(np.array(detection.box)).min()
    return centres_sizes_angles(np.array(detection.corners))[1].min()


def _parts(pen: ImageDraw.ImageDraw, detection: Detection, colour: tuple, width: int) -> None:
    """Draw the parts. Those of an oriented detection are stored upright, and turned here."""
    for part in detection.parts:
        if detection.corners is None:
            _rectangle(pen, part, colour, width)
        else:
            box, (*_, angle) = np.array(part), centres_sizes_angles(np.array(detection.corners))
            _polygon(pen, corners_of(centres(box), sizes(box), angle), colour, width)


def _rectangle(pen: ImageDraw.ImageDraw, box: list[float], colour: tuple, width: int) -> None:
    x1, y1, x2, y2 = map(round, box)
    # Pillow's rectangles include their last row and column.
    pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=width)


def _polygon(pen: ImageDraw.ImageDraw, corners: np.ndarray, colour: tuple, width: int) -> None:
    # For a wide outline, Pillow's `polygon` would allocate a mask as large as the picture.
    # The path goes on past its start, so that the first corner gets a joint too.
    pen.line(corners[[0, 1, 2, 3, 0, 1]].round().ravel().tolist(), colour, width, joint="curve")


def _tint(picture: Image.Image, cutout: Cutout, colour: tuple, stroke: int) -> None:
    """Paint a see-through mask, with a solid rim that tells touching objects apart."""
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
    shown = {at for at, (_, _, score) in enumerate(points) if score >= SHOWN}
    for a, b in filter(shown.issuperset, skeleton.edges):
        colour = colours[a] if skeleton.sides[a] else colours[b]
        pen.line([*points[a][:2], *points[b][:2]], colour, width)
    for at in sorted(shown):
        pen.circle(np.subtract(points[at][:2], 0.5).tolist(), 1.5 * width, colours[at])


def _labels(
    pen: ImageDraw.ImageDraw,
    found: Detections,
    colours: list[tuple],
    font_size: int,
    picture_size: tuple[int, int],
) -> None:
    """Tag each box for which there is room. The most confident ones choose their places first."""
    taken: list[np.ndarray] = []
    name_once = len(set(found.label.tolist())) == 1 and len(found) > _FEW
    for index, detection in enumerate(found):
        name = printable(detection.label)
        figure = f"{detection.confidence:.0%}" if detection.track is None else f"#{detection.track}"
        texts = [f"{name} {figure}", f"{name}\n{figure}", figure]
        texts = texts[-1:] if (name_once and taken) or len(found) > _CROWD else texts
        if (tag := fitting_tag(texts, font_size, picture_size)) is None:
            continue
        box, others = found.xyxy[index].copy(), np.delete(found.xyxy, index, axis=0)
        if detection.corners is not None:  # The tag is centred on the highest corner.
            box[0] = min(detection.corners, key=lambda corner: corner[::-1])[0] - tag.width / 2
        if (place := free_place(tag, box, others, taken, picture_size)) is not None:
            taken.append(place)
            tag.draw(pen, place[0], place[1], colours[index])


def _legend(
    pen: ImageDraw.ImageDraw,
    found: Detections,
    colours: dict[str, tuple],
    font_size: int,
    picture_size: tuple[int, int],
) -> None:
    """List the classes' colours and counts in the top-left corner."""
    counts, y = Counter(found.label.tolist()), 0
    for label, count in counts.most_common():
        room = picture_size[0], picture_size[1] - y
        if tag := fitting_tag([f"{printable(label)} × {count}"], font_size, room):
            tag.draw(pen, 0, y, colours[label])
            y += tag.height
