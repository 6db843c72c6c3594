"""Measure what linking does to wrists, on clips made from LSP's photos by a known motion."""

from pathlib import Path

import click
import numpy as np
from scipy.ndimage import map_coordinates

import dpm
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, keypoint_errors, pair_up
from dpm.pose.sides import observer_centric
from dpm.structures.skeleton import LSP

FRAMES, NOISE = 24, 4
WRISTS = [LSP.names.index(f"{side}_wrist") for side in ("right", "left")]


def clip(sample, rng):
    """Make frames in which the photo drifts, turns, zooms and ripples, and their true joints."""
    pixels, points = sample.read(), observer_centric(sample.keypoints, LSP)[0] @ (1, 1j)
    height, width, _ = pixels.shape
    y, x = np.indices((height, width)) + 0.5
    middle, phases = (width + 1j * height) / 2, rng.uniform(0, 2 * np.pi, 5)
    frames, truth = [], []
    for number in range(FRAMES):
        dx, dy, turn, zoom, _ = np.sin(phases + number / 5)

        def source(place, turn=0.05 * zoom + 0.08j * turn, drift=6 * dx + 4j * dy, number=number):
            ripple = 4 * np.sin(place.imag / 25 + number / 3) + 4j * np.sin(
                place.real / 25 + number / 3
            )
            return middle + (place - middle) * np.exp(turn) + drift + ripple

        read = source(x + 1j * y) - (0.5 + 0.5j)
        planes = [
            map_coordinates(p, (read.imag, read.real), float, 1, "nearest")
            for p in pixels.transpose(2, 0, 1)
        ]
        frames.append(
            (np.dstack(planes) + rng.normal(0, NOISE, pixels.shape)).clip(0, 255).astype(np.uint8)
        )
        moved = points
        for _ in range(20):
            moved = moved + points - source(moved)
        truth.append(np.column_stack([moved.real, moved.imag]))
    return frames, np.array(truth)


def measures(results, truth):
    """Give the wrists' jump beyond their true motion in pixels, their PCK, and all joints'."""
    guesses = np.concatenate(
        [pair_up(found, own[None])[1] for found, own in zip(results, truth, strict=True)]
    )
    right = keypoint_errors(guesses, truth) <= PCK_TOLERANCE
    with np.errstate(invalid="ignore"):
        jumps = np.linalg.norm(np.diff((guesses - truth)[:, WRISTS], axis=0), axis=2)
    return jumps[np.isfinite(jumps)].mean(), right[:, WRISTS].mean(), right.mean()


@click.command()
@click.argument("lsp", type=click.Path(exists=True, path_type=Path))
@click.option("--clips", default=30, show_default=True)
def main(lsp, clips):
    """The clips are of the first images of the test split."""
    detector, rows = dpm.pose.PoseDetector(), []
    for seed, sample in enumerate(dpm.load_dataset(lsp, "test").samples[:clips]):
        frames, truth = clip(sample, np.random.default_rng(seed))
        searches = detector.detect_each, detector.detect_frames
        rows.append([measures(list(search(frames, -1)), truth) for search in searches])
    for name, (jump, wrists, joints) in zip(
        ("alone", "linked"), np.mean(rows, axis=0), strict=True
    ):
        click.echo(
            f"{name}: wrists jump {jump:.2f} pixels; PCK {wrists:.1%}, of all joints {joints:.1%}"
        )


if __name__ == "__main__":
    main()
