"""A pose model, to and from our model file."""

from os import PathLike
from pathlib import Path
from typing import Any

from dpm.errors import DpmError
from dpm.io.files import listing
from dpm.model.archive import Archive, bundled_folder, reading_model, write_archive
from dpm.pose.model import Parts, PoseModel, Refiner
from dpm.structures.skeleton import Skeleton

PoseSource = PoseModel | str | PathLike[str]

_SETTINGS = ("label", "size", "smallest", "threshold", "overlap", "observer_centric", "training")


def write_pose_model(model: PoseModel, path: Path) -> None:
    header = {name: getattr(model, name) for name in (*_SETTINGS, "calibration")}
    header |= {"keypoints": model.skeleton.names, "edges": model.skeleton.edges}
    groups: dict[str, Any] = {"parts": model.parts}
    if model.refiner:
        header["refiner"], groups["refiner"] = True, model.refiner
    write_archive(path, header, groups)


def load_model(source: PoseSource) -> PoseModel:
    """Load a bundled pose model by name, or a file that `dpm pose train` wrote."""
    if isinstance(source, PoseModel):
        return source
    path = _file(source)
    if not path.exists():
        names = ", ".join(_bundled())
        raise DpmError(f"{path}: no such model file; the bundled pose models are: {names}")
    with reading_model(path):
        archive = Archive(path)
        if not archive.is_pose:
            raise DpmError(f"{path}: this model finds boxes only; use it without `pose`")
        header = archive.header
        edges = tuple((int(a), int(b)) for a, b in header["edges"])
        return PoseModel(
            skeleton=Skeleton(tuple(map(str, header["keypoints"])), edges),
            parts=archive.build(Parts, "parts"),
            refiner=archive.build(Refiner, "refiner") if header.get("refiner") else None,
            calibration=tuple(header["calibration"]),
            **{name: header[name] for name in _SETTINGS},
        )


def is_pose_model(source: str) -> bool:
    path = _file(source)
    if path.suffix.lower() != ".npz" or not path.is_file():
        return False
    with reading_model(path):
        return Archive(path).is_pose


def _file(source: str | PathLike[str]) -> Path:
    path = Path(source)
    return _bundled().get(source, path) if isinstance(source, str) and not path.is_file() else path


def _bundled() -> dict[str, Path]:
    return {file.stem: file for file in listing(bundled_folder() / "pose", [".npz"])}
