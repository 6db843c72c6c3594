"""Optical flow between two images."""

import math

import numpy as np

from dpm.grids.flow_energy import BYTES_PER_PIXEL, Parameters, minimise
from dpm.grids.pairs import Pair, resized_field
from dpm.grids.parameters import Source, load
from dpm.io.images import ImageLike
from dpm.runtime.keywords import forgiving


@forgiving
def flow(
    first: ImageLike,
    second: ImageLike,
    *,
    shrink: int | None = None,
    memory: float = 2.0,
    parameters: Source = None,
) -> np.ndarray:
    """Find where each pixel of the first image has moved to in the second.

    Parameters
    ----------
    first, second : path, Pillow image or array
        Two images of one size.
    shrink : int, optional
        Match at 1 / `shrink` of the size. The default is the least that fits in `memory`.
    memory : float
        The budget in GB.
    parameters : path, optional
        A file from `scripts/train_flow.py`, in place of the bundled parameters.

    Returns
    -------
    ndarray of float32, (height, width, 2)
        Each pixel's motion in pixels: to the right, and then down.

    Examples
    --------
    >>> import dpm, skimage.data
    >>> gravel = skimage.data.gravel()
    >>> dpm.flow(gravel[:64, 3:67], gravel[2:66, :64])[32, 32].round()
    array([ 3., -2.], dtype=float32)
    """
    learned, pair = load(parameters, "flow", Parameters()), Pair(first, second)
    shrink = pair.fitting_shrink(
        lambda n: BYTES_PER_PIXEL * math.prod(pair.shape(n)), shrink, memory
    )
    motion = resized_field(minimise(*pair.planes(shrink), learned), pair.shape())
    return np.stack(list(motion), axis=2)
