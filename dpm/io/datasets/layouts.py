"""Loading a data set, or the split of it that suits training or evaluation."""

import logging
from collections import defaultdict
from dataclasses import replace
from os import PathLike
from pathlib import Path

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Findings, order_named_points
from dpm.io.datasets.dataset import Dataset, Problem, caseless
from dpm.io.datasets.formats.recognition import find_layout
from dpm.io.datasets.pairing import pair_with_images
from dpm.io.datasets.splits import Purpose, role_of
from dpm.io.datasets.tree import Tree
from dpm.runtime.keywords import forgiving

DatasetLike = Dataset | str | PathLike[str]

_MOST_WARNINGS = 3

log = logging.getLogger("dpm")


@forgiving
def load_dataset(
    path: str | PathLike[str], split: str | None = None, keypoints: bool = False
) -> Dataset:
    """Read a labelled data set, whose format is recognised from its files.

    The formats are VOC, COCO, YOLO, Darknet, CVAT, Datumaro, Label Studio, CreateML, CSV, DOTA,
    KITTI, dlib's imglab, Leeds Sports Pose and .pts. Only the headers of the images are read.

    Parameters
    ----------
    path : str or path
        The data set's folder, or its JSON, XML, YAML or CSV file.
    split : str, optional
        The split to read, such as "train" or "test". The default is the whole data set.
    keypoints : bool, optional
        If true, the data set must have keypoints, and the files that hold them are preferred.

    Returns
    -------
    Dataset
        Lesser faults are logged as warnings, and kept in its `problems`.

    Raises
    ------
    DpmError
        If there is no data set or no such split, or if a label file is broken.

    Examples
    --------
    >>> import dpm, pathlib, PIL.Image
    >>> (folder := pathlib.Path("coins")).mkdir(exist_ok=True)
    >>> PIL.Image.new("RGB", (200, 100)).save(folder / "a.jpg")
    >>> _ = (folder / "a.txt").write_text("0 0.5 0.5 0.2 0.4")
    >>> _ = (folder / "classes.txt").write_text("coin")
    >>> [sample] = dpm.load_dataset(folder)
    >>> sample.labels.tolist(), sample.boxes.tolist()
    (['coin'], [[80.0, 30.0, 120.0, 70.0]])
    """
    return _accepted(LabelledFolder(Path(path), keypoints).read(split), keypoints)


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
    found = LabelledFolder(Path(source), keypoints)
    return _accepted(found.read(split) if split else found.read_for(purpose), keypoints)


