"""The outputs of `dpm stereo` and `dpm flow`, whose format follows from their extension."""

import logging
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dpm.drawing.fields import disparity_colours, flow_colours
from dpm.errors import DpmError
from dpm.io import outputs

_MIDDLEBURY = {"disparity map": ".pfm", "flow field": ".flo"}
# A few stray pixels must not take up the range of colours.
_STRAY = 0.001

log = logging.getLogger("dpm")


def claim_field(path: Path, name: str, force: bool, inputs: Sequence[Path | None]) -> outputs.Kind:
    """Raise unless a disparity map or a flow field, as `name` says, may be written here."""
    suffix, standard = path.suffix.lower(), _MIDDLEBURY[name]
    if suffix not in (standard, ".npy", ".png"):
        raise DpmError(f"{path}: the name of a {name} must end in {standard}, .npy or .png")
    # Middlebury's formats have no room for a mark, so dpm's files look just like ground truth.
    kind = outputs.Kind(name, (lambda _: False) if suffix == standard else None)
    outputs.claim([path], kind, force or suffix == standard, filter(None, inputs))
    if suffix == standard and not (force or kind.may_replace(path)):
        raise DpmError(f"{path}: the file exists; write somewhere else, or replace it with --force")
    return kind


def save_field(field: np.ndarray, path: Path, kind: outputs.Kind, force: bool) -> None:
    with outputs.writing(path, kind, force) as draft, draft.open("wb") as file:
        match path.suffix.lower():
            case ".npy":
                np.save(file, field)
            case ".pfm":
                Image.fromarray(field).save(file, "PPM")
            case ".flo":
                file.write(struct.pack("<4sii", b"PIEH", field.shape[1], field.shape[0]))
                file.write(field.astype("<f4").data)
            case _:
                Image.fromarray(_coloured(field, path)).save(file, "PNG", compress_level=3)


def _coloured(field: np.ndarray, path: Path) -> np.ndarray:
    if field.ndim == 2:
        low, high = np.quantile(field, [_STRAY, 1 - _STRAY]).tolist()
        high = max(high, low + 1)
        log.info("%s: blue is a disparity of %.1f pixels, and red is %.1f", path, low, high)
        return disparity_colours(field, low, high)
    fastest = max(float(np.quantile(np.linalg.norm(field, axis=2), 1 - _STRAY)), 1)
    log.info("%s: a full colour is a motion of %.1f pixels", path, fastest)
    return flow_colours(field, fastest)
