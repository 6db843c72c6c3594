"""Time `dpm detect clip.mp4 -m person --fast --track` at 640 × 480, and the share of each step."""

import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
from PIL import Image

import dpm
from dpm.io.results.formats import JsonLines, Result
from dpm.io.sources import Source, each_frame
from dpm.io.video import Frame, reading_video, writing_video
from dpm.tracking.trajectories import tracked

SIZE = 640, 480
_FRAMES_FOR_STEPS = 100


def write_clip(folder, count, path):
    """Play the folder's frames forwards and backwards until there are enough."""
    files = islice(each_frame(folder), count)
    pictures = [np.asarray(Image.open(file).convert("RGB").resize(SIZE)) for file in files]
    with writing_video(path, Fraction(25)) as append:
        for number, pixels in enumerate(islice(cycle(pictures + pictures[::-1]), count)):
            append(Frame(number, None, pixels))


def time_steps(clip):
    """Print the CPU time that a frame takes in each step, on one thread."""

    def timed(title, items):
        start, items = time.process_time(), list(items)
        click.echo(
            f"{title:24} {1000 * (time.process_time() - start) / len(items):6.2f} CPU ms a frame"
        )
        return items

    with reading_video(clip) as video:
        frames = timed("decoding", islice(video.frames(), _FRAMES_FOR_STEPS))
    detector, pictures = dpm.Detector("person", 1, fast=True), [frame.pixels for frame in frames]
    detector.detect(pictures[0])
    found = timed("search", detector.detect_frames(pictures, min_confidence=0.1))
    cuts = {"person": detector.models[0].min_confidence}
    found = timed("tracking", tracked(zip(found, pictures, strict=True), cuts))
    timed("writing jsonl", (JsonLines().text(Result(Source(clip, "clip"), each)) for each in found))


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--frames", "count", default=1000, help="The length of the clip.")
@click.option("--jobs", default=2)
def main(folder, count, jobs):
    """FOLDER holds the frames of a scene with people, such as TUD-Stadtmitte/img1."""
    with tempfile.TemporaryDirectory() as work:
        write_clip(folder, count, clip := Path(work, "clip.mp4"))
        time_steps(clip)
        command = [sys.executable, "-m", "dpm", "detect", clip, "-m", "person", "-j", str(jobs)]
        for options in (
            ["--fast"],
            ["--fast", "--track"],
            ["--fast", "--track", "--draw", "drawn"],
        ):
            start = time.perf_counter()
            subprocess.run([*command, *options], cwd=work, stdout=subprocess.DEVNULL, check=True)
            rate = count / (time.perf_counter() - start)
            click.echo(
                f"{' '.join(options[:3]):24} {rate:6.1f} frames a second, as a whole process"
            )


if __name__ == "__main__":
    main()
