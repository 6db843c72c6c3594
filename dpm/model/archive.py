"""The container of every model file: a `.npz` archive of plain arrays, with a JSON header.

Each dataclass of arrays is a group, whose field F is stored as "GROUP.F". See docs/models.md.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dpm.errors import DpmError
from dpm.io import outputs
from dpm.model.migration import FORMAT_VERSION, GRAMMAR_FORMAT, migrate

MAX_MODEL_BYTES = 128 << 20

Group = TypeVar("Group")


class Contents(NamedTuple):
    """What goes into a model file."""

    header: dict[str, Any]
    """The settings, as JSON values."""
    groups: dict[Any, Any]
    """The dataclasses of arrays, by the name of their group."""


class Archive:
    """A model file, read whole and brought up to the current format."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 20} MB")
        with np.load(path, allow_pickle=False) as stored:
            self._arrays = dict(stored)
        self.header: dict[str, Any] = json.loads(self._arrays["header"].item())
        migrate(self.header, self._arrays)
        if self.header["format"] not in (FORMAT_VERSION, GRAMMAR_FORMAT):
            raise DpmError(
                f"{path}: has model format {self.header['format']!r}, and this dpm reads "
                f"up to {GRAMMAR_FORMAT}; upgrade dpm"
            )

    def build(self, kind: type[Group], group: object, *first: Any, **last: Any) -> Group:
        """Make a dataclass from a group's arrays, and from its other fields, `first` and `last`."""
        arrays = (self._arrays[f"{group}.{name}"] for name in _array_names(kind))
        return kind(*first, *arrays, **last)


def write_archive(path: Path, contents: Contents, force: bool) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **contents.header})
    arrays = {
        f"{group}.{name}": getattr(owner, name)
        for group, owner in contents.groups.items()
        for name in _array_names(type(owner))
    }
    kind = outputs.POSE_MODEL if "keypoints" in contents.header else outputs.MODEL
    with outputs.writing(path, kind, force) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.array(text.encode()), **arrays)


@contextmanager
def reading_model(path: Path) -> Iterator[None]:
    """Refuse a file that is too large, and turn any failure to read it into one line."""
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError(f"it is over {MAX_MODEL_BYTES >> 20} MB")
        yield
    except DpmError:
        raise
    except Exception as error:
        # Damage surfaces from SciPy, NumPy and zipfile as errors of a dozen unrelated types.
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise DpmError(f"{path}: not a usable model: {cause}") from error


def _array_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.type is np.ndarray]
