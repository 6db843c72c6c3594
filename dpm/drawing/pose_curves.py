"""Plotting PCK and strict PCP against their tolerance."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dpm.drawing.curves import DOTS_PER_INCH, save_figure
from dpm.pose.evaluation.evaluate import PoseEvaluation
from dpm.runtime.terminal import printable

_PANELS = (("PCK", "of the object's longer side"), ("strict PCP", "of the limb's length"))


def save_pose_curves(evaluation: PoseEvaluation, path: Path, force: bool = False) -> None:
    """Save one panel for each measure, with a curve for each way of naming left and right."""
    figure = Figure((9, 4.2), DOTS_PER_INCH, layout="constrained")
    figure.suptitle(printable(evaluation.dataset.subject), parse_math=False)
    for at, (axes, (title, unit)) in enumerate(zip(figure.subplots(1, 2), _PANELS, strict=True)):
        for convention, accuracy in evaluation.conventions.items():
            errors = accuracy[at]
            if (share := errors.share()) is not None:
                tolerances = np.linspace(0, 2 * errors.tolerance, 81)
                shares = np.array([errors.share(each) for each in tolerances])
                axes.plot(tolerances, shares, label=f"{convention}: {100 * share:.1f}")
                axes.legend(loc="lower right")
        axes.axvline(errors.tolerance, color="grey", linestyle=":")
        axes.set(title=title, xlabel=f"tolerance, as a share {unit}", ylabel="share right")
        axes.set(xlim=(0, 2 * errors.tolerance), ylim=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=5)
        axes.grid(alpha=0.3)
    save_figure(figure, path, force)
