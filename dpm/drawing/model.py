"""Drawing a model: its filters as HOG glyphs, and the deformation costs of its parts."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dpm.errors import DpmError
from dpm.features.extractor import Extractor
from dpm.io import outputs
from dpm.model.star import PART_SIZE, Component, Model
from dpm.pose.model import PoseModel
from dpm.runtime.terminal import printable

_PANELS = ("root", "parts", "deformation cost")
_PANEL_INCHES = 2.4
_WHITE_COST = 0.5  # Deformation costs from this up are drawn white.
_FILE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def model_png(model: Model | PoseModel) -> bytes:
    buffer = io.BytesIO()
    _figure(model).savefig(buffer, format="png")
    return buffer.getvalue()


def save_model_picture(model: Model | PoseModel, path: Path, force: bool = False) -> None:
    if path.suffix.lower() not in _FILE_SUFFIXES:
        raise DpmError(f"{path}: the picture's name must end in {', '.join(_FILE_SUFFIXES)}")
    with outputs.writing(path, outputs.MODEL_PICTURE, force) as draft:
        _figure(model).savefig(draft)


def _figure(model: Model | PoseModel) -> Figure:
    return _star_figure(model) if isinstance(model, Model) else _tree_figure(model)


def _tree_figure(model: PoseModel) -> Figure:
    """Draw a panel for each type of the root part, with the pose that this type favours."""
    parts = model.parts
    count, types, _ = parts.anchors.shape
    columns = min(types, 4)
    figure = Figure((3 * columns, 4 * -(-types // columns)), dpi=110, layout="constrained")
    figure.suptitle(printable(model.label), parse_math=False)
    typical = (
        parts.pairs + (parts.filters.sum(axis=(2, 3)) @ model.extractor.typical_cell)[..., None]
    )
    for first in range(types):
        axes = figure.add_subplot(-(-types // columns), columns, first + 1)
        kinds, places = np.full(count, first), np.zeros((count, 2))
        for part, parent in enumerate(parts.parents[1:], 1):
            kinds[part] = typical[part, :, kinds[parent]].argmax()
            places[part] = places[parent] + parts.anchors[part, kinds[part]]
        for own, place in zip(parts.filters[np.arange(count), kinds], places, strict=True):
            corner = tuple(place - PART_SIZE / 2)
            axes.add_collection(_strokes(_edge_strengths(own, model.extractor), corner, cell=1))
        springs = np.stack([places[1:], places[parts.parents[1:]]], axis=1)
        axes.add_collection(LineCollection(list(springs), colors="tab:orange"))
        axes.plot(*places[parts.keypoints].T, ".", color="tab:orange")
        axes.set(aspect="equal", facecolor="black", xticks=[], yticks=[])
        axes.invert_yaxis()
    return figure


def _star_figure(model: Model) -> Figure:
    """Draw a column for each component, all at one scale. Coordinates are in root cells."""
    if model.rotate:  # Its other components are the first one at other angles.
        model = replace(model, components=model.components[:1], masks=None)
    columns, rows = model.root_extents.T
    inches_per_cell = _PANEL_INCHES / max(rows.max(), columns.max())
    width = columns.sum() * inches_per_cell + 0.15 * len(columns) + 0.4
    height = len(_PANELS) * max(rows.max() * inches_per_cell, 1.3) + 0.9
    figure = Figure((max(width, 2.5), height), dpi=110, layout="constrained")
    figure.suptitle(printable(model.label), parse_math=False)
    grid = figure.subplots(len(_PANELS), len(columns), squeeze=False, width_ratios=columns)
    for number, component in enumerate(model.components):
        panels = grid[:, number]
        _draw_component(component, model.extractor, *panels)
        panels[0].set_title(f"component {number}", fontsize=9)
        for axes in panels:
            axes.set(xlim=(0, columns[number]), ylim=(rows[number], 0), xticks=[], yticks=[])
            axes.set(aspect="equal", facecolor="black")
    for axes, title in zip(grid[:, 0], _PANELS, strict=True):
        axes.set_ylabel(title, fontsize=9)
    return figure


def _draw_component(
    component: Component, extractor: Extractor, root: Axes, parts: Axes, costs: Axes
) -> None:
    strengths = _edge_strengths(component.root, extractor)
    root.add_collection(_strokes(strengths, (0, 0), cell=1))
    side = PART_SIZE / 2  # Part cells are half as large.
    for (x, y), strengths, deformation in zip(
        component.anchors / 2,
        _edge_strengths(component.parts, extractor),
        component.deformation,
        strict=True,
    ):
        parts.add_collection(_strokes(strengths, (x, y), cell=0.5))
        extent = (x, x + side, y + side, y)
        costs.imshow(_costs(deformation), "gray", vmin=0, vmax=_WHITE_COST, extent=extent)
        for axes in (parts, costs):
            axes.add_patch(Rectangle((x, y), side, side, fill=False, color="#ffd60a", lw=0.7))


def _edge_strengths(weights: np.ndarray, extractor: Extractor) -> np.ndarray:
    """Reduce (..., channels) to (..., orientations) in 0..1: how much each edge is favoured."""
    strengths = extractor.edge_strengths(weights)
    return strengths / (strengths.max(initial=0) or 1)


def _strokes(strengths: np.ndarray, corner: tuple[float, float], cell: float) -> LineCollection:
    """Draw HOG glyphs: each cell gets a line across each gradient, as bright as it is strong."""
    row, column, orientation = np.indices(strengths.shape).reshape(3, -1)
    centres = np.add(corner, (np.stack([column, row], axis=1) + 0.5) * cell)
    angle = orientation * np.pi / strengths.shape[-1]
    reach = 0.48 * cell * np.stack([-np.sin(angle), np.cos(angle)], axis=1)
    colours = np.ones((strengths.size, 4))
    colours[:, 3] = strengths.ravel() ** 1.5  # Nine faint lines would add up to a blot.
    lines = np.stack([centres - reach, centres + reach], axis=1)
    return LineCollection(list(lines), colors=colours, linewidths=0.4 + 0.7 * cell)


def _costs(deformation: np.ndarray) -> np.ndarray:
    """Compute the cost of moving the part's centre to each point of its square, from 0 up."""
    dx = -np.linspace(-PART_SIZE / 2, PART_SIZE / 2, 31)  # This is anchor minus placement.
    dy = dx[:, None]
    xx, x, yy, y = deformation
    costs = xx * dx**2 + x * dx + yy * dy**2 + y * dy
    return costs - costs.min()
