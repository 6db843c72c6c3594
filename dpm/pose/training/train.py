"""`dpm.pose.train`: from a data set's keypoints to a finished model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG_WITH_COLOUR
from dpm.io.datasets.dataset import Dataset
from dpm.pose import sides
from dpm.pose.labelled import Labelled
from dpm.pose.model import MAX_PARTS, POSE_CELL, PoseModel
from dpm.pose.training import design
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.pictures import affordable, load_pictures
from dpm.pose.training.run import run_schedule
from dpm.pose.training.settings import PoseSettings
from dpm.pose.training.views import View
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import areas, around
from dpm.structures.skeleton import Skeleton
from dpm.training.budget import pixel_budget, spare_bytes
from dpm.training.images import background_samples
from dpm.training.settings import training_record

_LEAST_OBJECTS = 10
# Shared among the views, so that more of them fit no more closely.
_TOTAL_COST = 12.0

log = logging.getLogger("dpm")


def train(
    dataset: Dataset,
    label: str | None = None,
    *,
    backgrounds: str | PathLike[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> PoseModel:
    """Train a keypoint detector for one class: by default, the only one that has keypoints.

    The same data and `seed` give the same model, for any number of `threads`. `backgrounds` is a
    folder of photos without the object. The other options are the fields of
    `dpm.pose.training.settings.PoseSettings`.
    """
    settings, workers = PoseSettings(**options), Workers(threads)
    rng = np.random.default_rng(settings.seed)
    label, skeleton = dataset.posed_class(label)
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = [Labelled.of(sample, label, len(skeleton.names)) for sample in samples]
    images = affordable(images, pixel_budget(settings.memory), rng)
    if settings.observer_centric:
        if not sides.torso(skeleton):
            raise DpmError(f"{dataset.path}: observer-centric labels need named shoulders and hips")
        images = [
            each._replace(points=sides.observer_centric(each.points, skeleton)) for each in images
        ]
    points = np.concatenate([each.points for each in images])
    _check(dataset, skeleton, points)

    edges = design.spanning_tree(points / design.cell_sizes(points)[:, None, None], skeleton.edges)
    cell_sizes = design.cell_sizes(points, edges)
    ends = np.cumsum([len(each.points) for each in images])
    pictures = load_pictures(images, np.split(cell_sizes, ends[:-1]), workers)
    shapes = np.array([p.points[0] / POSE_CELL for p in chain(*pictures) if len(p.points)])
    _check(dataset, skeleton, shapes.reshape(-1, *points.shape[1:]))

    kept = sum(picture.pixels.nbytes for picture in chain(*pictures))
    partners = _partners(skeleton, shapes) if settings.mirror else None
    with one_blas_thread():
        plan, types = _plan(shapes, edges, partners, settings, rng)
        views = settings.views or max(min(16 * len(shapes), 1500 * types.shape[1]), 3000)
        cost = settings.c or _TOTAL_COST / views
        budget = spare_bytes(settings.memory, kept)
        learner = PartLearner(plan, types, partners, HOG_WITH_COLOUR, cost, 0.8 * budget)
        size = max(float(np.sqrt(np.nanmedian(areas(around(shapes))))), design.RADIUS)
        model = PoseModel(
            label,
            Skeleton(skeleton.names, skeleton.edges or tuple(edges)),
            learner.parts,
            size,
            smallest=size * max(float(np.nanquantile(cell_sizes, 0.02)), POSE_CELL / 4),
            observer_centric=settings.observer_centric,
        )
        model = run_schedule(model, learner, images, pictures, partners, views, workers, rng)
    record = training_record(dataset, settings, [image.sample for image in images])
    return replace(model, training=model.training | record)


def _check(dataset: Dataset, skeleton: Skeleton, points: np.ndarray) -> None:
    if not 2 <= len(skeleton.names) <= MAX_PARTS:
        count = len(skeleton.names)
        raise DpmError(f"{dataset.path}: a model needs 2 to {MAX_PARTS} keypoints, not {count}")
    if len(points) < _LEAST_OBJECTS:
        raise DpmError(
            f"{dataset.path}: training needs {_LEAST_OBJECTS} usable objects with two keypoints "
            f"or more, and there are {len(points)}"
        )
    if (never := np.isnan(points[..., 0]).all(axis=0)).any():
        log.warning(
            "%s: %s is never labelled, so its place is a guess",
            dataset.path,
            skeleton.names[never.argmax()],
        )


def _partners(skeleton: Skeleton, shapes: np.ndarray) -> np.ndarray | None:
    partners = sides.partners_by_name(skeleton)
    if partners is None:
        partners = sides.partners_by_shape(
            np.nan_to_num(design.known_mean(design.centred(shapes), 0))
        )
    if partners is None:
        log.info(
            "Neither names nor places pair the keypoints left and right, so nothing is mirrored"
        )
    return partners


def _plan(
    shapes: np.ndarray,
    edges: Sequence[tuple[int, int]],
    partners: np.ndarray | None,
    settings: PoseSettings,
    rng: np.random.Generator,
) -> tuple[design.Design, np.ndarray]:
    """The parts and their types, from the shapes as views will show them."""
    plan = design.lay_out(shapes, edges)
    seen = [
        View.random(partners is not None, rng).of_points(shapes[at % len(shapes)], partners)
        for at in range(3000)
    ]
    limbs = plan.limbs(plan.spread_out(np.array(seen)))
    types = settings.types or design.type_count(limbs, len(shapes))
    return plan, design.cluster_types(limbs, types, int(rng.integers(2**31)))
