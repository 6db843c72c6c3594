"""Learning the context of a set of classes.

The scene classifier and the classes' co-occurrence come from the training images' labels. How much
each context feature is worth comes from cross-validation, on images that they have not seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dpm.context.model import Context
from dpm.context.rescoring import FEATURE_COUNT, context_features, rescore
from dpm.context.scene import Codebook, describe_scene, patches
from dpm.features.extractor import Extractor
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections
from dpm.training.images import TrainingImage
from dpm.training.rounds import Round

_DIMENSIONS = 48
_WORDS = 64
_CODEBOOK_IMAGES, _PATCHES_AN_IMAGE = 200, 200
_MOST_SCENES = 3000
SCENE_RIDGE = 2.5
_COOCCURRENCE_RIDGE = 10.0
# A class departs from the weights that all classes share only as far as its data insists.
OWN_WEIGHTS = 0.3
_ENOUGH_RIGHT = 30


def learn_context(
    step: Round,
    folds: np.ndarray,
    found: Mapping[int, Detections],
    outcomes: dict[str, np.ndarray],
) -> tuple[dict[str, Context], list[Detections]]:
    """Learn each class's context, and rescore the out-of-fold detections with it.

    `folds` holds each image's fold, and `found` the detections in some of the images. `outcomes`
    is the chance of each detection of a class to be right, image after image, or NaN to ignore it.
    """
    labels, extractor = tuple(outcomes), step.learners[0].model.extractor.plain
    others = step.rng.permutation(np.setdiff1d(np.arange(len(folds)), list(found)))
    chosen = [*found, *others[:_MOST_SCENES].tolist()]
    images, folds = [step.images[index] for index in chosen], folds[chosen]
    if len(labels) > 1:
        codebook = _codebook(images[:_CODEBOOK_IMAGES], extractor, step.workers, step.rng)
        described = step.workers.map(partial(_scene_of, extractor, codebook), images)
        scenes = np.fromiter(described, (np.float32, codebook.length + 1), len(images))
    else:  # For a lone class, describing the scene would cost a fifth as much as the search.
        codebook = Codebook.blank(extractor)
        scenes = np.zeros((len(images), codebook.length + 1), np.float32)
    present = np.array([np.isin(labels, image.sample.labels) for image in images], np.float32)

    def fitted(rows: np.ndarray | slice) -> dict[str, Context]:
        return _presence_classifiers(labels, codebook, scenes[rows], present[rows])

    without = {fold: fitted(folds != fold) for fold in set(folds[: len(found)])}
    features = [
        context_features(detections, without[fold], scene)
        for detections, fold, scene in zip(found.values(), folds, scenes, strict=False)
    ]
    contexts = _weigh_features(fitted(slice(None)), features, outcomes)
    for detections, by_class in zip(found.values(), features, strict=True):
        for label, own in by_class.items():
            detections.confidence[detections.label == label] = rescore(own, contexts[label].weights)
    return contexts, list(found.values())


def _presence_classifiers(
    labels: tuple[str, ...], codebook: Codebook, scenes: np.ndarray, present: np.ndarray
) -> dict[str, Context]:
    """Learn whether an image shows each class. The returned contexts change no confidence yet."""
    from sklearn.linear_model import ridge_regression

    present = present - present.mean(axis=0)
    by_scene = np.atleast_2d(ridge_regression(scenes, present, SCENE_RIDGE))
    contexts = {}
    for index, label in enumerate(labels):
        others = present * (np.arange(len(labels)) != index)
        by_others = ridge_regression(others, present[:, index], _COOCCURRENCE_RIDGE)
        unchanged = np.eye(FEATURE_COUNT)[0]
        contexts[label] = Context(labels, codebook, by_scene[index], by_others, unchanged)
    return contexts


def _scene_of(extractor: Extractor, codebook: Codebook, image: TrainingImage) -> np.ndarray:
    return describe_scene(image.read(), extractor, codebook)


def _weigh_features(
    contexts: dict[str, Context],
    by_image: Sequence[dict[str, np.ndarray]],
    outcomes: dict[str, np.ndarray],
) -> dict[str, Context]:
    """Fit one logistic regression for all classes, given the context features in each image."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    counted = {label: ~np.isnan(outcomes[label]) for label in contexts}
    vectors = [
        np.concatenate([each[label] for each in by_image])[counted[label]] for label in contexts
    ]
    right = np.concatenate([outcomes[label][counted[label]] for label in contexts]) > 0.5
    if right.all() or not right.any():
        return contexts
    # The first feature, the model's own log-odds, is scaled up so that it is hardly regularised.
    shared = np.append(10, np.ones(FEATURE_COUNT - 1))
    design = sparse.hstack(
        [
            np.concatenate(vectors) * shared,
            sparse.block_diag(list(map(sparse.coo_array, vectors))) * OWN_WEIGHTS,
        ]
    )
    fit = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(
        design.tocsr(), right
    )
    # What few objects say is only partly believed.
    trust, unchanged = min(right.sum() / _ENOUGH_RIGHT, 1) ** 0.5, np.eye(FEATURE_COUNT)[0]
    common, *own = fit.coef_.reshape(-1, FEATURE_COUNT)
    return {
        label: replace(
            context,
            weights=trust * (common * shared + extra * OWN_WEIGHTS) + (1 - trust) * unchanged,
        )
        for (label, context), extra in zip(contexts.items(), own, strict=True)
    }


def _codebook(
    images: Sequence[TrainingImage],
    extractor: Extractor,
    workers: Workers,
    rng: np.random.Generator,
) -> Codebook:
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    cells = np.concatenate(list(workers.map(partial(_some_patches, extractor), images)))
    pca = PCA(_DIMENSIONS, svd_solver="covariance_eigh").fit(cells)
    # Half-way to whitening, so that colour, which varies most, does not drown out shape.
    projection = (pca.components_.T * (pca.explained_variance_.clip(0) + 1e-4) ** -0.25).astype(
        np.float32
    )
    with threadpool_limits(1):  # With several threads, the sums would vary between runs.
        kmeans = KMeans(_WORDS, n_init=1, max_iter=30, random_state=int(rng.integers(2**31)))
        kmeans.fit((cells - pca.mean_) @ projection)
    return Codebook(pca.mean_, projection, kmeans.cluster_centers_)


def _some_patches(extractor: Extractor, image: TrainingImage) -> np.ndarray:
    cells, _ = patches(image.read(), extractor)
    return cells[np.linspace(0, len(cells) - 1, _PATCHES_AN_IMAGE).astype(int)]
