"""What every kind of model has: a class, a calibrated confidence, a default cut and a file."""

from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from dpm.model.archive import Contents, write_archive
from dpm.model.checks import require


def logistic(odds: np.ndarray | float) -> np.ndarray:
    """Turn log-odds into a probability. Importing SciPy's would delay every command by 0.1 s."""
    return 0.5 + 0.5 * np.tanh(odds / 2)


def log_odds(probability: np.ndarray | float) -> np.ndarray:
    """Invert `logistic`. The result is finite, even for probabilities of 0 and 1."""
    return 2 * np.arctanh(np.clip(2 * probability - 1, 1e-12 - 1, 1 - 1e-12))


@dataclass(frozen=True, eq=False)
class BaseModel:
    """The settings that star models and pose models share."""

    SETTINGS: ClassVar[tuple[str, ...]] = (
        "label",
        "calibration",
        "min_confidence",
        "overlap",
        "training",
    )
    """The fields that the file's header holds as they are."""

    label: str
    """The name of the class."""
    _: KW_ONLY
    calibration: tuple[float, float] = (4.0, 2.0)
    """The slope and intercept of the logistic function that turns a score into a confidence."""
    min_confidence: float = 0.5
    """The operating point. By default, a detection is shown if its confidence reaches this."""
    overlap: float = 0.5
    """A detection is dropped when a better one covers more than this share of it."""
    training: dict[str, Any] = field(default_factory=dict)
    """How the model was made, as JSON values. "images" holds each image's fingerprint."""

    def __post_init__(self) -> None:
        slope, intercept = self.calibration
        object.__setattr__(self, "calibration", (float(slope), float(intercept)))
        require(isinstance(self.label, str) and self.label, "label")
        require(0 < slope < np.inf and np.isfinite(intercept), "calibration")
        require(0 <= self.min_confidence <= 1, "minimum confidence")
        require(0 <= self.overlap <= 1, "overlap")
        require(isinstance(self.training, dict), "record of training")

    @property
    def threshold(self) -> float:
        """The score at which a lone window's confidence reaches `min_confidence`."""
        slope, intercept = self.calibration
        return float(log_odds(self.min_confidence) - intercept) / slope

    def confidence(self, score: np.ndarray) -> np.ndarray:
        """Give the chance that a detection is right.

        Parameters
        ----------
        score : ndarray
            Scores of any shape. In a model that votes, they include the votes' bonus.

        Returns
        -------
        ndarray
            Probabilities in 0..1, of the same shape.

        Examples
        --------
        >>> import dpm
        >>> model = dpm.load_model("car")
        >>> round(float(model.confidence(model.threshold)), 2)
        0.4
        """
        slope, intercept = self.calibration
        return logistic(slope * score + intercept)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the model to one `.npz` file, completely or not at all.

        Parameters
        ----------
        path : str or path
            The file. Missing folders are created, and an earlier model there is replaced.
        force : bool
            Whether to replace a file that is not a model.

        Examples
        --------
        >>> import dpm
        >>> dpm.load_model("car").save("copy.npz")
        >>> dpm.load_model("copy.npz").label
        'car'
        """
        header, groups = self._contents()
        header |= {name: getattr(self, name) for name in self.SETTINGS}
        write_archive(Path(path), Contents(header, groups), force)

    def _contents(self) -> Contents:
        """List what the file holds besides the `SETTINGS`."""
        raise NotImplementedError
