"""Draw the pictures in docs/pictures, with dpm's public interface and scikit-image's photos."""

import contextlib
import re
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

import dpm
from dpm.drawing.fields import flow_colours

DOCS = Path(__file__).resolve().parents[1] / "docs"
CELL = 8
YELLOW, GREEN = "#ffd60a", "#30f060"


def panels(titles, rows=1, height=2.6):
    """Make a figure with one bare, titled panel for each title."""
    figure = Figure((10, height), layout="constrained")
    bare = {"xticks": [], "yticks": [], "facecolor": "black", "aspect": "equal"}
    axes = figure.subplots(rows, len(titles) // rows, subplot_kw=bare).ravel()
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title)
    return figure, axes


def save(figure, name):
    figure.savefig(DOCS / "pictures" / name, dpi=90, pil_kwargs={"quality": 82, "optimize": True})


def frame(panel, width, height):
    panel.set(xlim=(0, width), ylim=(height, 0))


def outline(panel, boxes, colour, width=1.0):
    for x1, y1, x2, y2 in boxes:
        panel.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, ec=colour, lw=width))


def edge_strengths(cells):
    """Reduce HOG features or weights to (rows, columns, 9): one value for each orientation."""
    return np.maximum(cells[..., :27], 0).reshape(*cells.shape[:2], 3, 9).sum(axis=2)


def strokes(panel, strengths, brightest, corner=(0, 0)):
    """Draw each cell as nine strokes, each along an edge and as bright as that edge is strong."""
    row, column, orientation = np.indices(strengths.shape).reshape(3, -1)
    centres = np.column_stack([column, row]) + corner + 0.5
    angles = np.radians(20 * orientation + 90)
    reach = 0.48 * np.column_stack([np.cos(angles), np.sin(angles)])
    lines = np.stack([centres - reach, centres + reach], axis=1)
    alpha = (strengths.ravel() / brightest) ** 2
    panel.add_collection(LineCollection(lines, colors="white", alpha=alpha.clip(0, 1), lw=1.2))


def draw_coins():
    """Label and train as the tutorial does, starting with its own first block of code."""
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
        [sample] = dpm.load_dataset("coins")
        photo, model = sample.read(), dpm.train("coins", "coin", partial=True, jobs=1)
    found = dpm.Detector(model, jobs=1).detect(photo)
    titles = f"You label {len(sample.boxes)} coins", f"dpm finds {len(found)}"
    figure, axes = panels(titles, height=4.2)
    for panel, boxes, colour in zip(axes, (sample.boxes, found.xyxy), (YELLOW, GREEN), strict=True):
        panel.imshow(photo, extent=(0, photo.shape[1], photo.shape[0], 0))
        outline(panel, boxes, colour, 2)
    save(figure, "coins.jpg")


def draw_hog(photo):
    figure, (left, right) = panels(["A photo", "Its HOG features"], height=3.6)
    left.imshow(photo)
    strengths = edge_strengths(dpm.hog(photo))
    strokes(right, strengths, strengths.max(), corner=(1, 1))
    frame(right, photo.shape[1] / CELL, photo.shape[0] / CELL)
    save(figure, "hog.jpg")


def draw_component(component):
    figure, (root, parts, springs) = panels(["Root", "Parts, at their anchors", "Springs"], 1, 2.4)
    strokes(root, strengths := edge_strengths(component.root), strengths.max())
    strengths, size = np.array(list(map(edge_strengths, component.parts))), component.parts.shape[1]
    moves = np.linspace(size / 2, -size / 2, 41)
    for own, (x, y), (xx, x1, yy, y1) in zip(
        strengths, component.anchors, component.deformation, strict=True
    ):
        strokes(parts, own, np.quantile(strengths, 0.998), corner=(x, y))
        cost = (xx * moves**2 + x1 * moves) + (yy * moves**2 + y1 * moves)[:, None]
        springs.imshow(cost, "gray", vmin=0, vmax=0.5, extent=(x, x + size, y + size, y))
    rows, columns, _ = component.root.shape
    frame(root, columns, rows)
    for panel in (parts, springs):
        outline(panel, np.hstack([component.anchors, component.anchors + size]), YELLOW)
        frame(panel, 2 * columns, 2 * rows)
    save(figure, "model.jpg")


