"""The rule that an output replaces only an empty file, or dpm's earlier output of its own kind.

A command calls `claim` on its outputs before the long work, and writes each with `writing`.
"""

import json
import logging
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.files import explaining_write_errors, is_stream, replacing, require_writable
from dpm.io.marks import add_mark, has_mark

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class Kind:
    """A kind of output, and the way to recognise its files."""

    name: str
    has_form: Callable[[Path], bool] | None = None
    """Recognises a file by its exact form. Kinds without this test get a mark in each file."""

    def may_replace(self, path: Path) -> bool:
        """Whether writing here loses nothing but dpm's own earlier output of this kind."""
        with explaining_write_errors(path):
            if not path.exists() or is_stream(path) or path.stat().st_size == 0:
                return True
            return self.has_form(path) if self.has_form else has_mark(path, self.name)


def _model_header(path: Path) -> dict:
    """Return the header of a model file, or an empty one if the file is anything else."""
    with suppress(Exception), zipfile.ZipFile(path) as archive, archive.open("header.npy") as file:
        header = json.loads(np.lib.format.read_array(file).item())
        return header if {"format", "label"} <= header.keys() else {}
    return {}


def _is_model(path: Path, pose: bool = False) -> bool:
    header = _model_header(path)
    return bool(header) and ("keypoints" in header) == pose


DRAWING = Kind("drawing")
"""A picture or a video with detections drawn on it."""
CROP = Kind("crop")
PLOT = Kind("plot")
REPORT = Kind("report")
CONTACT_SHEET = Kind("contact sheet")
MODEL_PICTURE = Kind("model picture")
MODEL = Kind("model", _is_model)
POSE_MODEL = Kind("pose model", lambda path: _is_model(path, pose=True))


def claim(
    paths: Iterable[Path], kind: Kind, force: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Raise unless all of these files can be written, and may be.

    With `force`, any file may be replaced, except for one of the `inputs`.
    """
    paths = list(paths)
    refuse_replacing_inputs(paths, inputs)
    tried_folders = set()
    for path in paths:
        if path.parent not in tried_folders or _identity(path):
            require_writable(path)
            tried_folders.add(path.parent)
        if not force:
            _require_replaceable(path, kind)


@contextmanager
def writing(path: Path, kind: Kind, force: bool = False) -> Iterator[Path]:
    """Yield a draft file to write. Once it is complete, it is marked and takes `path`'s place."""
    claim([path], kind, force)
    with replacing(path) as draft:
        yield draft
        if kind.has_form is None:
            add_mark(draft, kind.name)


def holds_something(path: Path) -> bool:
    """Whether there is an earlier output here, which an unfinished one must not replace."""
    return path.is_file() and path.stat().st_size > 0


def keep_aside(draft: Path, path: Path, kind: Kind) -> None:
    """Save the draft of an unfinished `path` as NAME.partial.SUFFIX, if that is possible."""
    partial = path.with_name(f"{path.stem}.partial{path.suffix}")
    with suppress(DpmError):  # The error that stopped the run matters more.
        with writing(partial, kind) as copy:
            shutil.copyfile(draft, copy)
        log.info("The unfinished %s is in %s.", kind.name, partial)


def refuse_replacing_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if an output is also an input, under whatever name."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for path in inputs if existing else ():
        if (output := existing.get(_identity(path) or (0, 0))) and not is_stream(output):
            raise DpmError(f"{output}: this is an input; write somewhere else")


def _require_replaceable(path: Path, kind: Kind) -> None:
    if not kind.may_replace(path):
        raise DpmError(
            f"{path}: this is not a {kind.name} as dpm wrote it; "
            "write somewhere else, or replace it with --force"
        )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
