"""Time whole commands, and measure their peak memory. It needs a Unix."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
from PIL import Image

import dpm

DPM = str(Path(sys.executable).with_name("dpm"))
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(title, *command, repeats=1, **environment):
    """Print and return the median time."""
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    runs = [
        subprocess.check_output(arguments, env=os.environ | environment) for _ in range(repeats)
    ]
    taken, peak = np.median([list(map(float, run.split())) for run in runs], axis=0)
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    click.echo(f"{title:52} {taken:7.2f} s {megabytes:6.0f} MB")
    return taken


def mosaic(samples, width, height, path):
    picture = Image.new("RGB", (width, height))
    corners = [(x, y) for y in range(0, height, 333) for x in range(0, width, 500)]
    for corner, sample in zip(corners, samples, strict=False):
        picture.paste(Image.open(sample.image), corner)
    picture.save(path)
    return path


def random_results(dataset, count, path):
    rng = np.random.default_rng(0)
    names = rng.choice([sample.name for sample in dataset], count)
    corners = rng.uniform(1, 250, (count, 2))
    rows = np.column_stack([rng.random(count), corners, corners + rng.uniform(20, 200, (count, 2))])
    line = "%s %.6f %.1f %.1f %.1f %.1f\n"
    path.write_text("".join(line % (name, *row) for name, row in zip(names, rows, strict=True)))
    return path


@click.command()
@click.argument("voc", type=_FOLDER)
@click.argument("release5", type=_FOLDER)
@click.option("--images", "count", default=500, help="The size of the folder.")
def main(voc, release5, count):
    """VOC is the VOC2007 folder, and RELEASE5 that of voc-release5's models."""
    dataset = dpm.load_dataset(voc, "test")
    samples, person = dataset.samples[2000:], release5 / "person_final.mat"
    photo, detect = samples[0].image, (DPM, "detect")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        measure("import numba", sys.executable, "-c", "import numba", repeats=5)
        measure("dpm --help", DPM, "--help", repeats=5)
        measure("detect, the very first run", *detect, photo, "-m", "person", NUMBA_CACHE_DIR=name)
        measure("detect, one photo, one bundled model", *detect, photo, "-m", "person", repeats=5)
        measure("detect, one photo, one .mat model", *detect, photo, "-m", person, repeats=5)
        measure("detect, one photo, all bundled models", *detect, photo, repeats=3)
        measure("detect, one photo, all, --fast", *detect, photo, "--fast", repeats=3)
        measure("detect, one photo, all, --masks", *detect, photo, "--masks", repeats=3)
        measure("pose detect, one photo", DPM, "pose", "detect", photo, repeats=3)
        twenty = [
            part for label in dataset.classes for part in ("-m", release5 / f"{label}_final.mat")
        ]
        measure("detect, one photo, 20 .mat models", *detect, photo, *twenty, "-t", "-1.1")
        for width, height in [(4000, 3000), (8660, 5774)]:
            large = mosaic(samples, width, height, work / "large.jpg")
            title = f"detect, {width * height / 1e6:.0f} megapixels"
            measure(title, *detect, large, "-m", "person")
            measure(f"{title}, --fast", *detect, large, "-m", "person", "--fast")

        (folder := work / "photos").mkdir()
        for sample in samples[:count]:
            shutil.copy(sample.image, folder)
        for jobs in (1, 2):
            measure(
                f"detect, {count} photos, --jobs {jobs}", *detect, folder, "-m", person, "-j", jobs
            )
        with ThreadPoolExecutor(2) as pool:
            for _ in range(2):
                pool.submit(
                    measure,
                    "--jobs 1 as two processes at once, each",
                    *detect,
                    folder,
                    "-m",
                    person,
                    "-j",
                    1,
                )
        detector, images = dpm.Detector(person, 2), [sample.read() for sample in samples[:count]]
        detector.detect(images[0])
        start = time.perf_counter()
        list(detector.detect_each(images))
        click.echo(f"{'the same in memory, 2 threads':52} {time.perf_counter() - start:7.2f} s")

        results = random_results(dataset, 10**6, work / "person.txt")
        measure("evaluate, a million boxes", DPM, "evaluate", voc, "--results", results, repeats=3)
        reading = f"import dpm; dpm.load_dataset({str(voc)!r})"
        measure("load_dataset, 9,963 annotations", sys.executable, "-c", reading, repeats=3)
        measure(
            "check, the val split", DPM, "check", voc, "--split", "val", "-o", work / "sheet.png"
        )
        measure("show, with the picture", DPM, "show", "person", "-o", work / "model.png")


if __name__ == "__main__":
    main()
