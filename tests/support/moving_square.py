"""A pair of images in which a textured square moves against a moving background."""

import numpy as np
import skimage.data


def moving_square(back, front, size=96):
    """Give two RGB images and the true flow, where `back` and `front` are (x, y) motions."""
    scenery, patch = skimage.data.gravel(), skimage.data.grass()[: size // 3, : size // 3]
    images, truth = [], np.full((size, size, 2), back, np.float32)
    for time in (0, 1):
        x, y = 100 - time * np.array(back)
        image = scenery[y : y + size, x : x + size, None] * [0.5, 0.7, 1]
        x, y = size // 3 + time * np.array(front)
        image[y : y + len(patch), x : x + len(patch)] = patch[..., None] * [1, 0.6, 0.2]
        images.append(image.astype(np.uint8))
    truth[size // 3 : size // 3 * 2, size // 3 : size // 3 * 2] = front
    return *images, truth


def stereo_square(back=4, front=12, size=96):
    left, right, truth = moving_square((-back, 0), (-front, 0), size)
    return left, right, -truth[..., 0]
