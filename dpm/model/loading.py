"""Finding models by bundled name, file or folder."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from dpm.errors import DpmError
from dpm.io.files import listing
from dpm.model.archive import bundled_folder, reading_model
from dpm.model.npz import read_model
from dpm.model.release5 import read_release5
from dpm.model.star import Model

ModelSource = Model | str | PathLike[str]

_SUFFIXES = (".npz", ".mat")


def load_model(source: ModelSource) -> Model:
    """Load a bundled model by name, one of our `.npz` files or a voc-release5 `.mat` file."""
    model, *others = load_models(source)
    if others:
        raise DpmError(f"{source}: holds {len(others) + 1} models; name one of its files")
    return model


def load_models(sources: ModelSource | Iterable[ModelSource] | None) -> tuple[Model, ...]:
    """Like `load_model`, for several sources, and for folders. None means all bundled models."""
    if sources is None:
        sources = bundled_folder()
    if isinstance(sources, Model | str | PathLike):
        sources = [sources]
    if not (models := tuple(model for source in sources for model in _load(source))):
        raise DpmError("no model was given")
    return models


def _load(source: ModelSource) -> list[Model]:
    if isinstance(source, Model):
        return [source]
    path = Path(source)
    bundled = {file.stem: file for file in listing(bundled_folder(), _SUFFIXES)}
    try:
        files = listing(path, _SUFFIXES)
    except OSError as error:
        raise DpmError(f"{path}: cannot read: {error.strerror}") from error
    # A folder of photos that is called "car" must not hide the bundled car.
    if isinstance(source, str) and source in bundled and not (path.is_file() or files):
        return [_read(bundled[source])]
    if path.is_dir():
        if not files:
            raise DpmError(f"{path}: the folder holds no model (.npz or .mat)")
        return [_read(file) for file in files]
    if not path.exists():
        raise DpmError(f"{path}: no such model file; the bundled models are: {', '.join(bundled)}")
    return [_read(path)]


def _read(path: Path) -> Model:
    with reading_model(path):
        return read_release5(path) if path.suffix.lower() == ".mat" else read_model(path)
