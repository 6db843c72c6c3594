"""Recognising a data set's format from the names and the first bytes of its files."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from dpm.errors import DpmError
from dpm.io.datasets.formats.coco.instances import find_coco
from dpm.io.datasets.formats.create_ml import find_create_ml
from dpm.io.datasets.formats.cvat.datumaro import find_datumaro
from dpm.io.datasets.formats.cvat.xml_file import find_cvat
from dpm.io.datasets.formats.deeplabcut import find_deeplabcut
from dpm.io.datasets.formats.imglab import find_imglab
from dpm.io.datasets.formats.label_studio import find_label_studio
from dpm.io.datasets.formats.lsp import find_lsp
from dpm.io.datasets.formats.pts import find_pts
from dpm.io.datasets.formats.tables import find_tables
from dpm.io.datasets.formats.text.label_files import find_label_files
from dpm.io.datasets.formats.text.yolo_settings import find_data_yaml, find_other_settings
from dpm.io.datasets.formats.voc import find_voc
from dpm.io.datasets.parsing import describe_fault
from dpm.io.datasets.splits import Layout, Reader, read_all, role_of, split_in
from dpm.io.datasets.tree import Tree

Finder = Callable[[Tree, Path], Layout | None]
"""Recognises one format in a file, or at the top of a folder."""

# A folder may hold its labels in several formats, and the first that is found is read.
_FOR_BOXES: list[Finder] = [
    *(find_data_yaml, find_imglab, find_voc, find_coco),
    *(find_lsp, find_pts, find_deeplabcut),
]
_FOR_KEYPOINTS: list[Finder] = [
    *(find_lsp, find_pts, find_deeplabcut, partial(find_coco, keypoints=True)),
    *(find_data_yaml, partial(find_imglab, keypoints=True), find_voc),
]
# These give way to the formats above, also when those are in the folders of the splits.
_OTHERS: list[Finder] = [
    *(find_cvat, find_datumaro, find_label_studio, find_other_settings),
    *(find_create_ml, find_label_files, find_tables),
]


def find_layout(tree: Tree, path: Path, keypoints: bool = False) -> Layout:
    """The data set at a path, or those in the folders below it, joined into one."""
    finders = _FOR_KEYPOINTS if keypoints else _FOR_BOXES
    try:
        path.stat()
        layout = _find_here(tree, path, finders) or _find_below(tree, path, finders)
    except OSError as error:
        raise DpmError(describe_fault(error.filename or path, error)) from error
    if layout:
        return layout
    if path.suffix.lower() == ".zip":
        raise DpmError(f"{path}: unpack the archive, and give its folder")
    raise DpmError(
        f"{path}: no data set here, in annotations/, labels/, train/ or any other folder below; "
        "the known formats are VOC XML, COCO JSON, YOLO and Darknet text, CVAT XML, Datumaro, "
        "Label Studio and CreateML JSON, CSV, DOTA and KITTI text, dlib imglab XML, "
        "DeepLabCut's CSV, LSP's joints.mat and .pts files, each with its images"
    )


def _first(finders: Iterable[Finder], tree: Tree, path: Path) -> Layout | None:
    return next(filter(None, (find(tree, path) for find in finders)), None)


def _find_here(tree: Tree, path: Path, finders: list[Finder]) -> Layout | None:
    if layout := _first(finders, tree, path):
        return layout
    children = tree.children(path) if path.is_dir() else []
    if any(_first(finders, tree, child) for child in children if role_of(child.name)):
        return None
    return _first(_OTHERS, tree, path)


def _find_below(tree: Tree, path: Path, finders: list[Finder]) -> Layout | None:
    """Exports have a small data set for each split, and people keep one for each batch."""
    layouts = {}
    waiting = tree.children(path)[::-1] if path.is_dir() else []
    while waiting:
        if layout := _find_here(tree, folder := waiting.pop(), finders):
            layouts[folder] = layout
        else:
            waiting += reversed(tree.children(folder))
    if not layouts:
        return None
    splits = {folder: split_in(folder.relative_to(path).parts) for folder in layouts}
    in_splits = {layouts[folder].name for folder, split in splits.items() if split}
    names = in_splits or {layout.name for layout in layouts.values()}
    if len(names) > 1 and not in_splits:
        examples = {layout.name: folder.relative_to(path) for folder, layout in layouts.items()}
        listed = ", ".join(f"{folder} ({name})" for name, folder in examples.items())
        raise DpmError(f"{path}: holds data sets in several formats; give one of them: {listed}")

    layouts = {folder: layout for folder, layout in layouts.items() if layout.name in names}
    parts: list[tuple[str | None, Reader]] = []
    missing: dict[str, str] = {}
    # A folder that merely happens to be called "test" does not hide the splits inside it.
    by_folder = len(set(splits.values()) - {None}) > 1
    for folder, layout in layouts.items():
        if layout.splits and not (by_folder and splits[folder]):
            parts += [(split, layout.readers[split]) for split in layout.splits]
            missing |= layout.missing
        else:
            parts.append((splits[folder], partial(layout.read, None)))
    everything = partial(read_all, [partial(layout.read, None) for layout in layouts.values()])
    joined = Layout.of_parts(" and ".join(sorted(names)), parts)
    return Layout(joined.name, joined.readers | {None: everything}, missing)
