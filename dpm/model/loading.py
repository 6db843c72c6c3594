"""The one loader: it finds models by bundled name, file or folder, and reads every kind."""

from collections.abc import Iterable
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from dpm.errors import DpmError
from dpm.io.files import listing
from dpm.model.archive import Archive, reading_model
from dpm.model.base import BaseModel
from dpm.model.plugins import hook
from dpm.model.release5 import read_release5
from dpm.model.star import Model, read_star_model

ModelSource = Model | str | PathLike[str]
Kind = TypeVar("Kind", bound=BaseModel)

_SUFFIXES = (".npz", ".mat")


def load_model(source: ModelSource) -> Model:
    """Load one model that finds boxes.

    Parameters
    ----------
    source : str, path or Model
        A bundled model's name, a `.npz` file that dpm wrote, or a voc-release5 `.mat` file.

    Returns
    -------
    Model

    Examples
    --------
    >>> import dpm
    >>> dpm.load_model("bicycle")
    <Model 'bicycle', 6 components>
    """
    return load_one(source, Model)


def load_one(source: Any, kind: type[Kind]) -> Kind:
    """Load exactly one model, which must be of this kind."""
    model, *others = load_of_kind(source, kind)
    if others:
        raise DpmError(f"{source}: holds {len(others) + 1} models; name one of its files")
    return model


def load_models(sources: ModelSource | Iterable[ModelSource] | None) -> tuple[Model, ...]:
    """Load the box models of several sources, or of folders. None means all bundled models."""
    if sources is None:
        sources = bundled_folder()
    if isinstance(sources, BaseModel | str | PathLike):
        sources = [sources]
    if not (models := tuple(model for source in sources for model in load_of_kind(source, Model))):
        raise DpmError("no model was given")
    return models


def load_of_kind(source: Any, kind: type[Kind]) -> list[Kind]:
    """Load the models that one source stands for. `BaseModel` admits every kind."""
    models: list[Any] = [source] if isinstance(source, BaseModel) else _load(source, kind)
    for model in models:
        if not isinstance(model, kind):
            use = "boxes only; use it without `pose`"
            if not isinstance(model, Model):
                use = "keypoints; use it with `dpm pose` or dpm.pose"
            raise DpmError(f"{source}: this model finds {use}")
    return models


def _load(source: str | PathLike[str], kind: type) -> list[BaseModel]:
    path, home = Path(source), bundled_folder()
    bundled = {file.stem: file for at in (home, home / "pose") for file in listing(at, _SUFFIXES)}
    try:
        files = listing(path, _SUFFIXES)
    except OSError as error:
        raise DpmError(f"{path}: cannot read: {error.strerror}") from error
    # A folder of photos that is called "car" must not hide the bundled car.
    if isinstance(source, str) and source.lower() in bundled and not (path.is_file() or files):
        return [_read(bundled[source.lower()])]
    if path.is_dir() and not files:
        raise DpmError(f"{path}: the folder holds no model (.npz or .mat)")
    if not path.exists():
        suitable = [
            name
            for name, file in bundled.items()
            if kind is BaseModel or (kind is Model) == (file.parent == home)
        ]
        which = "models" if kind in (BaseModel, Model) else "pose models"
        names = ", ".join(suitable)
        raise DpmError(f"{path}: no such model file; the bundled {which} are: {names}")
    return [_read(file) for file in files or [path]]


def _read(path: Path) -> BaseModel:
    with reading_model(path):
        if path.suffix.lower() == ".mat":
            return read_release5(path)
        archive = Archive(path)
        read = hook("read pose model") if "keypoints" in archive.header else read_star_model
        return read(archive)


def bundled_folder() -> Path:
    return Path(str(resources.files("dpm_models")))
