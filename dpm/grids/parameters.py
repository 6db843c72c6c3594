"""The JSON files of learned parameters. Each holds the fields of one named tuple."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.io.outputs import Kind, writing
from dpm.model.loading import bundled_folder

Source = str | PathLike[str] | tuple | None
"""This is a file, the parameters themselves, or None for the bundled ones."""

_MOST = 1e4


def load(source: Source, task: str, untrained: Any) -> Any:
    """Read parameters of the type and the shapes of `untrained`."""
    if isinstance(source, type(untrained)):
        return source
    path = Path(str(source or bundled_folder() / "grids" / f"{task}.json"))
    try:
        stored = json.loads(path.read_bytes())[task]
        values = [np.array(stored[name], float) for name in untrained._fields]
    except OSError as error:
        raise DpmError(f"{path}: cannot read: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise DpmError(f"{path}: this is not JSON: {error}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise DpmError(f"{path}: this is not a file of {task} parameters") from error
    for name, value, usual in zip(untrained._fields, values, untrained, strict=True):
        # An array of weights may hold zeros, but single numbers serve as divisors.
        least = 0 if value.ndim else 1 / _MOST
        if value.shape != np.shape(usual) or not ((least <= value) & (value <= _MOST)).all():
            raise DpmError(
                f"{path}: {name} has the wrong shape, or lies outside {least} to {_MOST:g}"
            )
    return type(untrained)(*(value if value.ndim else float(value) for value in values))


def file_kind(task: str) -> Kind:
    return Kind(f"{task} parameter file", lambda path: _starts_with(path, f'{{"{task}": {{\n'))


def save(parameters: Any, task: str, path: Path, force: bool = False) -> None:
    fields = parameters._asdict().items()
    lines = ",\n".join(f' "{name}": {np.round(value, 4).tolist()}' for name, value in fields)
    with writing(path, file_kind(task), force) as draft:
        draft.write_bytes(f'{{"{task}": {{\n{lines}\n}}}}\n'.encode())


def _starts_with(path: Path, text: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(text)) == text.encode()
