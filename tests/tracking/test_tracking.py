from dataclasses import replace

import numpy as np
import pytest

from dpm import Detections
from dpm.structures.masks import Cutout
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.tracking import motion
from dpm.tracking.trajectories import LOOKAHEAD, tracked

RED, BLUE = (200, 30, 30), (30, 30, 200)
CUTS = {"cat": 0.4, "dog": 0.4}


def thing(x, y=20, confidence=0.8, colour=RED, label="cat"):
    return [x, y, x + 20, y + 40], confidence, colour, label


def frame(number, things, size=(400, 100)):
    """Paint the things, and return their detections and the picture."""
    boxes, confidence, colours, labels = zip(*things, strict=True) if things else [()] * 4
    boxes, confidence = np.reshape(boxes, (-1, 4)).astype(float), np.array(confidence)
    pixels = np.full((*size[::-1], 3), 128, np.uint8)
    for (x1, y1, x2, y2), colour in zip(boxes.astype(int), colours, strict=True):
        pixels[y1:y2, x1:x2] = colour
    columns = np.array(labels, str), np.zeros(len(boxes), int), boxes[:, None].copy()
    return Detections(boxes, confidence, confidence, *columns, size, frame=number), pixels


def follow(scenes, every=1, **options):
    frames = (frame(every * at, things) for at, things in enumerate(scenes))
    return list(tracked(frames, CUTS, every=every, **options))


def ids(scenes, **options):
    return [found.track.tolist() for found in follow(scenes, **options)]


def test_a_short_gap_is_filled_with_boxes_that_have_no_parts():
    results = follow([[thing(3 * t)] * (not 10 <= t < 30) for t in range(40)])
    assert [found.track.tolist() for found in results] == [[1]] * 40
    assert [found[0].box[0] for found in results] == pytest.approx(3 * np.arange(40), abs=1e-3)
    assert [len(found[0].parts) for found in results] == [1] * 10 + [0] * 20 + [1] * 10


@pytest.mark.parametrize(("gap", "second_id"), [(45, 1), (90, 2)])
def test_a_long_gap_stays_empty_and_a_very_long_one_ends_the_track(gap, second_id):
    here = [[thing(50)]] * 10
    assert ids(here + [[]] * gap + here) == [[1]] * 10 + [[]] * gap + [[second_id]] * 10


def test_one_that_leaves_does_not_pass_its_id_to_the_next_that_comes():
    leaving = [[thing(x)] for x in range(360, 381, 2)]
    assert ids(leaving + [[]] * 20 + leaving[::-1]) == [[1]] * 11 + [[]] * 20 + [[2]] * 11


def test_look_alikes_keep_their_ids_as_they_cross():
    scenes = [[thing(100 + 3 * t), thing(220 - 3 * t)][: 1 + (abs(t - 20) > 3)] for t in range(40)]
    last = follow(scenes)[-1]
    assert last.track[np.argsort(last.xyxy[:, 0])].tolist() == [2, 1]


def test_colours_tell_two_that_meet_and_turn_back():
    apart = [11 + 3 * abs(t - 15) for t in range(31)]
    scenes = [[thing(200 - x), thing(200 + x, colour=BLUE)] * (x > 20) for x in apart]
    last = follow(scenes)[-1]
    assert last.track[np.argsort(last.xyxy[:, 0])].tolist() == [1, 2]


def test_weak_detections_carry_a_track_but_never_make_one():
    scenes = [
        [thing(50, confidence=0.8 if t < 5 else 0.15), thing(200, 20, 0.39)] for t in range(60)
    ]
    assert ids(scenes) == [[1]] * 60


def test_a_flicker_is_left_out_unless_it_is_sure():
    scenes = [[]] * 5 + [[thing(50, confidence=0.5), thing(200, confidence=0.95)]] + [[]] * 5
    assert follow(scenes)[5].confidence.tolist() == [0.95]
    assert ids(scenes[5:], every=25)[0] == [2, 1]


def test_a_video_too_short_for_evidence_shows_what_reaches_the_cut():
    assert ids([[thing(50, confidence=0.41), thing(200, confidence=0.39)]] * 2) == [[1], [1]]


def test_classes_do_not_share_a_track():
    assert ids([[thing(50)]] * 5 + [[thing(50, label="dog")]] * 5) == [[1]] * 5 + [[2]] * 5


def test_frames_that_lie_apart_allow_for_longer_moves():
    assert ids([[thing(45 * t)] for t in range(8)], every=10) == [[1]] * 8


def test_jitter_is_steadied():
    jitter = np.random.default_rng(0).normal(0, 1, 50)
    results = follow([[thing(10 + 2 * t + jitter[t])] for t in range(50)])
    errors = np.array([found.xyxy[0, 0] for found in results]) - 10 - 2 * np.arange(50)
    assert np.diff(errors).std() < np.diff(jitter).std() / 4


@pytest.mark.parametrize(("may_wait", "delay"), [(True, LOOKAHEAD), (False, 0)])
def test_results_stream(may_wait, delay):
    frames = (frame(number, [thing(50, confidence=0.5)]) for number in range(100))
    first = next(tracked(frames, CUTS, may_wait))
    assert (len(first), next(frames)[0].frame) == (may_wait, delay + 1)


def test_points_corners_and_masks_cross_a_gap():
    def detailed(number):
        found, pixels = frame(number, [thing(4 * number)] * (number != 5))
        cutouts = np.empty(len(found), object)
        cutouts.fill(Cutout(0, 0, np.ones((2, 2), bool)))
        points = np.hstack([found.xyxy[:, :2], np.ones((len(found), 1))])[:, None]
        corners = corners_of_upright(found.xyxy)
        return replace(found, keypoints=points, corners=corners, cutouts=cutouts), pixels

    before, hidden = (found[0] for found in list(tracked(map(detailed, range(9)), CUTS))[4:6])
    assert (before.keypoints, hidden.keypoints) == ([[16, 20, 1]], [[20, 20, 0]])
    assert (before.corners[0], hidden.corners[0]) == ([16, 20], [20, 20])
    assert (before.cutout.area, hidden.cutout.area) == (4, 0)


def test_a_crowd_keeps_its_ids_without_a_table_of_all_pairs():
    places = [(30 * column, 50 * row) for row in range(20) for column in range(30)]
    frames = [frame(t, [thing(x + 2 * t, y) for x, y in places], (950, 1000)) for t in range(5)]
    assert [found.track.tolist() for found in tracked(frames, CUTS)] == [[*range(1, 601)]] * 5
    filters = motion.started(frames[0][0].xyxy)
    assert len(motion.nearby_pairs(filters, filters)[0]) < 10 * len(places)
