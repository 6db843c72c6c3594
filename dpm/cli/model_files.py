"""Where `dpm train` puts its models and its checkpoints."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpm.errors import DpmError
from dpm.io.files import class_files, require_writable
from dpm.io.outputs import MODEL, Kind, claim

log = logging.getLogger("dpm")


class Output:
    """One `.npz` file or a folder of them, which is checked before any training starts."""

    def __init__(
        self, path: Path, labels: Sequence[str], force: bool = False, kind: Kind = MODEL
    ) -> None:
        self._force = force
        if len(set(labels)) < len(labels):
            raise DpmError(f"{path}: two of the models have one class name, and would share a file")
        if path.suffix.lower() == ".npz":
            if len(labels) > 1:
                raise DpmError(
                    f"{path}: {len(labels)} classes need a folder, or choose one with --class"
                )
            self._files = dict.fromkeys(labels, path)
            self.checkpoint = path.with_name(f"{path.name}.checkpoint")
        else:
            if path.is_file():
                raise DpmError(f"{path}: this file is in the way; name a .npz file or a folder")
            self._files = dict(zip(labels, class_files(path, labels, ".npz"), strict=True))
            self.checkpoint = path / "checkpoint"
        claim(self._files.values(), kind, force)
        require_writable(self.checkpoint / "stage")

    def save(self, models: Sequence[Any]) -> None:
        for model in models:
            model.save(self._files[model.label], force=self._force)
            log.info("Wrote %s", self._files[model.label])
