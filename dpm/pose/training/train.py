"""`dpm.pose.train`: training a pose model from a data set's keypoints."""

import logging
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG_WITH_COLOUR
from dpm.io.datasets.dataset import Dataset
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.pose import sides
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import MAX_PARTS, POSE_CELL, PoseModel
from dpm.pose.training import layout
from dpm.pose.training.augmentation import Augmentation
from dpm.pose.training.crops import affordable, load_crops
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.schedule import run_schedule
from dpm.pose.training.settings import PoseSettings
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import areas, around
from dpm.structures.skeleton import Skeleton
from dpm.training.budget import pixel_budget, spare_bytes
from dpm.training.images import background_samples
from dpm.training.settings import training_record

_LEAST_OBJECTS = 10
# By default the SVM's C is this divided by the views, so that more views do not overfit more.
_TOTAL_COST = 12.0

log = logging.getLogger("dpm")


@forgiving
def train(
    dataset: DatasetLike,
    label: str | None = None,
    *,
    split: str | None = None,
    backgrounds: str | PathLike[str] | None = None,
    types: int | None = None,
    views: int | None = None,
    c: float | None = None,
    mirror: bool = True,
    observer_centric: bool = False,
    memory: float = 4.0,
    seed: int = 0,
    jobs: int | None = None,
) -> PoseModel:
    """Train a keypoint model for one class.

    Parameters
    ----------
    dataset : Dataset, str or path
        Images with labelled keypoints, on at least ten objects.
    label : str, optional
        The class, in any letter case. It is needed only if several classes have keypoints.
    split : str, optional
        The part of a path's data set to use. By default it is the training split, or every image.
    backgrounds : str or path, optional
        A folder of photos without the object.
    types : int, optional
        The number of appearances of each part. By default it is 3 to 8, depending on the data.
    views : int, optional
        The number of augmented copies of the objects to learn from. The default is 16 per object,
        but at most 1,500 per type, and at least 3,000 in all.
    c : float, optional
        The SVM's cost of an error on one view. The default is 12 / `views`.
    mirror : bool
        Whether the object's mirror image, with left and right swapped, is the object too.
    observer_centric : bool
        Whether to swap left and right on people who face away, which is easier to learn.
    memory : float
        The gigabytes that the run may use.
    seed : int
        The same data and seed give the same model, for any number of `jobs`.
    jobs : int, optional
        The number of threads. By default there is one for each core.

    Returns
    -------
    PoseModel

    Examples
    --------
    Ten pictures of a triangle, each with a `.pts` file of its corners, make a tiny data set.

    >>> import dpm, pathlib
    >>> from PIL import Image, ImageDraw
    >>> for n in range(10):
    ...     corners = [(20, 70), (80, 70), (40 + 2 * n, 20)]
    ...     picture = Image.new("RGB", (100, 90))
    ...     ImageDraw.Draw(picture).polygon(corners, "white")
    ...     picture.save(f"{n}.png")
    ...     rows = "".join(f"{x} {y}\\n" for x, y in corners)
    ...     _ = pathlib.Path(f"{n}.pts").write_text("n_points: 3\\n{\\n" + rows + "}")
    >>> model = dpm.pose.train(".", views=100)
    >>> dpm.pose.PoseDetector(model).detect("0.png").keypoints.shape
    (1, 3, 3)
    """
    settings = PoseSettings(types, views, c, mirror, observer_centric, memory, seed)
    workers, rng = Workers(jobs), np.random.default_rng(seed)
    dataset = as_dataset(dataset, "train", split, keypoints=True)
    label, skeleton = dataset.posed_class(label)
    if not 2 <= (count := len(skeleton.names)) <= MAX_PARTS:
        raise DpmError(f"{dataset.path}: a model needs 2 to {MAX_PARTS} keypoints, not {count}")
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = [PoseLabels.of(sample, label, count) for sample in samples]
    images = affordable(images, pixel_budget(memory), rng)
    if observer_centric:
        if not sides.torso(skeleton):
            raise DpmError(f"{dataset.path}: observer-centric labels need named shoulders and hips")
        images = [
            each._replace(points=sides.observer_centric(each.points, skeleton)) for each in images
        ]
    points = np.concatenate([each.points for each in images])
    _require_objects(dataset, len(points))

    edges = layout.spanning_tree(points / layout.cell_sizes(points)[:, None, None], skeleton.edges)
    cell_sizes = layout.cell_sizes(points, edges)
    ends = np.cumsum([len(each.points) for each in images])
    crops = load_crops(images, np.split(cell_sizes, ends[:-1]), workers)
    shapes = np.array([crop.points[0] / POSE_CELL for crop in chain(*crops) if len(crop.points)])
    _require_objects(dataset, len(shapes))  # Some images may have been unreadable.
    if never := ", ".join(np.compress(np.isnan(shapes[..., 0]).all(axis=0), skeleton.names)):
        log.warning("%s: the model can only guess what is never labelled: %s", dataset.path, never)

    budget = 0.8 * spare_bytes(memory, sum(crop.pixels.nbytes for crop in chain(*crops)))
    partners = _mirror_partners(skeleton, shapes) if mirror else None
    with one_blas_thread():
        tree = layout.lay_out(shapes, edges)
        centres = _part_types(tree, shapes, partners, types, rng)
        views = views or max(min(16 * len(shapes), 1500 * centres.shape[1]), 3000)
        cost = c or _TOTAL_COST / views
        learner = PartLearner(tree, centres, partners, HOG_WITH_COLOUR, cost, budget)
        size = max(float(np.sqrt(np.nanmedian(areas(around(shapes))))), layout.RADIUS)
        smallest = size * max(float(np.nanquantile(cell_sizes, 0.02)), POSE_CELL / 4)
        drawn = Skeleton(skeleton.names, skeleton.edges or tuple(edges))
        model = PoseModel(label, drawn, learner.parts, size, smallest, observer_centric)
        model = run_schedule(model, learner, images, crops, partners, views, workers, rng)
    record = training_record(dataset, settings, [image.sample for image in images])
    return replace(model, training=model.training | record)


def _require_objects(dataset: Dataset, count: int) -> None:
    if count < _LEAST_OBJECTS:
        raise DpmError(
            f"{dataset.path}: training needs {_LEAST_OBJECTS} usable objects with two keypoints "
            f"or more, and there are {count}"
        )


def _mirror_partners(skeleton: Skeleton, shapes: np.ndarray) -> np.ndarray | None:
    """Pair left and right keypoints by their names, or else by the mean shape's symmetry."""
    partners = sides.partners_by_name(skeleton)
    if partners is None:
        partners = sides.partners_by_shape(layout.mean_shape(shapes))
    if partners is None:
        log.info("Neither names nor places pair left and right keypoints, so nothing is mirrored")
    return partners


def _part_types(
    tree: layout.TreeLayout,
    shapes: np.ndarray,
    partners: np.ndarray | None,
    types: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Cluster the limbs of augmented shapes into types, and give their (P, T, 4) centres."""
    augmented = [
        Augmentation.random(partners is not None, rng).of_points(shapes[at % len(shapes)], partners)
        for at in range(3000)
    ]
    limbs = tree.limbs(tree.part_points(np.array(augmented)))
    types = types or layout.type_count(limbs, len(shapes))
    return layout.cluster_types(limbs, types, int(rng.integers(2**31)))
