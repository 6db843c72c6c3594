"""DeepLabCut's CollectedData CSV: a row for each image, and columns x and y for each body part."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from dpm.io.datasets.annotations import Annotation, Findings, from_named_points
from dpm.io.datasets.parsing import MEGABYTE, expecting, number, read_bytes, read_table, start_of
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, label_files, subfolders
from dpm.structures.skeleton import Skeleton

_LABEL = "animal"
_FIRST_ROW = re.compile(r'^"?\s*scorer\s*"?([,;\t])', re.IGNORECASE | re.MULTILINE)
# In a project with several animals, this individual owns the points that belong to none.
_NO_ANIMAL = "single"

Columns = dict[str, dict[str, dict[str, int]]]
"""The index of each column, by its individual, its body part, and "x" or "y"."""


def find_deeplabcut(tree: Tree, path: Path) -> Layout | None:
    """`path` is a project, its labeled-data, the folder of one video's frames, or their file."""
    top = subfolders(path).get("labeled-data", path)
    folders = subfolders(top).values() if top.name.lower() == "labeled-data" else [top]
    files = [file for folder in folders for file in label_files(folder, ".csv", _holds_labels)]
    parts = [(None, partial(_read, file)) for file in files]
    return Layout.of_parts("DeepLabCut CSV", parts) if files else None


def _holds_labels(file: Path) -> bool:
    """A file with likelihoods holds a model's results."""
    return bool(_FIRST_ROW.search(start := start_of(file))) and "likelihood" not in start


def _read(path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path), expecting("DeepLabCut's CSV"):
        delimiter = _FIRST_ROW.findall(start_of(path))[0]
        rows = read_table(path, delimiter)
        titles = {row[0].lower(): at for at, row in reversed(rows.items())}
        columns = _columns({title: rows[at] for title, at in titles.items()})
        first = min(
            at for parts in columns.values() for axes in parts.values() for at in axes.values()
        )
        if columns.pop(_NO_ANIMAL, None):
            findings.note(path, "the points that belong to no animal are left out")
        names = tuple(dict.fromkeys(name for parts in columns.values() for name in parts))
        findings.declared_skeletons.setdefault(_LABEL, Skeleton(names, _edges(path, names)))
        for at, row in rows.items():
            if at <= titles["coords"]:
                continue
            try:
                animals = [_points(row, parts, delimiter) for parts in columns.values()]
            except ValueError as error:
                raise ValueError(f"line {at}: {error}") from error
            # The image's path fills one column or three, and the image lies beside this file.
            image = path.parent / PureWindowsPath(*row[:first]).name
            if objects := [from_named_points(_LABEL, points) for points in animals if points]:
                yield Annotation(path, image.stem, image, objects)
            else:  # Such a frame was skipped, and may well show an animal.
                findings.tally("frames without any point are left out", image)


def _columns(header: dict[str, list[str]]) -> Columns:
    columns: Columns = defaultdict(lambda: defaultdict(dict))
    for at, axis in enumerate(map(str.lower, header["coords"])):
        if axis in ("x", "y"):
            individual = header["individuals"][at] if "individuals" in header else ""
            if at != columns[individual][header["bodyparts"][at]].setdefault(axis, at):
                raise ValueError(f"{header['bodyparts'][at]!r} has two columns for {axis}")
    if not columns:
        raise ValueError("the row `coords` has no x and y")
    return columns


def _points(row: list[str], parts: dict[str, dict[str, int]], delimiter: str) -> dict[str, tuple]:
    """An animal's labelled points. DeepLabCut has a pixel's centre at a whole number."""
    points = {}
    for name, axes in parts.items():
        cells = ["".join(row[axes[axis] : axes[axis] + 1]) for axis in "xy"]
        if not all(cell.lower() in ("", "nan", "na") for cell in cells):
            # Spreadsheets separate with semicolons where the comma is the decimal mark.
            cells = [cell.replace(",", ".") if delimiter == ";" else cell for cell in cells]
            points[name] = tuple(number(cell, f"a coordinate of {name!r}") + 0.5 for cell in cells)
    return points


def _edges(path: Path, names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    """The skeleton in the project's config.yaml, if the file lies in a project."""
    import yaml

    if not (settings := path.absolute().parent.parent.parent / "config.yaml").is_file():
        return ()
    try:
        pairs = yaml.safe_load(read_bytes(settings, MEGABYTE)).get("skeleton") or []
        known = [(str(a), str(b)) for a, b in pairs if a != b and {str(a), str(b)} <= set(names)]
    except (yaml.YAMLError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{settings} has no readable skeleton: {error}") from error
    return tuple((names.index(a), names.index(b)) for a, b in known)
