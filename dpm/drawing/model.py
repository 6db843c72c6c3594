"""Drawing a model: its filters as HOG glyphs, and the deformation costs of its parts."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dpm.errors import DpmError
from dpm.features.extractor import Extractor
from dpm.io import outputs
from dpm.model.grammar import RIGID
from dpm.model.star import PART_SIZE, Component, Model
from dpm.pose.model import PoseModel
from dpm.runtime.terminal import printable

_PANELS = ("root", "parts", "deformation cost")
_PANEL_INCHES = 2.4
_WHITE_COST = 0.5  # Deformation costs from this up are drawn white.
_PART_COLOUR, _SLOT_COLOUR, _OCCLUDER_COLOUR = "#ffd60a", "#4cc9f0", "#ff5d5d"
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


class _Star(NamedTuple):
    """A component in its window."""

    component: Component
    corner: np.ndarray = np.zeros(2)
    deformation: np.ndarray | None = None
    """The spring that it hangs on in a grammar."""
    occluder: bool = False


def _windows(model: Model) -> list[list[_Star]]:
    """List the stars of each kind of window. A grammar's slots show their first choice."""
    if not (grammar := model.grammar):
        # The other components of a model that rotates are the first one at other angles.
        return [[_Star(each)] for each in model.components[: 1 if model.rotate else None]]
    first, springs = grammar.choices[:, 0], grammar.deformation[:, 0]
    return [
        [
            _Star(model.components[at], corner, spring, grammar.occluders[at])
            for at, corner, spring in zip(first[used], anchors[used], springs[used], strict=True)
        ]
        for used, anchors in zip(grammar.uses, grammar.anchors, strict=True)
    ]


def _star_figure(model: Model) -> Figure:
    """Draw a column for each component or rule, all at one scale. Coordinates are in root cells."""
    windows = _windows(model)
    ends = [[star.corner + star.component.root.shape[1::-1] for star in own] for own in windows]
    columns, rows = np.transpose([np.max(own, axis=0) for own in ends])
    inches = _PANEL_INCHES * (1.5 if model.grammar else 1)
    inches_per_cell = inches / max(rows.max(), columns.max())
    width = columns.sum() * inches_per_cell + 0.15 * len(columns) + 0.4
    height = len(_PANELS) * max(rows.max() * inches_per_cell, 1.3) + 0.9
    figure = Figure((max(width, 2.5), height), dpi=110, layout="constrained")
    figure.suptitle(printable(model.label), parse_math=False)
    grid = figure.subplots(len(_PANELS), len(columns), squeeze=False, width_ratios=columns)
    for number, stars in enumerate(windows):
        panels = grid[:, number]
        for star in stars:
            _draw_star(star, model.extractor, *panels)
        panels[0].set_title(f"{'rule' if model.grammar else 'component'} {number}", fontsize=9)
        for axes in panels:
            axes.set(xlim=(0, columns[number]), ylim=(rows[number], 0), xticks=[], yticks=[])
            axes.set(aspect="equal", facecolor="black", anchor="N" if model.grammar else "C")
    for axes, title in zip(grid[:, 0], _PANELS, strict=True):
        axes.set_ylabel(title, fontsize=9)
    return figure


def _draw_star(star: _Star, extractor: Extractor, root: Axes, parts: Axes, costs: Axes) -> None:
    component, (x, y) = star.component, star.corner
    root.add_collection(_strokes(_edge_strengths(component.root, extractor), (x, y), cell=1))
    if star.deformation is not None:
        rows, columns, _ = component.root.shape
        if star.deformation[::2].min() < RIGID:
            _draw_costs(costs, star.deformation, (x, y), (columns, rows), cell=1)
        colour = _OCCLUDER_COLOUR if star.occluder else _SLOT_COLOUR
        for axes in (root, parts, costs):
            axes.add_patch(Rectangle((x, y), columns, rows, fill=False, color=colour, lw=0.9))
        if star.occluder:
            middle = x + columns / 2, y + rows / 2
            parts.text(*middle, "occluder", color=colour, fontsize=8, ha="center", va="center")

    rows, columns = np.divide(component.parts.shape[1:3], 2)  # Part cells are half as large.
    for (x, y), strengths, deformation in zip(
        star.corner + component.anchors / 2,
        _edge_strengths(component.parts, extractor),
        component.deformation,
        strict=True,
    ):
        parts.add_collection(_strokes(strengths, (x, y), cell=0.5))
        _draw_costs(costs, deformation, (x, y), (columns, rows), cell=0.5)
        for axes in (parts, costs):
            axes.add_patch(Rectangle((x, y), columns, rows, fill=False, color=_PART_COLOUR, lw=0.7))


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


def _draw_costs(
    axes: Axes, deformation: np.ndarray, corner: tuple, size: tuple, cell: float
) -> None:
    """Shade a filter's rectangle by the cost of moving its centre to each point, from 0 up."""
    (left, top), (width, height) = corner, size
    dx = np.linspace(0.5, -0.5, 31) * width / cell  # This is anchor minus placement.
    dy = np.linspace(0.5, -0.5, 31)[:, None] * height / cell
    xx, x, yy, y = deformation
    costs = xx * dx**2 + x * dx + yy * dy**2 + y * dy
    extent = (left, left + width, top + height, top)
    axes.imshow(costs - costs.min(), "gray", vmin=0, vmax=_WHITE_COST, extent=extent)
