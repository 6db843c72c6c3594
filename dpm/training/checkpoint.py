"""Saving a run after each stage, so that the same command can take it up again."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import dpm
from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.training.learner import Learner
from dpm.training.settings import Settings


def run_identity(samples: Sequence[Sample], labels: Sequence[str], settings: Settings) -> str:
    """A digest of all that decides a run's outcome: data, settings and this very code."""
    digest = hashlib.blake2b(repr((labels, settings)).encode(), digest_size=8)
    for source in sorted(Path(dpm.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    for sample in samples:
        digest.update(repr((sample.fingerprint, sample.modified, sample.labels.tolist())).encode())
        digest.update(sample.boxes.tobytes() + sample.difficult.tobytes())
    return digest.hexdigest()


class Checkpoint:
    """Subfolders of `folder` named "setS-IDENTITY-N". Nothing else in it is touched."""

    def __init__(self, folder: Path, identity: str, group: int) -> None:
        self._folder, self._set = folder, f"set{group}"
        self._prefix = f"{self._set}-{identity}-"

    def resume(self, learners: Sequence[Learner]) -> int:
        """Restore the learners, and return the number of stages that are done."""
        saved = self._folder.glob(f"{self._prefix}[0-9][0-9]")
        if (latest := max(saved, default=None)) is None:
            return 0
        try:
            for index, learner in enumerate(learners):
                learner.load(latest, str(index))
        except Exception as error:  # NumPy and zipfile report damage in many ways.
            raise DpmError(
                f"{latest}: this checkpoint is damaged; delete it to start anew"
            ) from error
        return int(latest.name.removeprefix(self._prefix))

    def save(self, learners: Sequence[Learner], stages_done: int) -> None:
        draft = self._folder / f"{self._prefix}draft"
        try:
            draft.mkdir(parents=True, exist_ok=True)
            for index, learner in enumerate(learners):
                learner.save(draft, str(index))
            self._clear(keep=draft.rename(self._folder / f"{self._prefix}{stages_done:02}"))
        except OSError as error:
            raise DpmError(f"{self._folder}: cannot write: {error.strerror}") from error

    def remove(self) -> None:
        self._clear(keep=None)
        if self._folder.is_dir() and not any(self._folder.iterdir()):
            self._folder.rmdir()

    def _clear(self, keep: Path | None) -> None:
        for stage in self._folder.glob(f"{self._set}-{'[0-9a-f]' * 16}-*"):
            if stage != keep:
                shutil.rmtree(stage)
