"""A sheet of a data set's boxes, on which wrong labels stand out."""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dpm.drawing.tags import label_font
from dpm.errors import DpmError
from dpm.io import outputs
from dpm.io.datasets.annotations import box_corners
from dpm.io.datasets.check import Instance
from dpm.runtime.terminal import printable
from dpm.structures.boxes import areas, centres, sizes

_SUFFIXES = (".jpg", ".jpeg", ".png")
_COLUMNS = 10
_ROWS = 6  # The classes share these rows, but each gets at least one.
_MOST_CLASSES = 100
_TILE, _GAP, _CAPTION, _HEADING = 128, 6, 16, 30  # These are in pixels.
_CONTEXT = 1.3  # A tile's side is this many times its box's longer side.
_PAPER, _INK, _PLAIN, _DIFFICULT = "#202020", "#eeeeee", "#ffd60a", "#4cc9f0"


def require_sheet_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise DpmError(f"{path}: the contact sheet's name must end in .jpg or .png")


def save_contact_sheet(
    classes: dict[str, list[Instance]], path: Path | None, force: bool = False
) -> Path:
    """Write the sheet to `path`, or else to a new temporary file, and return where it is."""
    if path is None:
        handle, name = tempfile.mkstemp(".png", "dpm-boxes-")
        os.close(handle)
        path = Path(name)
    with outputs.writing(path, outputs.CONTACT_SHEET, force) as draft:
        draw_contact_sheet(classes).save(draft, quality=90)
    return path


def draw_contact_sheet(classes: dict[str, list[Instance]]) -> Image.Image:
    """Draw an even sample of each class's boxes, from the smallest to the largest."""
    most = _COLUMNS * max(1, _ROWS // len(classes))
    panels = [_panel(label, classes[label], most) for label in list(classes)[:_MOST_CLASSES]]
    return Image.fromarray(np.vstack([np.asarray(panel) for panel in panels]))


def _panel(label: str, instances: list[Instance], most: int) -> Image.Image:
    ranked = sorted(instances, key=lambda each: float(areas(each.box)))
    shown = [ranked[round(at)] for at in np.linspace(0, len(ranked) - 1, min(most, len(ranked)))]
    step_x, step_y = _TILE + _GAP, _TILE + _CAPTION + _GAP
    rows = -(-len(shown) // _COLUMNS)
    panel = Image.new("RGB", (_GAP + _COLUMNS * step_x, _HEADING + rows * step_y), _PAPER)
    title = f"{label}: {len(shown)} of {len(ranked)} boxes, smallest first"
    if any(each.difficult for each in shown):
        title += "; difficult ones in blue"
    ImageDraw.Draw(panel).text((_GAP, _GAP), printable(title), _INK, label_font(16))
    for at, instance in enumerate(shown):
        row, column = divmod(at, _COLUMNS)
        panel.paste(_tile(instance), (_GAP + column * step_x, _HEADING + row * step_y))
    return panel


def _tile(instance: Instance) -> Image.Image:
    """Draw one box with its surroundings, above the name of its image."""
    side = _CONTEXT * sizes(instance.box).max()
    origin = centres(instance.box) - side / 2
    picture = Image.fromarray(instance.sample.read())
    shrink = max(1, int(side / _TILE))  # `reduce` averages pixels, which `transform` does not.
    window = np.concatenate([origin, origin + side]) / shrink
    view = picture.reduce(shrink).transform(
        (_TILE, _TILE), Image.Transform.EXTENT, window.tolist(), Image.Resampling.BILINEAR
    )
    tile = Image.new("RGB", (_TILE, _TILE + _CAPTION), _PAPER)
    tile.paste(view)

    pen = ImageDraw.Draw(tile)
    corners = box_corners(tuple(instance.box))
    if (oriented := instance.sample.corners) is not None and np.isfinite(
        oriented[instance.row]
    ).all():
        corners = oriented[instance.row]
    outline = ((corners[[0, 1, 2, 3, 0]] - origin) * _TILE / side).ravel().tolist()
    pen.line(outline, _DIFFICULT if instance.difficult else _PLAIN, width=2, joint="curve")
    pen.text((0, _TILE + 2), printable(instance.sample.image.name), _INK, label_font(10))
    return tile
