"""Time the fast search beside FFLD2, on video and on a large photo. Plot the trade-off."""

import json
from pathlib import Path

import click
import numpy as np
from benchmark_search import FOLDER, THRESHOLD, ffld2_seconds, peer_options, seconds
from matplotlib.figure import Figure
from PIL import Image

import dpm

# Sadeghi and Forsyth (2014) report these images a second, for 20 classes, and these mAPs.
THIRTY_HERTZ = [(15, 30), (30, 26), (100, 16)]
THEIR_REFERENCE = (0.07, 33)


def mean_seconds(detector, images):
    detector.detect(images[-1], THRESHOLD)
    return np.mean([seconds(detector.detect, image, THRESHOLD) for image in images])


def one_class(detector, samples, ffld2, ffld2_models):
    """Give the mean seconds that FFLD2 and a detector take for the person, on one thread."""
    rows = [
        (
            ffld2_seconds(ffld2, ffld2_models, ["person"], some[0].image, 1) if ffld2 else np.nan,
            mean_seconds(detector, [sample.read() for sample in some]),
        )
        for some in (samples[at : at + 5] for at in range(0, len(samples), 5))
    ]
    return np.mean(rows, axis=0)


def large_photo(images):
    """Make 12 megapixels out of four photos, each enlarged four times."""
    a, b, c, d = (np.asarray(Image.fromarray(image).resize((2000, 1500))) for image in images[:4])
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])])


def plot(rates, scores, path):
    figure = Figure((7, 4.2), 110, layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(0.04, 200), ylim=(14, 45))
    for models, marker in (("bundled", "o"), ("release-5", "s")):
        points = [(rates[models, fast], 100 * scores[models, fast]) for fast in (False, True)]
        axes.plot(*zip(*points, strict=True), marker=marker, label=f"dpm, {models} models")
        for point, name in zip(points, ("exact", "--fast"), strict=True):
            axes.annotate(name, point, (0, 7), textcoords="offset points", ha="center")
    axes.plot(*zip(*THIRTY_HERTZ, strict=True), "^-", color="grey", label="30Hz DPM, as published")
    axes.plot(*THEIR_REFERENCE, "D", color="grey", label="its reference DPM, as published")
    axes.axvline(rates["FFLD2"], color="black", linestyle=":", label="FFLD2 (no published mAP)")
    axes.set(xlabel="images a second, 20 classes", ylabel="mAP on VOC2007 test")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower center")
    figure.savefig(path)


@click.command()
@peer_options
@click.option(
    "--rounds", default=6, help="A round times one image on FFLD2, and ten on the fast search."
)
@click.option(
    "--scores",
    nargs=4,
    type=FOLDER,
    help="To plot: what evaluate_voc.py wrote for release 5 exact and fast, then the bundled ones.",
)
@click.option("--plot", "picture", default="speed.png", type=Path, show_default=True)
def main(voc, release5, ffld2, ffld2_models, rounds, scores, picture):
    """VOC is the VOC2007 folder, and RELEASE5 that of voc-release5's models."""
    dataset = dpm.load_dataset(voc, "test")
    samples, labels = dataset.samples[1000 : 1000 + 10 * rounds], list(dataset.classes)
    images = [sample.read() for sample in samples]
    sets = {"release-5": [release5 / f"{label}_final.mat" for label in labels], "bundled": labels}
    detectors = {
        (name, fast): dpm.Detector(models, 2, fast)
        for name, models in sets.items()
        for fast in (False, True)
    }
    times = {key: [] for key in ["FFLD2", *detectors]}
    for at in range(0, len(samples), 10):
        times["FFLD2"].append(
            ffld2_seconds(ffld2, ffld2_models, labels, samples[at].image, 2) if ffld2 else np.nan
        )
        for (name, fast), detector in detectors.items():
            times[name, fast].append(mean_seconds(detector, images[at : at + (10 if fast else 2)]))
    rates = {key: 1 / np.mean(taken) for key, taken in times.items()}
    click.echo(f"20 classes, 2 threads: FFLD2 {1000 / rates['FFLD2']:.0f} ms")
    for name, fast in detectors:
        rate, search = rates[name, fast], "fast" if fast else "exact"
        click.echo(
            f"  {name:9} {search:5} {1000 / rate:6.1f} ms, {rate / rates['FFLD2']:5.1f} times FFLD2"
        )

    peer, ours = one_class(dpm.Detector("person", 1, fast=True), samples, ffld2, ffld2_models)
    click.echo(f"The bundled person, 1 thread: FFLD2 {1000 * peer:.0f} ms")
    click.echo(f"  fast {1000 * ours:.1f} ms, {peer / ours:.1f} times FFLD2")
    photo = [large_photo(images)]
    exact, quick = (mean_seconds(dpm.Detector("person", 1, fast), photo) for fast in (False, True))
    click.echo(
        f"  12 megapixels: exact {exact:.2f} s, fast {quick:.2f} s, {exact / quick:.1f} times"
    )

    frames = [np.asarray(Image.fromarray(image).resize((640, 480))) for image in images]
    click.echo("One class at 640 x 480, 1 thread, frames a second:")
    for name, models in sets.items():
        for label in ("person", "car"):
            detector = dpm.Detector(models[labels.index(label)], 1, fast=True)
            rate = 1 / np.median([mean_seconds(detector, frames) for _ in range(3)])
            click.echo(f"  {name:9} {label:6} {rate:5.1f}")

    if scores:
        # The results with context, where there are any, have the name that sorts last.
        files = [max(folder.glob("*.json")) for folder in scores]
        maps = [json.loads(file.read_text())["map"] for file in files]
        plot(rates, dict(zip(detectors, maps, strict=True)), picture)


if __name__ == "__main__":
    main()
