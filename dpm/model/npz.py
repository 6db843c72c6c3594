"""Our model file: a `.npz` of plain arrays, with a JSON header. See docs/models.md."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.files import replacing
from dpm.model.star import MAX_MODEL_BYTES, Component, Model

FORMAT_VERSION = 1

_SETTINGS = [field.name for field in fields(Model) if field.name != "components"]
_ARRAYS = [field.name for field in fields(Component)]


def write_model(model: Model, path: Path) -> None:
    header = {"format": FORMAT_VERSION, "components": len(model.components)}
    header |= {name: getattr(model, name) for name in _SETTINGS}
    arrays = {
        f"{index}.{name}": getattr(component, name)
        for index, component in enumerate(model.components)
        for name in _ARRAYS
    }
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.array(json.dumps(header).encode()), **arrays)


def read_model(path: Path) -> Model:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 20} MB")
    with np.load(path, allow_pickle=False) as stored:
        header = json.loads(stored["header"].item())
        if header["format"] != FORMAT_VERSION:
            raise DpmError(
                f"{path}: has model format {header['format']!r}, and this dpm reads "
                f"{FORMAT_VERSION}; upgrade dpm"
            )
        components = tuple(
            Component(**{name: stored[f"{index}.{name}"] for name in _ARRAYS})
            for index in range(header["components"])
        )
    settings = {name: header[name] for name in _SETTINGS}
    settings["calibration"] = tuple(settings["calibration"])
    return Model(components=components, **settings)
