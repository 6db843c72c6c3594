"""Precision/recall curves, with a panel for each class."""

import math
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from dpm.errors import DpmError
from dpm.evaluation.curve import Curve, OperatingPoint
from dpm.evaluation.summary import ClassEvaluation, Evaluation
from dpm.io import outputs
from dpm.runtime.terminal import printable

_MOST_COLUMNS = 5
DOTS_PER_INCH = 130


def plot_format(path: Path) -> str:
    """The picture format that a file's suffix asks for."""
    kind = path.suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise DpmError(f"{path}: a plot's name must end in a format such as .png, .svg or .pdf")
    return kind


def save_curves(evaluation: Evaluation, path: Path, force: bool = False) -> None:
    """Plot every class's curve, in the format that the suffix names."""
    columns = min(len(evaluation.classes), _MOST_COLUMNS)
    rows = math.ceil(len(evaluation.classes) / columns)
    size = (max(3 * columns, 5), max(2.8 * rows, 4) + 0.6)
    figure = Figure(size, DOTS_PER_INCH, layout="constrained")
    figure.suptitle(
        f"{printable(evaluation.dataset.subject)}\n{evaluation.measure}", parse_math=False
    )
    for at, (label, each) in enumerate(evaluation.classes.items(), 1):
        axes = figure.add_subplot(rows, columns, at)
        axes.set_title(f"{printable(label)}: AP {100 * each.ap:.1f}", parse_math=False)
        _draw(axes, each.curve)
    save_figure(figure, path, force)


def save_figure(figure: Figure, path: Path, force: bool = False) -> None:
    """Write a figure. Without `force`, the only file that it replaces is an earlier plot."""
    kind = plot_format(path)
    with outputs.writing(path, outputs.PLOT, force) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, format=kind)


def save_curve(evaluation: ClassEvaluation, best: OperatingPoint | None, file: IO[bytes]) -> None:
    """Plot one class's curve as a PNG, and mark its operating point and its best point."""
    figure = Figure((4, 3.6), DOTS_PER_INCH, layout="constrained")
    axes, counts = figure.add_subplot(), evaluation.counts
    _draw(axes, evaluation.curve)
    style: dict[str, Any] = {"color": "black", "clip_on": False, "zorder": 4}
    if counts.shown.any():
        axes.plot(counts.recall, counts.precision, "o", label="as counted", **style)
    if best:
        axes.plot(best.recall, best.precision, "o", ms=12, mfc="none", label="best F1", **style)
    if best or counts.shown.any():
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(file, format="png")


def _draw(axes: Axes, curve: Curve) -> None:
    # The first precision is drawn from recall 0, so that a curve of one point shows.
    recall = np.append(np.zeros_like(curve.recall[:1]), curve.recall)
    precision = np.append(curve.precision[:1], curve.precision)
    axes.plot(recall, precision, clip_on=False, zorder=3)
    axes.fill_between(recall, precision, alpha=0.12, rasterized=True)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="recall", ylabel="precision")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
