"""Saving a run after each stage, so that the same command can take it up again."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.files import explaining_write_errors

log = logging.getLogger("dpm")


class Learner(Protocol):
    """What a checkpoint saves. One of the files that it writes must be "NAME.model"."""

    def save(self, folder: Path, name: str) -> None: ...

    def load(self, folder: Path, name: str) -> None: ...


def run_identity(samples: Sequence[Sample], labels: Sequence[str], settings: object) -> str:
    """Give a digest of all that decides a run's outcome: the data, the settings and this code."""
    digest = hashlib.blake2b(repr((labels, settings)).encode(), digest_size=8)
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    for sample in samples:
        digest.update(repr((sample.fingerprint, sample.modified, sample.labels.tolist())).encode())
        for column in (
            sample.boxes,
            sample.difficult,
            sample.corners,
            sample.keypoints,
            sample.hidden,
        ):
            digest.update(b"" if column is None else column.tobytes())
    return digest.hexdigest()


class Checkpoint:
    """The subfolders of `folder` that are named "setS-IDENTITY-N". Nothing else is touched."""

    def __init__(self, folder: Path, identity: str, group: int) -> None:
        self._folder, self._set = folder, f"set{group}"
        self._prefix = f"{self._set}-{identity}-"

    def resume(self, learners: Sequence[Learner]) -> int:
        """Restore the learners, and return the number of stages that are done."""
        saved = self._folder.glob(f"{self._prefix}[0-9][0-9]")
        if (latest := max(saved, default=None)) is None:
            if any(not stage.name.endswith("draft") for stage in self._stages()):
                log.warning(
                    "%s: this checkpoint is of a run with other data, settings or code. Training "
                    "starts anew, and deletes it at the end, unless you interrupt it",
                    self._folder,
                )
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
        """Write this stage completely, and only then remove this run's earlier ones."""
        draft = self._folder / f"{self._prefix}draft"
        with explaining_write_errors(self._folder):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            try:
                for index, learner in enumerate(learners):
                    learner.save(draft, str(index))
                saved = draft.rename(self._folder / f"{self._prefix}{stages_done:02}")
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            for stage in self._stages():
                if stage != saved and stage.name.startswith(self._prefix):
                    shutil.rmtree(stage)

    def remove(self) -> None:
        """Remove the stages of this run and of earlier ones, once the models are saved."""
        for stage in self._stages():
            shutil.rmtree(stage)
        if self._folder.is_dir() and not any(self._folder.iterdir()):
            self._folder.rmdir()

    def _stages(self) -> list[Path]:
        stages = self._folder.glob(f"{self._set}-{'[0-9a-f]' * 16}-*")
        return [stage for stage in stages if (stage / "0.model").is_file()]
