"""Our model file: a `.npz` of plain arrays, with a JSON header. See docs/models.md."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.files import replacing
from dpm.model.context import Codebook, Context
from dpm.model.star import MAX_MODEL_BYTES, Component, Model

FORMAT_VERSION = 1

_SETTINGS = [field.name for field in fields(Model) if field.name not in ("components", "context")]


def write_model(model: Model, path: Path) -> None:
    header: dict[str, Any] = {"format": FORMAT_VERSION, "components": len(model.components)}
    header |= {name: getattr(model, name) for name in _SETTINGS}
    groups: dict[object, Any] = dict(enumerate(model.components))
    if model.context:
        header["context"] = model.context.labels
        groups |= {"context": model.context, "codebook": model.context.codebook}
    arrays = {
        f"{group}.{name}": getattr(owner, name)
        for group, owner in groups.items()
        for name in _array_names(type(owner))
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

        def build(kind: type, group: object, *first: Any) -> Any:
            return kind(*first, *(stored[f"{group}.{name}"] for name in _array_names(kind)))

        settings = {name: header[name] for name in _SETTINGS}
        settings["calibration"] = tuple(settings["calibration"])
        settings["components"] = tuple(build(Component, i) for i in range(header["components"]))
        if labels := tuple(header.get("context", ())):
            settings["context"] = build(Context, "context", labels, build(Codebook, "codebook"))
    return Model(**settings)


def _array_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.type is np.ndarray]
