"""Learning the context of a set of classes.

The scene classifier and the classes' co-occurrence come from the training images' labels. How much
each feature is worth comes from the held-out images, which neither they nor the models have seen.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dpm.context.model import Context
from dpm.context.rescoring import FEATURE_COUNT, context_features
from dpm.context.scene import Codebook, describe_scene, patches
from dpm.evaluation.matching import Outcome
from dpm.features.extractor import Extractor
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections
from dpm.training.images import TrainingImage

_DIMENSIONS = 48
_WORDS = 64
_CODEBOOK_IMAGES, _PATCHES_AN_IMAGE = 200, 200
_MOST_SCENES = 4000
SCENE_RIDGE = 2.5
_COOCCURRENCE_RIDGE = 10.0
# A class departs from the weights that all classes share only as far as its data insists.
OWN_WEIGHTS = 0.3


def learn_context(
    training: Sequence[TrainingImage],
    held_out: Sequence[TrainingImage],
    found: Sequence[Detections],
    outcomes: dict[str, np.ndarray],
    extractor: Extractor,
    workers: Workers,
    rng: np.random.Generator,
) -> dict[str, Context]:
    """Learn each class's context, from what was `found` in each of the held-out images."""
    contexts = _learn_scenes(training, list(outcomes), extractor, workers, rng)
    codebook = next(iter(contexts.values())).codebook
    scenes = workers.map(partial(_scene_of, extractor, codebook), held_out)
    return _weigh_features(contexts, found, list(scenes), outcomes)


def _learn_scenes(
    images: Sequence[TrainingImage],
    labels: Sequence[str],
    extractor: Extractor,
    workers: Workers,
    rng: np.random.Generator,
) -> dict[str, Context]:
    """Each class's context, with weights that as yet change nothing."""
    images = [images[index] for index in rng.permutation(len(images))[:_MOST_SCENES]]
    codebook = _codebook(images[:_CODEBOOK_IMAGES], extractor, workers, rng)
    present = np.array([np.isin(labels, image.sample.labels) for image in images], np.float32)
    present -= present.mean(axis=0)
    described = workers.map(partial(_scene_of, extractor, codebook), images)
    scenes = np.fromiter(described, (np.float32, codebook.length + 1), len(images))
    gram = scenes @ scenes.T
    gram[np.diag_indices_from(gram)] += SCENE_RIDGE
    classifiers = np.linalg.solve(gram, present).T @ scenes

    contexts = {}
    for index, label in enumerate(labels):
        others = present * (np.arange(len(labels)) != index)
        gram = others.T @ others + _COOCCURRENCE_RIDGE * np.eye(len(labels))
        cooccurrence = np.linalg.solve(gram, others.T @ present[:, index])
        contexts[label] = Context(
            tuple(labels), codebook, classifiers[index], cooccurrence, np.eye(FEATURE_COUNT)[0]
        )
    return contexts


def _scene_of(extractor: Extractor, codebook: Codebook, image: TrainingImage) -> np.ndarray:
    return describe_scene(image.read(), extractor, codebook)


def _weigh_features(
    contexts: dict[str, Context],
    found: Sequence[Detections],
    scenes: Sequence[np.ndarray],
    outcomes: dict[str, np.ndarray],
) -> dict[str, Context]:
    """One logistic regression for all classes. `outcomes` lists a class's detections by image."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    by_image = [
        context_features(each, contexts, scene) for each, scene in zip(found, scenes, strict=True)
    ]
    counted = {label: outcomes[label] != Outcome.IGNORED for label in contexts}
    vectors = [
        np.concatenate([each[label] for each in by_image])[counted[label]] for label in contexts
    ]
    right = np.concatenate([outcomes[label][counted[label]] for label in contexts]) == Outcome.TRUE
    if right.all() or not right.any():
        return contexts
    # Scaling up a column frees its weight of the penalty; the model's own opinion is trusted.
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
    common, *own = fit.coef_.reshape(-1, FEATURE_COUNT)
    return {
        label: replace(context, weights=common * shared + extra * OWN_WEIGHTS)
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
    with threadpool_limits(1):  # Its OpenMP threads would add up in an order of their own.
        kmeans = KMeans(_WORDS, n_init=1, max_iter=30, random_state=int(rng.integers(2**31)))
        kmeans.fit((cells - pca.mean_) @ projection)
    return Codebook(pca.mean_, projection, kmeans.cluster_centers_)


def _some_patches(extractor: Extractor, image: TrainingImage) -> np.ndarray:
    cells, _ = patches(image.read(), extractor)
    return cells[np.linspace(0, len(cells) - 1, _PATCHES_AN_IMAGE).astype(int)]
