"""A mixture of star models, to and from our model file."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from dpm.context.model import Codebook, Context
from dpm.errors import DpmError
from dpm.model.archive import Archive, write_archive
from dpm.model.star import Component, Model
from dpm.segmentation.model import Masks

_SETTINGS = [f.name for f in fields(Model) if f.name not in ("components", "context", "masks")]


def write_model(model: Model, path: Path) -> None:
    header: dict[str, Any] = {name: getattr(model, name) for name in _SETTINGS}
    header["components"] = len(model.components)
    groups: dict[object, Any] = dict(enumerate(model.components))
    if model.context:
        header["context"] = model.context.labels
        groups |= {"context": model.context, "codebook": model.context.codebook}
    if model.masks:
        header["masks"], groups["masks"] = True, model.masks
    write_archive(path, header, groups)


def read_model(path: Path) -> Model:
    archive = Archive(path)
    if archive.is_pose:
        raise DpmError(f"{path}: this model finds keypoints; use it with `dpm pose` or dpm.pose")
    header, build = archive.header, archive.build
    settings = {name: header[name] for name in _SETTINGS}
    settings["calibration"] = tuple(settings["calibration"])
    settings["components"] = tuple(build(Component, i) for i in range(header["components"]))
    if labels := tuple(header.get("context", ())):
        settings["context"] = build(Context, "context", labels, build(Codebook, "codebook"))
    if header.get("masks"):
        settings["masks"] = build(Masks, "masks")
    return Model(**settings)
