"""Masks from end to end: learn, store, cut out, write, draw, evaluate."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

import dpm
from dpm.cli import main
from dpm.detection.exact.search import ExactSearch
from dpm.detection.scales import SizeRange
from dpm.evaluation.masks import MaskTally
from dpm.segmentation.inference import refine
from dpm.segmentation.samples import mask_examples
from dpm.structures.masks import Cutout


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def trees(folder, count, seed, segmented):
    """A COCO file of triangles of any colour, of which the first few have their outline."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(count):
        picture = Image.fromarray(rng.integers(40, 90, (150, 170, 3), np.uint8))
        (x, y), side = rng.uniform(15, 55, 2), rng.uniform(65, 85)
        outline = [x, y + side, x + side, y + side, x + side * rng.uniform(0.35, 0.65), y]
        ImageDraw.Draw(picture).polygon(outline, tuple(rng.integers(130, 255, 3)))
        picture.save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png"})
        annotation = {"image_id": number, "category_id": 1, "bbox": [x, y, side, side]}
        annotations.append(annotation | {"segmentation": [outline] if number < segmented else []})
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "tree"}],
    }
    (path := folder / "trees.json").write_text(json.dumps(content))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masks")
    trees(folder / "test", 6, seed=1, segmented=5)
    data = trees(folder / "train", 24, seed=0, segmented=6)
    assert run("train", data, "-o", folder / "tree.npz", "--parts", 2).exit_code == 0
    return folder


def test_a_few_outlines_teach_masks(folder):
    arguments = ("evaluate", folder / "test", "-m", folder / "tree.npz", "--masks")
    figures = json.loads(run(*arguments, "--json").stdout)
    assert figures["images"] == 5
    assert figures["mask_map"] == 1
    assert figures["classes"]["tree"]["iou"] > 0.9
    assert "pixel IoU" in run(*arguments, "--fast").stdout


def test_a_model_of_learned_features_has_masks_too(folder, tmp_path):
    model = dpm.train(
        trees(tmp_path, 8, seed=0, segmented=4), "tree", features="mobilenet", parts=1
    )
    model.save(path := tmp_path / "tree.npz")
    figures = json.loads(run("evaluate", folder / "test", "-m", path, "--masks", "--json").stdout)
    assert figures["classes"]["tree"]["iou"] > 0.8


