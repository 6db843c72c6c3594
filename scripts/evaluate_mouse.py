"""Train on DeepLabCut's mouse in an open field, and measure the error on every fourth image."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import dpm
from dpm.cli import options


@click.command()
@click.argument("project", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save the model here.")
@options.jobs
def main(project, output, jobs):
    """PROJECT is the folder openfield-Pranav-2018-10-30 among DeepLabCut's examples."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    dataset = dpm.load_dataset(project)
    test = dataset.samples[3::4]
    train = replace(dataset, samples=tuple(each for each in dataset if each not in test))
    wall, cpu = time.perf_counter(), time.process_time()
    model = dpm.pose.train(train, jobs=jobs)
    click.echo(
        f"trained in {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU s"
    )
    if output:
        model.save(output)
    found = list(dpm.pose.PoseDetector(model, jobs).detect_each(test))
    pairs = [(each, sample) for each, sample in zip(found, test, strict=True) if len(each)]
    moves = [each.keypoints[0, :, :2] - sample.keypoints[0] for each, sample in pairs]
    errors = np.linalg.norm(moves, axis=2)
    click.echo(f"{sum(map(len, found))} poses, in {len(pairs)} of {len(test)} images")
    click.echo(
        f"the first one's error: mean {errors.mean():.2f}, median {np.median(errors):.2f} pixels"
    )


if __name__ == "__main__":
    main()
