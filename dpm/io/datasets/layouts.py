"""Recognising a data set from its path, and loading it."""

import logging
import re
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Findings, Layout, Reader, describe_fault, subfolders
from dpm.io.datasets.dataset import Dataset
from dpm.io.datasets.formats.coco import find_coco
from dpm.io.datasets.formats.imglab import find_imglab
from dpm.io.datasets.formats.lsp import find_lsp
from dpm.io.datasets.formats.pts import find_pts
from dpm.io.datasets.formats.voc import find_voc
from dpm.io.datasets.formats.yolo import find_yolo
from dpm.io.datasets.pairing import pair_with_images

_TRAINVAL, _TRAIN, _VAL, _TEST = "trainval", "train(ing)?", "val(id|idation)?", "test(ing)?"
_MOST_WARNINGS = 3

Purpose = Literal["train", "test"]
DatasetLike = Dataset | str | PathLike[str]


def load_dataset(
    path: str | PathLike[str], split: str | None = None, keypoints: bool = False
) -> Dataset:
    """Read one split, or everything, of a VOC, COCO, YOLO, dlib imglab, LSP or .pts data set.

    A broken annotation file is an error. Lesser faults are logged, and kept in `problems`.
    With `keypoints` the set must have some, and COCO's keypoint files go before its others.
    """
    return _load(Path(path), find_layout(Path(path), keypoints), split, keypoints)


def as_dataset(
    source: DatasetLike, purpose: Purpose, split: str | None = None, keypoints: bool = False
) -> Dataset:
    """A data set as it is given, or the one at a path, read for training or for testing.

    Without `split`, a path gives the usual split for the purpose, if the data set has splits.
    """
    if isinstance(source, Dataset):
        if split not in (None, source.split):
            raise DpmError(
                f"{source.path}: is already loaded, so split={split!r} cannot apply; "
                "give its path, or choose the split in load_dataset"
            )
        return source
    if not isinstance(source, str | PathLike):
        raise DpmError(f"a data set is a path or a dpm.Dataset, not {type(source).__name__}")
    layout = find_layout(path := Path(source), keypoints)
    return _load(path, layout, split or _usual_split(layout.splits, purpose), keypoints)


def _load(path: Path, layout: Layout, split: str | None, keypoints: bool) -> Dataset:
    dataset = read_leniently(path, layout, split)
    if broken := [problem for problem in dataset.problems if problem.broken]:
        more = f" (and {len(broken) - 1} more, which `dpm check` lists)" if broken[1:] else ""
        raise DpmError(broken[0].message + more)
    if not dataset.samples:
        cause = f" ({dataset.problems[0].message})" if dataset.problems else ""
        raise DpmError(f"{path}: no labelled images in {split or 'the data set'}{cause}")
    if keypoints and not dataset.skeletons:
        raise DpmError(
            f"{path}: no keypoints in {split or 'the data set'} ({layout.name}); "
            "they are read from COCO's \"keypoints\", LSP's joints.mat and .pts files"
        )
    log = logging.getLogger("dpm")
    for problem in dataset.problems[:_MOST_WARNINGS]:
        log.warning(problem.message)
    if untold := dataset.problems[_MOST_WARNINGS:]:
        log.warning(f"{path}: {len(untold)} more problems, which `dpm check` lists")
    return dataset


def _usual_split(splits: list[str], purpose: Purpose) -> str | None:
    if purpose == "test":
        return _named(splits, _TEST, _VAL)
    if _named(splits, _TEST):
        return _named(splits, _TRAINVAL, _TRAIN)
    return _named(splits, _TRAIN, _TRAINVAL)  # Evaluation will use val, so spare it.


def read_leniently(path: Path, layout: Layout, split: str | None = None) -> Dataset:
    """Whatever can be read, with the broken files among its `problems`."""
    if split is not None and split not in layout.splits:
        known = f"its splits are: {', '.join(layout.splits)}" if layout.splits else "it has none"
        raise DpmError(f"{path}: no split {split!r}; {known}")
    findings = Findings()
    annotations = []
    with findings.reading(path):
        annotations = list(layout.read(split, findings))
    samples = pair_with_images(annotations, findings)
    problems = tuple(findings.problems)
    return Dataset(path, samples, split, findings.category_ids, problems, findings.skeletons)


def find_layout(path: Path, keypoints: bool = False) -> Layout:
    """Looks at names and at the first bytes of files, so that nothing large is parsed twice."""
    try:
        path.stat()
        layout = _find_here(path, keypoints) or _find_in_split_folders(path, keypoints)
    except OSError as error:
        raise DpmError(describe_fault(error.filename or path, error)) from error
    if layout is None:
        raise DpmError(
            f"{path}: no data set here, in annotations/ or in train/, valid/ and test/; "
            "the known layouts are a folder of VOC XML files (in Annotations/ or beside the "
            "images), COCO JSON, YOLO text with a data.yaml, dlib imglab XML, LSP's joints.mat, "
            "and .pts files beside the images"
        )
    return layout


def _find_here(path: Path, keypoints: bool) -> Layout | None:
    """A folder may hold its labels in several formats. The first that serves the need counts."""
    coco = partial(find_coco, keypoints=keypoints)
    finders: list[Callable[[Path], Layout | None]] = (
        [find_lsp, find_pts, coco, find_yolo, find_imglab, find_voc]
        if keypoints
        else [find_yolo, find_imglab, find_voc, coco, find_lsp, find_pts]
    )
    return next(filter(None, (find(path) for find in finders)), None)


def _find_in_split_folders(path: Path, keypoints: bool) -> Layout | None:
    """As Roboflow exports: a small data set in each of train/, valid/ and test/."""
    layouts = {
        folder.name: layout
        for name, folder in subfolders(path).items()
        if _named([name], _TRAINVAL, _TRAIN, _VAL, _TEST)
        and (layout := _find_here(folder, keypoints))
    }
    readers: dict[str | None, Reader] = {
        split: partial(layout.read, None) for split, layout in layouts.items()
    }
    names = sorted({layout.name for layout in layouts.values()})
    return Layout(" and ".join(names), readers) if layouts else None


def _named(splits: list[str], *words: str) -> str | None:
    """The split with the plainest name that holds the first word found, as val2017 holds val."""
    for word in words:
        pattern = re.compile(rf"(?<![a-z]){word}(set)?(?![a-z])", re.IGNORECASE)
        if found := list(filter(pattern.search, splits)):
            return min(found, key=len)
    return None