def test_masks_are_added_without_retraining(folder, tmp_path):
    trained = dpm.load_model(folder / "tree.npz")
    replace(trained, masks=None).save(bare := tmp_path / "bare.npz")
    result = run("detect", folder / "test", "-m", bare, "--masks", "-o", tmp_path / "out.txt")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "'tree' model has no masks" in result.stderr
    assert not (tmp_path / "out.txt").exists()

    assert run("train", folder / "train", "--add-masks", bare, "-o", bare).exit_code == 0
    again = dpm.load_model(bare)
    np.testing.assert_equal(vars(again.masks), vars(trained.masks))
    np.testing.assert_equal(vars(again.components[0]), vars(trained.components[0]))
    with pytest.raises(dpm.DpmError, match="no segmented objects"):
        dpm.add_masks(bare, dpm.load_dataset(trees(tmp_path / "plain", 2, 0, segmented=0)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_interface_gives_the_same_mask(folder, tmp_path):
    photo, detector = folder / "test" / "0.png", dpm.Detector(folder / "tree.npz")
    assert detector.detect(photo).mask is None
    found = detector.detect(photo, masks=True)
    assert (found.mask.shape, found.mask.dtype) == ((1, 150, 170), bool)
    assert (
        found[:0].mask.shape == detector.detect(photo, 99, masks=True).mask.shape == (0, 150, 170)
    )

    detect = ("detect", photo, "-m", folder / "tree.npz", "--masks", "--format")
    (entry,) = json.loads(run(*detect, "coco", "--draw", tmp_path).stdout)
    (line,) = json.loads(run(*detect, "jsonl").stdout)["detections"]
    for each in (entry, line):
        np.testing.assert_array_equal(coco_mask.decode(each["segmentation"]), found.mask[0])
    assert line["area"] == found.mask.sum()
    changed = (np.asarray(Image.open(tmp_path / "0.png")) != found.image).any(axis=2)
    assert changed[found.mask[0]].all()
    assert "no room for masks" in run(*detect, "voc").stderr


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_pixel_goes_to_the_more_confident_detection(folder, order):
    photo, tree = folder / "test" / "0.png", dpm.load_model(folder / "tree.npz")
    tree = replace(tree, context=None)
    slope, intercept = tree.calibration
    # This model is less sure, and claims all that is around the tree too.
    greedy = replace(
        tree,
        label="park",
        calibration=(slope, intercept - 1),
        masks=replace(tree.masks, roots=tree.masks.roots + 50),
    )
    (sure,), (wide,) = (dpm.Detector(m).detect(photo, masks=True).mask for m in (tree, greedy))
    assert (sure & wide).sum() > 1000 < (wide & ~sure).sum()
    both = dpm.Detector([tree, greedy][::order]).detect(photo, masks=True)
    assert both.label.tolist() == ["tree", "park"]
    np.testing.assert_array_equal(both.mask, [sure, wide & ~sure])


def test_a_class_in_another_letter_case_gets_its_masks(folder):
    tree = dpm.load_model(folder / "tree.npz")
    again = dpm.add_masks(replace(tree, label="Tree", context=None, masks=None), folder / "train")
    assert again.label == "Tree"
    np.testing.assert_equal(vars(again.masks), vars(tree.masks))


def test_a_mirror_image_teaches_the_mirrored_mask(folder):
    model = dpm.load_model(folder / "tree.npz")
    sample = dpm.load_dataset(folder / "train").samples[0]
    examples = mask_examples(model, "tree", ExactSearch([model], SizeRange()), sample)
    (outline,), truth = sample.read_masks().objects, np.zeros((150, 170), bool)
    truth[outline.slices] = outline.pixels

    def fits(example, image):
        rows, columns = example.y.astype(int), example.x.astype(int)
        return (image[np.ix_(rows, columns)] == example.on_object).mean() > 0.99

    kinds = {(fits(each, truth), fits(each, truth[:, ::-1])) for each in examples}
    assert kinds == {(True, False), (False, True)}


def test_colours_and_edges_correct_a_rough_prior():
    rng = np.random.default_rng(0)
    truth, prior = np.zeros((40, 40), bool), np.full((40, 40), -1.0, np.float32)
    truth[10:30, 10:30], prior[12:33, 13:34] = True, 1
    colours = np.where(truth[..., None], (200, 40, 40), (40, 90, 40)).astype(np.uint8)
    colours[tuple(rng.integers(13, 27, (2, 5)))] = (40, 90, 40)
    assert ((refine(prior, colours) > 0) != truth).sum() <= 5


def test_the_scores_of_a_case_worked_by_hand(tmp_path):
    square = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    annotations = [
        square | {"segmentation": {"size": [10, 40], "counts": [0, 100, 300]}},
        square
        | {"bbox": [20, 0, 10, 10], "segmentation": {"size": [10, 40], "counts": [200, 100, 100]}},
        square | {"bbox": [35, 0, 5, 10]},  # No mask, so its pixels count for nothing.
    ]
    Image.new("RGB", (40, 10)).save(tmp_path / "a.png")
    content = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "a"}]}
    (tmp_path / "a.json").write_text(json.dumps(content | {"annotations": annotations}))
    (sample,) = dpm.load_dataset(tmp_path / "a.json")

    cutouts = np.empty(3, object)
    for row, (left, width) in enumerate([(30, 10), (2, 10), (20, 4)]):
        cutouts[row] = Cutout(left, 0, np.ones((10, width), bool))
    confidence, unused = np.array([0.9, 0.8, 0.1]), np.zeros((3, 4))
    columns = unused, confidence, confidence, np.array(["a"] * 3), unused[:, 0], unused[:, None]
    tally = MaskTally(["a"])
    tally.add(sample, dpm.Detections(*columns, (40, 10), cutouts=cutouts))
    scores = tally.scores("all-point")
    assert scores.ap == {"a": 0.25}
    assert (scores.iou["a"], scores.background_iou) == pytest.approx((8 / 27, 8 / 27))


def test_the_bundled_person_is_cut_out():
    from skimage.data import astronaut

    found = dpm.Detector("person").detect(astronaut(), masks=True)
    assert found.mask[0, 120, 225]  # Her face.
    assert not found.mask[0, 20, 490]
