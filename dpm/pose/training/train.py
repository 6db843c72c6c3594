"""`dpm.pose.train`: training a pose model from a data set's keypoints."""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG_WITH_COLOUR, Extractor
from dpm.features.learned.networks import NETWORKS
from dpm.io.datasets.dataset import Dataset
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.pose import sides
from dpm.pose.labelled import MIN_POINTS, PoseLabels
from dpm.pose.model import MAX_PARTS, POSE_CELL, PoseModel
from dpm.pose.training import layout
from dpm.pose.training.design import choose_symmetry, part_types, tree_and_scales, with_outline
from dpm.pose.training.held_out import report
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.schedule import Run, run_schedule
from dpm.pose.training.settings import PoseSettings
from dpm.pose.training.views.crops import affordable, load_crops, with_network
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import areas, around
from dpm.structures.skeleton import Skeleton
from dpm.training.budget import maps_budget, pixel_budget, spare_bytes
from dpm.training.checkpoint import Checkpoint, run_identity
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
    rotate: bool | None = None,
    features: str = "hog",
    types: int | None = None,
    views: int | None = None,
    c: float | None = None,
    mirror: bool = True,
    observer_centric: bool = False,
    memory: float = 4.0,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    save: Callable[[PoseModel], object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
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
    rotate : bool, optional
        Whether the objects lie at any angle, as seen from above. By default the labels decide.
    features : {"hog", "mobilenet", "dinov2"}
        The last two add channels from a pretrained network, as for `dpm.train`.
    types : int, optional
        The number of appearances of each part. By default it is 3 to 8, depending on the data,
        or 16 with `rotate`.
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
        The same data and seed give the same model, for any `jobs` or `scheduler`.
    checkpoint : path, optional
        A folder in which the run is saved after each stage. The same call resumes from it.
    save : callable, optional
        It is called with the finished model, before the checkpoint is removed.
    jobs : int, optional
        The number of threads. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then search the images.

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
    settings = PoseSettings(
        rotate, features, types, views, c, mirror, observer_centric, memory, seed
    )
    workers, rng = Workers(jobs, scheduler), np.random.default_rng(seed)
    dataset = as_dataset(dataset, "train", split, keypoints=True)
    label, skeleton = dataset.posed_class(label)
    if (count := len(skeleton.names)) > MAX_PARTS:
        raise DpmError(f"{dataset.path}: a model has at most {MAX_PARTS} keypoints, not {count}")
    if network := NETWORKS.get(features):
        network.check_available()
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = [PoseLabels.of(sample, label, count) for sample in samples]
    images = affordable(images, pixel_budget(memory), rng)
    if observer_centric:
        if not sides.torso(skeleton):
            raise DpmError(f"{dataset.path}: observer-centric labels need named shoulders and hips")
        images = [each.observer_centric(skeleton) for each in images]
    extractor: Extractor = HOG_WITH_COLOUR
    if network:
        _require_objects(dataset, sum(len(each.points) for each in images), count)
        with one_blas_thread():
            extractor, images = with_network(
                network, images, label, maps_budget(memory), seed, workers
            )
    outlined = list(map(with_outline, images)) if count == 1 else images
    points = np.concatenate([each.points for each in outlined])
    _require_objects(dataset, len(points), count)

    edges, cell_sizes = tree_and_scales(points, skeleton)
    ends = np.cumsum([len(each.points) for each in images])
    crops = load_crops(outlined, np.split(cell_sizes, ends[:-1]), workers)
    shapes = np.array([crop.points[0] / POSE_CELL for crop in chain(*crops) if len(crop.points)])
    _require_objects(dataset, len(shapes), count)  # Some images may have been unreadable.
    if never := ", ".join(np.compress(np.isnan(shapes[:, :count, 0]).all(axis=0), skeleton.names)):
        log.warning("%s: the model can only guess what is never labelled: %s", dataset.path, never)

    used = [image.sample for image, own in zip(images, crops, strict=True) if own]
    saved = None
    if checkpoint is not None:
        saved = Checkpoint(Path(checkpoint), run_identity(used, [label], (settings, skeleton)), 0)
    kept = sum(crop.pixels.nbytes for crop in chain(*crops))
    kept += sum(image.maps.nbytes for image in images if image.maps)
    budget = 0.8 * spare_bytes(memory, kept)
    with one_blas_thread():
        symmetry = choose_symmetry(skeleton, shapes, settings)
        tree = layout.lay_out(shapes, edges, count)
        centres = part_types(tree, shapes, symmetry, types, rng)
        views = views or max(min(16 * len(shapes), 1500 * centres.shape[1]), 3000)
        cost = c or _TOTAL_COST / views
        learner = PartLearner(tree, centres, symmetry, extractor, cost, budget)
        size = max(float(np.sqrt(np.nanmedian(areas(around(shapes))))), layout.RADIUS)
        smallest = size * max(float(np.nanquantile(cell_sizes, 0.02)), POSE_CELL / 4)
        drawn = Skeleton(skeleton.names, skeleton.edges or tuple(edges) * (count > 1))
        partners = () if symmetry.partners is None else tuple(symmetry.partners[:count].tolist())
        model = PoseModel(
            label, drawn, learner.parts, size, smallest, observer_centric, partners=partners
        )
        run = Run(model, learner)
        run_schedule(run, images, crops, views, seed, workers, saved)
    record = training_record(dataset, replace(settings, rotate=symmetry.rotate), used)
    report(model := replace(run.model, training=run.model.training | record))
    if save:
        save(model)
    if saved:
        saved.remove()
    return model


def _require_objects(dataset: Dataset, objects: int, keypoints: int) -> None:
    if objects < _LEAST_OBJECTS:
        needed = "two keypoints or more" if keypoints >= MIN_POINTS else "their keypoint"
        raise DpmError(
            f"{dataset.path}: training needs {_LEAST_OBJECTS} usable objects with {needed}, "
            f"and there are {objects}"
        )
