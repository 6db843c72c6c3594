"""Measure the IDF1 of `dpm detect -m person --track` on sequences of the MOT challenge.

IDF1 (Ristani et al., 2016) pairs each true object with one id for the whole video. It is the F1
score of the boxes that overlap their own object by half.
"""

from collections import Counter
from pathlib import Path

import click
import numpy as np
from scipy.optimize import linear_sum_assignment

import dpm
from dpm.evaluation.matching import MIN_OVERLAP
from dpm.io.sequences import decoded_frames
from dpm.io.sources import each_frame
from dpm.io.video import Video
from dpm.structures.boxes import iou


def true_objects(sequence):
    """Give the ids and the boxes in each frame, without those that are marked to be left out."""
    rows = np.loadtxt(sequence / "gt" / "gt.txt", delimiter=",")
    frames, rows = int(rows[:, 0].max()), rows[rows[:, 6] > 0]
    corners = rows[:, 2:4] - 1
    boxes = np.hstack([corners, corners + rows[:, 4:6]])
    return [(rows[rows[:, 0] == n + 1, 1], boxes[rows[:, 0] == n + 1]) for n in range(frames)]


def idf1(truth, results):
    """Both arguments hold the ids and the boxes of each frame."""
    shared, boxes = Counter(), 0
    for (true_ids, true_boxes), (ids, found) in zip(truth, results, strict=True):
        rows, columns = np.nonzero(iou(true_boxes[:, None], found) >= MIN_OVERLAP)
        shared.update(zip(true_ids[rows].astype(int), ids[columns], strict=True))
        boxes += len(true_ids) + len(ids)
    table = np.zeros(np.max([(0, 0), *shared], axis=0) + 1)
    for pair, count in shared.items():
        table[pair] = count
    return 2 * table[linear_sum_assignment(table, maximize=True)].sum() / boxes


def distinct(frames):
    return len({each for ids, _ in frames for each in ids})


@click.command()
@click.argument("sequences", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--fast", is_flag=True)
@click.option("--live", is_flag=True, help="Do not wait for later frames, but drop none either.")
@click.option("--jobs", type=int)
def main(sequences, fast, live, jobs):
    """Each of SEQUENCES is a folder with img1/ and gt/gt.txt."""
    detector = dpm.Detector("person", jobs, fast)
    click.echo(f"{'sequence':20} {'IDF1':>5} {'ids':>5} {'people':>7}")
    for sequence in sequences:
        video = Video(decoded_frames(each_frame(sequence / "img1"), 1, 1), is_live=live)
        frames = detector.detect_frames(video, track=True)
        truth, results = true_objects(sequence), [(found.track, found.xyxy) for found in frames]
        figures = f"{100 * idf1(truth, results):5.1f} {distinct(results):5} {distinct(truth):7}"
        click.echo(f"{sequence.name:20} {figures}")


if __name__ == "__main__":
    main()
