"""Time the exact search beside FFLD2, and each of its stages beside this CPU's limits."""

import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import click
import numba
import numpy as np
import platformdirs

import dpm
from dpm.kernels.exact import correlation, star
from dpm.kernels.features import colour_texture, hog, resize
from dpm.kernels.jit import kernel
from dpm.kernels.scratch import aligned_zeros
from dpm.kernels.simd.vector import add_outer_product, load, store_along, zeros

THRESHOLD = -1.1
STAGES = {
    "_resize": "resize",
    "_gradients": "gradients",
    "_hog": "HOG cells",
    "_codes": "colour codes",
    "_pool": "colour cells",
    "transform_tiles": "tile transform",
    "multiply_tiles": "filter products",
    "spread": "distance transform",
    "add_maps": "summing scores",
}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def ffld2_seconds(program, models, labels, image, threads):
    """Time FFLD2 by its own clock: one pyramid and each model's matching, without FFT planning."""
    plans = platformdirs.user_cache_path("dpm-benchmark", ensure_exists=True)
    pyramids, matching = [], 0
    for label in labels:
        command = [program, "-m", models / f"{label}_2d.txt", "-e", "10", f"-t={THRESHOLD}", image]
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        printed = subprocess.check_output(command, cwd=plans, env=environment, text=True)
        pyramids.append(int(re.search(r"HOG features in (\d+) ms", printed)[1]))
        matching += int(re.search(r"distance transforms in (\d+) ms", printed)[1])
    return (min(pyramids) + matching) / 1000


@numba.njit
def multiply_adds(values, repeats, out):
    sums = zeros(6, 16)
    for _ in range(repeats):
        for at in range(32):
            sums = add_outer_product(values, (0, at), 0, load(values, (at, 0), 16), sums)
    store_along(out, (0, 0), 0, sums)


def limits():
    """Measure this CPU's multiply-adds a second, and the bytes a second that copying 4 MB moves."""
    values, source, target = aligned_zeros((32, 32)), np.ones(1 << 20, "f"), np.ones(1 << 20, "f")
    fma = 6 * 16 * 32 * 10**5 / min(seconds(multiply_adds, values, 10**5, values) for _ in range(9))
    return fma, 2 * source.nbytes / min(seconds(np.copyto, target, source) for _ in range(50))


def work_of(stage, arguments):
    """Count a stage's work: multiply-adds for the products, and bytes moved for the others."""
    if stage == "filter products":
        return arguments[2] * arguments[3].size
    if stage == "tile transform":
        return arguments[2] * arguments[0].transformed[0].nbytes * (1 + (7 / 12) ** 2)
    return sum(getattr(argument, "nbytes", 0) for argument in arguments)


def profile(detector, images):
    """Measure each stage's seconds and work per image. The kernels stay wrapped in timers."""
    spent, work = Counter(), Counter()

    def timed(step):
        stage, compiled = STAGES[step.__name__], kernel(step.py_func)

        def run(*arguments):
            spent[stage] += seconds(compiled, *arguments) / len(images)
            work[stage] += work_of(stage, arguments) / len(images)

        return run

    for module in (resize, hog, colour_texture, star):
        for name in STAGES.keys() & vars(module).keys():
            setattr(module, name, timed(getattr(module, name)))
    for name in ("_tile_transformer", "_multiplier"):
        make = getattr(correlation, name)
        setattr(correlation, name, lambda channels, make=make: timed(make(channels)))
    # Left uncompiled, the kernels that only arrange steps call them through the timers.
    star.kernel = correlation.kernel = lambda function: function
    star.block_scorer.cache_clear()
    correlation.correlator.cache_clear()
    for _ in range(2):
        spent.clear()
        work.clear()
        for image in images:
            detector.detect(image, THRESHOLD)
    return spent, work


def peer_options(command):
    program = click.Path(exists=True, resolve_path=True)
    command = click.option(
        "--ffld2-models", type=FOLDER, help="The folder of FFLD2's *_2d.txt models."
    )(command)
    command = click.option("--ffld2", type=program, help="FFLD2's `test` program.")(command)
    return click.argument("voc", type=FOLDER)(click.argument("release5", type=FOLDER)(command))


@click.command()
@peer_options
@click.option(
    "--images", "count", default=16, help="Images for one class; 20 get a quarter as many."
)
@click.option("--skip", default=1000, help="Start at this image of the test split.")
def main(voc, release5, ffld2, ffld2_models, count, skip):
    """VOC is the VOC2007 folder, and RELEASE5 that of voc-release5's models."""
    dataset = dpm.load_dataset(voc, "test")
    warm_up, *samples = dataset.samples[skip : skip + count + 1]

    def imported(labels):
        return [release5 / f"{label}_final.mat" for label in labels]

    click.echo("classes threads   FFLD2 ms  release-5 ms  ratio  bundled ms  ratio")
    for labels, chosen in [(["person"], samples), (list(dataset.classes), samples[: count // 4])]:
        for threads in (1, 2):
            detectors = dpm.Detector(imported(labels), threads), dpm.Detector(labels, threads)
            rows = []
            for sample in chosen:
                peer = ffld2 and ffld2_seconds(ffld2, ffld2_models, labels, sample.image, threads)
                rows.append([peer or np.nan])
                for detector in detectors:
                    detector.detect(warm_up.image, THRESHOLD)
                    rows[-1].append(seconds(detector.detect, sample.read(), THRESHOLD))
            peer, ours, bundled = 1000 * np.mean(rows, axis=0)
            times = f"{peer:10.0f} {ours:13.1f} {peer / ours:6.1f} {bundled:11.1f}"
            click.echo(f"{len(labels):7} {threads:7} {times} {peer / bundled:6.1f}")

    fma, bandwidth = limits()
    click.echo(
        f"\npeak {fma / 1e9:.0f} G multiply-adds/s; copying moves {bandwidth / 1e9:.0f} GB/s"
    )
    detector, images = dpm.Detector("person", 1), [sample.read() for sample in samples]
    detector.detect(warm_up.image, THRESHOLD)
    whole = np.mean([seconds(detector.detect, image, THRESHOLD) for image in images])
    spent, work = profile(detector, images)
    click.echo("stage                    ms  ms at the limit")
    for stage, taken in spent.items():
        limit = work[stage] / (fma if stage == "filter products" else bandwidth)
        click.echo(f"{stage:20} {1000 * taken:6.1f} {1000 * limit:6.1f}")
    click.echo(f"{'the rest':20} {1000 * (whole - spent.total()):6.1f}")


if __name__ == "__main__":
    main()
