"""Precision/recall curves, one panel a class."""

import math
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from dpm.errors import DpmError
from dpm.evaluation.curve import Curve, OperatingPoint
from dpm.evaluation.summary import Evaluation
from dpm.io.files import replacing
from dpm.runtime.terminal import printable

_MOST_COLUMNS = 5
DOTS_PER_INCH = 130


def plot_format(path: Path) -> str:
    """The picture format that a file's suffix asks for."""
    kind = path.suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise DpmError(f"{path}: a plot's name must end in a format such as .png, .svg or .pdf")
    return kind


def save_curves(evaluation: Evaluation, path: Path) -> None:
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
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, format=plot_format(path))


def save_curve(curve: Curve, marked: OperatingPoint | None, file: IO[bytes]) -> None:
    """Plot one curve as a PNG, with a dot on an operating point."""
    figure = Figure((4, 3.4), DOTS_PER_INCH, layout="constrained")
    axes = figure.add_subplot()
    _draw(axes, curve)
    if marked:
        axes.plot(marked.recall, marked.precision, "o", color="black", clip_on=False)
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
