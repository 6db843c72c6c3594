"""The output of the commands that evaluate: a plot, a report, and the printed figures."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from dpm.io import outputs
from dpm.io.datasets.dataset import Dataset


@dataclass(frozen=True)
class Outputs:
    """The files that the user asked for, and whether they may replace anything."""

    plot: Path | None = None
    report: Path | None = None
    """A folder, for the page `index.html`."""
    force: bool = False

    @property
    def page(self) -> Path | None:
        return self.report / "index.html" if self.report else None

    def check(self, dataset: Dataset, other_inputs: Iterable[Path] = ()) -> None:
        """Raise before the long work whatever saving would raise, and protect the inputs."""
        inputs = [*other_inputs, dataset.path, *(sample.image for sample in dataset)]
        if self.plot:
            from dpm.drawing.curves import plot_format

            plot_format(self.plot)
            outputs.claim([self.plot], outputs.PLOT, self.force, inputs)
        if self.page:
            outputs.claim([self.page], outputs.REPORT, self.force, inputs)

    def finish(self, evaluation: Any, as_json: bool) -> None:
        """Save and print an evaluation of boxes or of poses. Unreadable images exit with 1."""
        # The files come first, so that a closed pipe cannot lose them.
        try:
            if self.plot:
                evaluation.save_plot(self.plot, force=self.force)
            if self.page:
                evaluation.save_report(self.page, force=self.force)
        finally:
            click.echo(json.dumps(evaluation.as_dict(), indent=2) if as_json else evaluation)
        click.get_current_context().exit(1 if evaluation.unreadable else 0)
