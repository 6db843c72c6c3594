"""Time pose estimation: an LSP image, and how the time grows with the pixels and the parts."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from benchmark_search import seconds

import dpm
from dpm.pose.model import Occlusion


def milliseconds(model, images, threshold=None):
    detector = dpm.pose.PoseDetector(model, 1)
    detector.detect(images[0])
    return 1000 * np.mean([seconds(detector.detect, image, threshold) for image in images])


def with_copies(parts, copies):
    """Make a larger tree by repeating all the descendants of the root."""
    count = len(parts.parents)
    rows = np.concatenate([[0], np.tile(np.arange(1, count), copies)])
    shift = np.concatenate([[0], np.repeat(np.arange(copies) * (count - 1), count - 1)])
    arrays = {
        name: getattr(parts, name)[rows] for name in ("filters", "anchors", "springs", "pairs")
    }
    parents = parts.parents[rows] + shift * (parts.parents[rows] > 0)
    return replace(
        parts, parents=parents, occlusion=Occlusion(parts.occlusion.scores[rows]), **arrays
    )


@click.command()
@click.argument("lsp", type=click.Path(exists=True, path_type=Path))
def main(lsp):
    """LSP is the folder with joints.mat."""
    model = dpm.pose.load_model("body")
    images = [sample.read() for sample in dpm.load_dataset(lsp, "test").samples[:100]]
    click.echo(f"an LSP image, with the gate: {milliseconds(model, images):.1f} ms")
    model = replace(model, gate=None)  # The rest is timed as for a user's own model.
    for threshold in (None, -2):
        click.echo(
            f"an LSP image, threshold {threshold}: {milliseconds(model, images, threshold):.1f} ms"
        )
    for copies in (1, 2, 4):
        parts = with_copies(model.parts, copies)
        taken = milliseconds(replace(model, parts=parts), images[:20], np.inf)
        click.echo(f"{len(parts.parents):4} parts: {taken / len(parts.parents):.2f} ms a part")
    for side in (400, 800, 1600, 3200):
        mosaic = np.pad(images[0], [(0, side), (0, side), (0, 0)], "wrap")[:side, :side]
        taken = milliseconds(model, [mosaic])
        click.echo(f"{side:4} pixels square: {taken / side**2 * 1e3:.2f} s a megapixel")


if __name__ == "__main__":
    main()
