"""Leeds Sports Pose and its extended set: one person in each image, all in one joints.mat."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Annotation, Findings, annotations_of_points
from dpm.io.datasets.parsing import MEGABYTE, describe_fault, read_bytes
from dpm.io.datasets.splits import Layout, Reader
from dpm.io.datasets.tree import Tree, subfolders
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES
from dpm.structures.skeleton import LSP

_SIZE_LIMIT = 64 * MEGABYTE
_MOST_PEOPLE = 100_000
_LABEL = "person"
# The first two axes of `joints`. The last runs over the images.
_ORIGINAL, _EXTENDED = (3, len(LSP.names)), (len(LSP.names), 3)
_ORIGINAL_COUNT, _TRAINING_COUNT = 2000, 1000


def find_lsp(tree: Tree, path: Path) -> Layout | None:
    if path.is_dir():
        files = [file for file in listing(path, {".mat"}) if file.stem.lower() == "joints"]
    else:
        files = [path] if path.suffix.lower() == ".mat" else []
    if not files:
        return None
    try:
        joints = _parse(files[0])
    except (OSError, ValueError) as error:
        raise DpmError(describe_fault(files[0], error)) from error
    splits: dict[str | None, range] = {None: range(joints.shape[2])}
    if joints.shape == (*_ORIGINAL, _ORIGINAL_COUNT):
        splits["train"] = range(_TRAINING_COUNT)
        splits["test"] = range(_TRAINING_COUNT, _ORIGINAL_COUNT)
    read = partial(_read, files[0], _points(joints))
    readers: dict[str | None, Reader] = {name: partial(read, rows) for name, rows in splits.items()}
    return Layout("LSP joints.mat", readers)


def _parse(path: Path) -> np.ndarray:
    from scipy.io import loadmat, whosmat  # It is slow to import, so only this format does.

    file = io.BytesIO(read_bytes(path, _SIZE_LIMIT))
    try:
        shape = next((shape for name, shape, _ in whosmat(file) if name == "joints"), ())
        # MATLAB drops a last axis of length 1.
        if shape[:2] in (_ORIGINAL, _EXTENDED) and not shape[3:] and max(shape) <= _MOST_PEOPLE:
            return np.atleast_3d(loadmat(file, variable_names=["joints"])["joints"].astype(float))
    except NotImplementedError as error:
        raise ValueError("MATLAB's format 7.3 is not read; save it with -v7") from error
    except Exception as error:  # On damaged files, SciPy raises errors of every kind.
        raise ValueError(f"not a MATLAB file of numbers, or a damaged one: {error}") from error
    raise ValueError(
        f"`joints` is {' × '.join(map(str, shape)) or 'missing'}; "
        f"it must be 3 × 14 × n or 14 × 3 × n, for at most {_MOST_PEOPLE:,} images"
    )


def _points(joints: np.ndarray) -> np.ndarray:
    """The (n, 14, 3) joints. Their flag means "hidden", but "labelled" in the extended set."""
    is_extended = joints.shape[:2] == _EXTENDED
    triples = joints.transpose((2, 0, 1) if is_extended else (2, 1, 0))
    labelled = np.isfinite(triples[..., :2]).all(axis=2)
    if is_extended:
        labelled &= triples[..., 2] != 0
    hidden = (triples[..., 2] == 1) & (not is_extended)
    return np.where(labelled[..., None], np.dstack([triples[..., :2] - 0.5, hidden]), np.nan)


def _read(path: Path, points: np.ndarray, rows: range, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path):
        images = _images_by_row(path, len(points), findings)
        findings.add_skeleton(_LABEL, LSP)
        for row in filter(images.__contains__, rows):
            yield from annotations_of_points(path, images[row], _LABEL, points[row], findings)


def _images_by_row(path: Path, count: int, findings: Findings) -> dict[int, Path]:
    """Match images to poses in order of name, or by the numbers in the names if some are absent."""
    folder = subfolders(path.parent).get("images", path.parent)
    images = sorted(listing(folder, IMAGE_SUFFIXES), key=_name_and_number)
    if len(images) == count:
        return dict(enumerate(images))
    by_row = {_name_and_number(image)[1] - 1: image for image in images}
    if not images or len(by_row) < len(images) or not by_row.keys() <= set(range(count)):
        raise ValueError(f"it describes {count} images, but {folder} holds {len(images)}")
    findings.note(
        path,
        f"only {len(images)} of its {count} images are there; "
        "they are matched to the joints by the numbers in their names",
    )
    return by_row


def _name_and_number(image: Path) -> tuple[str, int]:
    found = re.search(r"(\d+)\D*$", image.stem)
    return (image.stem[: found.start()], int(found[1])) if found else (image.stem, 0)
