"""What all our model files are: a `.npz` of plain arrays, with a JSON header.

Each dataclass of arrays is a group, whose field F is stored as "GROUP.F". See docs/models.md.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dpm.errors import DpmError
from dpm.io.files import replacing

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 128 << 20

Group = TypeVar("Group")


class Archive:
    """A model file, read whole."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 20} MB")
        with np.load(path, allow_pickle=False) as stored:
            self._arrays = dict(stored)
        self.header: dict[str, Any] = json.loads(self._arrays["header"].item())
        if self.header["format"] != FORMAT_VERSION:
            raise DpmError(
                f"{path}: has model format {self.header['format']!r}, and this dpm reads "
                f"{FORMAT_VERSION}; upgrade dpm"
            )

    @property
    def is_pose(self) -> bool:
        return "keypoints" in self.header

    def build(self, kind: type[Group], group: object, *first: Any) -> Group:
        """The dataclass whose arrays are that group, after its `first` other fields."""
        return kind(*first, *(self._arrays[f"{group}.{name}"] for name in _array_names(kind)))


def write_archive(path: Path, header: Mapping[str, Any], groups: Mapping[Any, Any]) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **header})
    arrays = {
        f"{group}.{name}": getattr(owner, name)
        for group, owner in groups.items()
        for name in _array_names(type(owner))
    }
    with replacing(path) as draft, draft.open("wb") as file:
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


def bundled_folder() -> Path:
    return Path(str(resources.files("dpm_models")))


def _array_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.type is np.ndarray]
