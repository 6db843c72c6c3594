"""Finding models by bundled name, file or folder."""

from collections.abc import Iterable
from importlib import resources
from os import PathLike
from pathlib import Path

from dpm.errors import DpmError
from dpm.model.npz import read_model
from dpm.model.release5 import read_release5
from dpm.model.star import MAX_MODEL_BYTES, Model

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
        sources = _bundled_folder()
    if isinstance(sources, Model | str | PathLike):
        sources = [sources]
    if not (models := tuple(model for source in sources for model in _load(source))):
        raise DpmError("no model was given")
    return models


def _load(source: ModelSource) -> list[Model]:
    if isinstance(source, Model):
        return [source]
    path = Path(source)
    bundled = {file.stem: file for file in _model_files(_bundled_folder())}
    # A folder of photos that is called "car" must not hide the bundled car.
    if isinstance(source, str) and source in bundled and not (path.is_file() or _model_files(path)):
        return [_read(bundled[source])]
    if path.is_dir():
        if not (files := _model_files(path)):
            raise DpmError(f"{path}: the folder holds no model (.npz or .mat)")
        return [_read(file) for file in files]
    if not path.exists():
        raise DpmError(f"{path}: no such model file; the bundled models are: {', '.join(bundled)}")
    return [_read(path)]


def _bundled_folder() -> Path:
    return Path(str(resources.files("dpm_models")))


def _model_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in _SUFFIXES)


def _read(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError(f"it is over {MAX_MODEL_BYTES >> 20} MB")
        return read_release5(path) if path.suffix.lower() == ".mat" else read_model(path)
    except DpmError:
        raise
    except Exception as error:
        # Damage surfaces from SciPy, NumPy and zipfile as errors of a dozen unrelated types.
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise DpmError(f"{path}: not a usable model: {cause}") from error