class LabelledFolder:
    """A data set on disk. Reading it goes on past broken files, and lists them as problems."""

    def __init__(self, path: Path, keypoints: bool = False) -> None:
        self.path = path
        self.tree = Tree(path)
        self.layout = find_layout(self.tree, path, keypoints)

    def read(self, split: str | None, without: str | None = None) -> Dataset:
        """Read one split or everything, leaving out the images of the split `without`."""
        layout, findings = self.layout, Findings()
        split = self._known(split)
        annotations = []
        with findings.reading(self.path):
            annotations = list(layout.read(split, findings))
            if without:
                taken = {each.image for each in layout.read(without, Findings())}
                annotations = [each for each in annotations if each.image not in taken]
            order_named_points(annotations, findings)
        samples = pair_with_images(annotations, findings)
        unlabelled = self.tree.unlabelled([each.image for each in samples] if split else None)
        findings.tally("images with no annotation file are left out", *unlabelled)
        absent = [*layout.missing.values(), *map(str, self.tree.unreadable)]
        problems = (*map(Problem, absent), *findings.all_problems())
        if without:
            split = f"{split or 'all'} without {without}"
        ids, skeletons = findings.category_ids, findings.skeletons
        dataset = Dataset(self.path, samples, split, ids, problems, skeletons)
        return replace(dataset, problems=(*_case_clashes(dataset), *problems))

    def _known(self, split: str | None) -> str | None:
        """The data set's own name for a split, so that "val" finds "Validation"."""
        splits, missing = self.layout.splits, self.layout.missing
        if split is None or split in splits:
            return split
        if split in missing:
            raise DpmError(missing[split])
        alike = [each for each in splits if caseless(each) == caseless(split)]
        if caseless(split) in ("train", "val", "valid", "validation", "test"):
            alike = alike or [each for each in splits if role_of(each) == role_of(split)]
        if len(alike) != 1:
            known = f"its splits are: {', '.join(splits)}" if splits else "it has none"
            raise DpmError(f"{self.path}: no split {split!r}; {known}")
        return alike[0]

    def read_for(self, purpose: Purpose) -> Dataset:
        """Read the images for one purpose, which are kept apart from those for the other."""
        layout = self.layout
        split = layout.usual_split(purpose)
        other = layout.usual_split("test" if purpose == "train" else "train")
        if split is None:
            return self._read_rest(purpose, other)
        if purpose == "train":
            includes_other = role_of(split) == "trainval" and role_of(other or "") == "val"
            return self.read(split, without=other if includes_other else None)
        dataset, val = self.read(split), layout.split_with_role("val")
        if role_of(split) == "val" and "test" in map(role_of, layout.missing):
            log.warning(f"{self.path}: evaluation uses {split}, since the test split is missing")
        elif val not in (None, split) and not dataset.classes and not _errors(dataset):
            spare = self.read(val, without=other if role_of(other or "") == "trainval" else None)
            if spare.classes:
                log.warning(f"{self.path}: evaluation uses {val}, since {split} has no labels")
                return spare
        return dataset

    def _read_rest(self, purpose: Purpose, other: str | None) -> Dataset:
        """With no split of its own, a purpose gets the images that the other does not use."""
        if other is None:
            return self.read(None)
        if (rest := self.read(None, without=other)).classes or _errors(rest):
            return rest
        work = "training" if purpose == "train" else "evaluation"
        for split, cause in self.layout.missing.items():
            if (role_of(split) in ("train", "trainval")) == (purpose == "train"):
                raise DpmError(f"{cause}; for {work} on {other}, ask for that split")
        log.warning(f"{self.path}: all its labelled images are in {other}, so {work} uses those")
        return self.read(other)


def _errors(dataset: Dataset) -> list[Problem]:
    return [problem for problem in dataset.problems if problem.broken]


def _case_clashes(dataset: Dataset) -> list[Problem]:
    spellings = defaultdict(list)
    for label, count in dataset.classes.items():
        spellings[caseless(label)].append(f"{label!r} ({count})")
    return [
        Problem(
            f"{dataset.path}: the classes {' and '.join(names)} differ only in letter case, "
            "and are kept apart; if they are one class, spell it one way"
        )
        for names in spellings.values()
        if len(names) > 1
    ]


def _accepted(dataset: Dataset, keypoints: bool) -> Dataset:
    """Raise the data set's first error, or log its first warnings and return it."""
    path, part = dataset.path, dataset.split or "the data set"
    if errors := _errors(dataset):
        more = f" (and {len(errors) - 1} more, which `dpm check` lists)" if errors[1:] else ""
        raise DpmError(errors[0].message + more)
    if not dataset.samples:
        cause = f" ({dataset.problems[0].message})" if dataset.problems else ""
        raise DpmError(f"{path}: no labelled images in {part}{cause}")
    if keypoints and not dataset.skeletons:
        raise DpmError(
            f"{path}: no keypoints in {part}; they are read from COCO, YOLO, CVAT, Datumaro, "
            "Label Studio and imglab files, LSP's joints.mat and .pts files"
        )
    for problem in dataset.problems[:_MOST_WARNINGS]:
        log.warning(problem.message)
    if untold := dataset.problems[_MOST_WARNINGS:]:
        log.warning(f"{path}: {len(untold)} more problems, which `dpm check` lists")
    return dataset
