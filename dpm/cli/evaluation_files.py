"""The files that an evaluation can be saved as, checked before the long work starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dpm.evaluation.summary import Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.files import require_writable
from dpm.io.sources import refuse_overwriting


@dataclass(frozen=True)
class Outputs:
    plot: Path | None = None
    report: Path | None = None
    """A folder, for the page `index.html`."""

    @property
    def page(self) -> Path | None:
        return self.report / "index.html" if self.report else None

    def check(self, dataset: Dataset, other_inputs: Iterable[Path] = ()) -> None:
        """Raise now whatever `save` would raise, and refuse to replace an input."""
        if self.plot:
            from dpm.drawing.curves import plot_format

            plot_format(self.plot)
        paths = [path for path in (self.plot, self.page) if path]
        refuse_overwriting(paths, [*other_inputs, *(sample.image for sample in dataset)])
        for path in paths:
            require_writable(path)

    def save(self, evaluation: Evaluation) -> None:
        if self.plot:
            evaluation.save_plot(self.plot)
        if self.page:
            evaluation.save_report(self.page)
