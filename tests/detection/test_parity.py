"""Agreement with what voc-release5 itself outputs."""

import json

import numpy as np
import pytest

import dpm
import naive
from dpm.detection.exact.search import ExactSearch
from dpm.detection.postprocessing import survivors
from dpm.detection.scales import SizeRange
from dpm.features.extractor import HOG
from dpm.features.geometry import Geometry, Level
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.io.images import read_image
from dpm.kernels.scratch import Scratch

CASES = [
    "000001_person",
    "000004_car",
    "000015_bicycle",
    "000055_person",
    "000082_car",
    "000124_inriaperson",
    "000124_person",
    "000128_aeroplane",
    "000191_inriaperson",
    "000191_person",
    "000197_car",
    "000283_bicycle",
]


def column(records, name):
    return np.array([record[name] for record in records])


def assert_scores_agree(ours, theirs):
    median, tail = np.percentile(abs(ours - theirs), [50, 95])
    assert median <= 0.005
    assert tail <= 0.03


def pair_up(ours, theirs, tolerance=0.01):
    """For each of their boxes, the index of ours that equals it."""
    distance = abs(theirs[:, None] - ours).max(axis=2)
    assert distance.min(axis=1).max() < tolerance
    return distance.argmin(axis=1)


@pytest.mark.parametrize("case", CASES)
def test_reference_case(shared, case):
    reference = json.loads((shared / "reference" / f"{case}.json").read_text())
    model = dpm.load_model(shared / "release5" / reference["model"])
    image = read_image(shared / "reference" / reference["image"])
    threshold = reference["threshold"]

    # Rounding may move a window across the threshold, so both sides get a little slack.
    (raw,) = ExactSearch([model], SizeRange()).find(image, [threshold - 0.03], 1)
    # Where two components all but tie, either may win, so windows pair by level and corner.
    theirs, components = column(reference["raw"], "box"), column(reference["raw"], "component")
    cell_size = (theirs[:, 2] - theirs[:, 0]) / model.root_extents[components, 0]
    paired = pair_up(
        np.column_stack([raw.windows(model)[:, :2], raw.cell_size]),
        np.column_stack([theirs[:, :2], cell_size]),
    )
    assert_scores_agree(raw.score[paired], column(reference["raw"], "score"))
    assert (raw.component[paired] == components).mean() > 0.99
    assert np.delete(raw.score, paired).max() < threshold + 0.03

    raw = raw.take(np.flatnonzero(raw.score > threshold))
    kept, boxes = survivors(raw, raw.windows(model), image.shape[1::-1], 0.5)
    paired = pair_up(boxes, column(reference["suppressed"], "box"))
    assert len(boxes) == len(paired)
    assert_scores_agree(kept.score[paired], column(reference["suppressed"], "score"))
    parts = column(reference["suppressed"], "parts")
    assert (abs(kept.part_boxes()[paired] - parts).max(axis=2) < 0.01).mean() >= 0.95

    found = dpm.Detector(model).detect(image, threshold)
    paired = pair_up(found.xyxy, column(reference["final"], "box"), tolerance=1)
    assert len(found) == len(paired)
    assert_scores_agree(found.score[paired], column(reference["final"], "score"))


def test_stages(shared):
    stages = np.load(shared / "reference" / "000004_stages.npz")
    image, scratch = read_image(shared / "reference" / "000004.png"), Scratch()
    geometry = Geometry(*image.shape[:2])
    features = Features(ScaledImages(image, geometry, 0, shared=False), HOG, scratch)
    for cell in (4, 8):
        whole = geometry.cells(level := Level(0, 0, cell))
        values, rect = features.cells(level, whole)
        np.testing.assert_allclose(
            values[whole.within(rect).slices], stages[f"hog{cell}"], atol=1e-5
        )


def test_every_star_model_imports(shared):
    files = [file for file in (shared / "release5").glob("*.mat") if "grammar" not in file.name]
    models = dpm.Detector(files).models
    assert len({model.label for model in models}) == 21
    assert {len(component.parts) for model in models for component in model.components} == {8}


def test_the_grammar_scores_as_its_own_rules_say(shared):
    from scipy.io import loadmat

    path = shared / "release5" / "person_grammar_final.mat"
    stored = loadmat(path, squeeze_me=True, struct_as_record=False)["model"]
    image = read_image(shared / "reference" / "000001.png")[:240:3, :330:3].copy()
    (found,) = ExactSearch([dpm.load_model(path)], SizeRange()).find(image, [-np.inf], 1)
    features = Features(ScaledImages(image, Geometry(80, 110), 0, shared=False), HOG, Scratch())
    levels = [features.whole(Level(0, 0, cell)).copy() for cell in (2, 4, 8)]
    for level, cell_size in ((1, 4), (2, 8)):
        own = found.take(np.flatnonzero(found.cell_size == cell_size))
        x, y = (own.root + stored.maxsize[::-1].astype(int) + 1).T
        theirs = naive.release5_start_rules(stored, levels, level)
        np.testing.assert_allclose(own.score, theirs[own.component, y, x], atol=1e-3)
        assert own.score.max() == pytest.approx(theirs.max(), abs=1e-3)
