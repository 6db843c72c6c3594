"""Measure stereo and flow on one thread: learned, untrained, and beside their peers.

OpenCV must be importable for stereo. Each time is the least CPU time of the repeats.
"""

import time

import click
import numpy as np
import skimage.data
from middlebury import FOLDER, flow_scene, run, stereo_scene, unoccluded
from skimage.color import rgb2gray
from skimage.registration import optical_flow_tvl1

import dpm
from dpm.grids.flow_energy import Parameters
from dpm.grids.random_field import UNTRAINED
from dpm.io.images import as_rgb


def sgbm(left, right, most, pad=True):
    """Run OpenCV's semi-global matching along eight paths, and fill its holes from the left."""
    import cv2

    cv2.setNumThreads(1)
    count = (most // 16 + 1) * 16
    margin = count if pad else 0  # Without padding, it is faster and skips this many columns.
    padded = [np.pad(image, [(0, 0), (margin, 0), (0, 0)], "edge") for image in (left, right)]
    matcher = cv2.StereoSGBM_create(0, count, 3, 8 * 27, 32 * 27, mode=cv2.STEREO_SGBM_MODE_HH)
    found = matcher.compute(*padded)[:, margin:] / 16
    last = np.maximum.accumulate((found >= 0) * np.arange(found.shape[1]), axis=1)
    return np.take_along_axis(found, last, axis=1)


def tv_l1(first, second):
    return np.dstack(optical_flow_tvl1(rgb2gray(first), rgb2gray(second))[::-1])


def bad_pixels(found, truth):
    return f"{100 * np.mean(abs(found - truth)[np.isfinite(truth)] > 1):.2f}%"


def flow_errors(found, truth):
    a, b = (np.insert(flow.astype(float), 2, 1, axis=2) for flow in (found, truth))
    angles = np.arctan2(np.linalg.norm(np.cross(a, b), axis=2), (a * b).sum(axis=2))
    distances = np.linalg.norm(found - truth, axis=2)
    return f"{np.degrees(np.nanmean(angles)):.2f}° {np.nanmean(distances):.3f} px"


def compare(name, methods, arguments, truth, error, repeats):
    cells = []
    for label, method in methods.items():
        times = []
        for _ in range(repeats):
            start = time.process_time()
            found = method(*arguments)
            times.append(time.process_time() - start)
        cells.append(f"{label} {error(found, truth)} in {min(times):.3f} s")
    click.echo(f"{name:12} " + " | ".join(cells))


@click.command()
@click.argument("folders", metavar="SCENE...", nargs=-1, type=FOLDER)
@click.option("--motorcycle", is_flag=True, help="Add scikit-image's stereo pair.")
@click.option("--repeats", default=3, show_default=True, type=click.IntRange(min=1))
def main(folders, motorcycle, repeats):
    """Each SCENE is a folder as train_stereo.py or train_flow.py takes it."""
    scenes = {
        folder.name: (flow_scene if (folder / "frame10.png").exists() else stereo_scene)(folder)
        for folder in folders
    }
    if motorcycle:
        left, right, truth = skimage.data.stereo_motorcycle()
        scenes["motorcycle"] = left, right, unoccluded(np.where(np.isinf(truth), np.nan, truth))
    stereo = {
        "learned": dpm.stereo,
        "range found": lambda left, right, _: dpm.stereo(left, right),
        "untrained": lambda *arguments: dpm.stereo(*arguments, parameters=UNTRAINED),
        "SGBM": sgbm,
        "SGBM unpadded": lambda *arguments: sgbm(*arguments, pad=False),
    }
    flow = {
        "learned": dpm.flow,
        "untrained": lambda *pair: dpm.flow(*pair, parameters=Parameters()),
        "TV-L1": tv_l1,
    }
    for name, (first, second, truth) in scenes.items():
        images = as_rgb(first), as_rgb(second)
        if truth.ndim == 3:
            compare(name, flow, images, truth, flow_errors, repeats)
        else:
            most = max(int(np.nanmax(truth)) + 1, 59)  # Middlebury gives 59 for Teddy and Cones.
            compare(name, stereo, (*images, most), truth, bad_pixels, repeats)


if __name__ == "__main__":
    run(main)
