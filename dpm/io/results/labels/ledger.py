"""The record, inside a labelled folder, of what its files cannot say about themselves."""

import json
import os
from contextlib import suppress
from pathlib import Path

from dpm.io.files import replacing

_NAME = ".dpm-labels.json"


class Ledger:
    """Without it nothing is lost: empty label files are then merely never refreshed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.origins: dict[Path, Path] = {}
        """The photo or video that each of dpm's pictures in the folder was made from."""
        self.empty: set[Path] = set()
        """The label files that dpm left empty, as opposed to those that someone emptied."""
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            record = json.loads((folder / _NAME).read_bytes())
            self.origins = {folder / to: real(folder / of) for to, of in record["origins"].items()}
            self.empty = {folder / name for name in record["empty"]}

    def save(self) -> None:
        origins = {self._relative(to): self._relative(of) for to, of in self.origins.items()}
        record = {"origins": origins, "empty": sorted(map(self._relative, self.empty))}
        if origins or self.empty or (self._folder / _NAME).exists():
            with replacing(self._folder / _NAME) as draft:
                draft.write_text(json.dumps(record, indent=0))

    def _relative(self, path: Path) -> str:
        if path.is_relative_to(self._folder):
            return path.relative_to(self._folder).as_posix()
        try:
            return Path(os.path.relpath(path, os.path.realpath(self._folder))).as_posix()
        except ValueError:  # It is on another drive.
            return str(path)


def copies_among(files: list[Path]) -> set[Path]:
    """Pick out the files that `--labels` made from others in the same list."""
    folders = {
        folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)
    }
    origins = {to: of for folder in folders for to, of in Ledger(folder).origins.items()}
    originals = set(map(real, files)) if origins else set()
    return {file for file in files if origins.get(file) in originals}


def real(path: Path) -> Path:
    """Resolve a file's folder. A link to a photo has labels of its own, so it stays a link."""
    return Path(os.path.realpath(path.parent), path.name)
