"""Reading scenes with ground truth for stereo and flow. Unknown and occluded truth is NaN."""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.grids.pairs import Pair
from dpm.io.images import naming_faults, opened_image

# These are the names of the left image, the right one and the truth, and the truth's scale.
STEREO_LAYOUTS = [
    ("im0.png", "im1.png", "disp0.pfm", 1),  # 2014
    ("view1.png", "view5.png", "disp1.png", 3),  # 2005 and 2006, at a third of the size
    ("imL.png", "imR.png", "groundtruth.png", 4),  # Teddy and Cones
]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def stereo_scene(folder):
    """Give the paths of both images, and the left one's true disparities."""
    for left, right, name, scale in STEREO_LAYOUTS:
        if (folder / name).exists():
            with opened_image(folder / name) as image:
                truth = np.asarray(image.convert("F")) / scale
                known = np.isfinite(truth) if image.mode == "F" else truth > 0
            truth = np.where(known, truth, np.nan)
            if (folder / "nonocc.png").exists():
                with opened_image(folder / "nonocc.png") as image:
                    truth[np.asarray(image.convert("L")) < 255] = np.nan
                return folder / left, folder / right, truth
            return folder / left, folder / right, unoccluded(truth)
    raise DpmError(f"{folder}: a stereo scene needs im0.png, im1.png and disp0.pfm")


def unoccluded(truth):
    """Drop the pixels that leave the right image, or that one further right passes in front of."""
    lands = np.arange(truth.shape[1]) - truth
    leftmost = np.fmin.accumulate(lands[:, ::-1], axis=1)[:, ::-1]
    return np.where((lands >= 0) & (lands <= leftmost + 0.5), truth, np.nan)


def flow_scene(folder):
    """Give the paths of both frames, and the true (height, width, 2) flow."""
    apart = folder.resolve().parent.parent / "other-gt-flow" / folder.resolve().name
    path = (apart if apart.is_dir() else folder) / "flow10.flo"
    with naming_faults(path):
        content = path.read_bytes()
        if content[:4] != b"PIEH":
            raise DpmError("not a .flo file")
        width, height = np.frombuffer(content, "<i4", 2, 4)
        truth = np.frombuffer(content, "<f4", offset=12).reshape(height, width, 2)
    known = (abs(truth) < 1e9).all(axis=2, keepdims=True)
    return folder / "frame10.png", folder / "frame11.png", np.where(known, truth, np.nan)


def stereo_as_flow(folder):
    """Give a stereo scene as one of flow, at half the size so that its motions are usual ones."""
    left, right, truth = stereo_scene(folder)
    size = truth.shape[1] // 2, truth.shape[0] // 2
    halves = []
    for path in (left, right):
        with opened_image(path) as image:
            halves.append(image.resize(size, Image.Resampling.BICUBIC))
    u = np.asarray(Image.fromarray(truth).resize(size, Image.Resampling.NEAREST))
    u = u * -size[0] / truth.shape[1]
    return *halves, np.stack([u, 0 * u], axis=2)


def for_training(read, folder):
    """Read a scene, and check that its truth fits its images."""
    first, second, truth = read(folder)
    pair = Pair(first, second)
    if truth.shape[:2] != pair.shape() or np.isnan(truth).all():
        raise DpmError(f"{folder}: the truth must have the images' size, and some known pixels")
    return pair, truth


def run(command):
    try:
        command()
    except DpmError as error:
        raise SystemExit(f"Error: {error}") from None