def draw_spreading(detector, photo, best):
    """Draw the maps of the detection's level, with each score at the centre of its filter."""
    level = max(detector.score_maps(photo), key=lambda level: level.total.max())
    at, cell = best.component, CELL / level.scale
    component = detector.models[0].components[at]
    part = np.argmax(component.anchors @ (1, 1))  # This is the front wheel.
    half_root, half_part = np.array(component.root.shape[1::-1]) / 2, component.parts.shape[1] / 2
    root_centre = level.origin + half_root * cell
    part_centre = np.add(level.parts_origin, half_part * cell / 2)
    anchor = level.origin + (component.anchors[part] + half_part) * cell / 2
    maps = {
        "1. The response of the root": (level.root[at], root_centre, cell),
        "2. The response of one part": (level.parts[at, part], part_centre, cell / 2),
        "3. That part after spreading": (level.spread[at, part], anchor, cell),
        "4. The root plus all spread parts": (level.total[at], root_centre, cell),
    }
    figure, axes = panels(list(maps), rows=2, height=7.2)
    for panel, (values, first, step) in zip(axes, maps.values(), strict=True):
        left, top = first - step / 2
        extent = left, left + step * values.shape[1], top + step * values.shape[0], top
        least = np.quantile(values[np.isfinite(values)], 0.3)
        panel.imshow(values, "inferno", vmin=least, extent=extent)
        panel.imshow(photo.mean(axis=2), "gray", alpha=0.25)
        frame(panel, photo.shape[1], photo.shape[0])
    for panel in axes[1:3]:
        outline(panel, [best.parts[part]], GREEN)
    for panel in axes[::3]:
        outline(panel, [best.box], GREEN)
    save(figure, "spreading.jpg")


def draw_method():
    photo = Image.fromarray(skimage.data.stereo_motorcycle()[0])
    detector, small = dpm.Detector("motorbike", jobs=1), np.asarray(photo.reduce(2))
    detector.detect(photo).plot().save(DOCS / "pictures" / "detection.jpg", quality=75)
    best = detector.detect(small)[0]
    draw_hog(small)
    draw_component(detector.models[0].components[best.component])
    draw_spreading(detector, small, best)


def draw_stereo_and_flow():
    left, right, _ = skimage.data.stereo_motorcycle()
    figure, axes = panels(["the left image", "its disparities"], height=3.6)
    axes[0].imshow(left)
    figure.colorbar(axes[1].imshow(dpm.stereo(left, right), "turbo"), label="pixels", shrink=0.85)
    save(figure, "stereo.jpg")

    first = skimage.data.coffee()
    y, x = np.indices(first.shape[:2])
    turned = np.asarray(Image.fromarray(first).rotate(4, Image.Resampling.BICUBIC))
    second = np.where(np.hypot(x - 300, y - 200)[..., None] < 130, turned, np.roll(first, -3, 1))
    figure, axes = panels(["both frames", "the flow", "key: pixels moved"], height=2.5)
    axes[0].imshow(first // 2 + second // 2)
    axes[1].imshow(flow_colours(dpm.flow(first, second), 9))
    key = np.dstack(np.meshgrid(*[np.linspace(-9, 9, 200)] * 2))
    axes[2].imshow(flow_colours(key, 9), extent=(-9, 9, 9, -9))
    axes[2].set(xticks=[-9, 0, 9], yticks=[-9, 0, 9], xlabel="right", ylabel="down")
    save(figure, "flow.jpg")


if __name__ == "__main__":
    draw_stereo_and_flow()
    draw_method()
    draw_coins()
