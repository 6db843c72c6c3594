"""Reading the masks of COCO and VOC sets."""

import pickle

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference

from dpm.errors import DpmError
from dpm.io.datasets.layouts import load_dataset
from labelled_sets import HEIGHT, WIDTH, write, write_coco_objects, write_image, write_voc

LEFT, RIGHT, OUTSIDE = (10, 20, 40, 30), (50, 10, 90, 70), (200, 0, 230, 40)
OUTLINE = [10, 20, 40, 20, 40, 30, 10, 30]


def painted(*boxes):
    """Box k has the value k, and the first row is void."""
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    for number, (x1, y1, x2, y2) in enumerate(boxes, 1):
        pixels[y1:y2, x1:x2] = number
    pixels[0] = 255
    return pixels


def write_segmented_voc(root, boxes, pixels, mode="P"):
    objects = [("cat", box, False) for box in boxes]
    write_voc(root, {"a": objects, "plain": objects})
    path = write(root / "SegmentationObject" / "a.PNG", "")
    Image.fromarray(pixels).convert(mode).save(path)
    return path


def extents(sample):
    return [each and each.box for each in pickle.loads(pickle.dumps(sample)).read_masks().objects]


def test_every_form_of_coco_mask_stays_with_its_box(tmp_path):
    mask = painted(LEFT) == 1
    compressed = reference.encode(np.asfortranarray(mask, np.uint8))
    listed = [10 * HEIGHT + 20, *[10, HEIGHT - 10] * 29, 10, 60 * HEIGHT + 50]
    forms = [
        [OUTLINE],
        [OUTLINE, [70, 70, 80, 75]],
        OUTLINE,
        np.reshape(OUTLINE, (4, 2)).tolist(),
        compressed | {"counts": compressed["counts"].decode()},
        compressed | {"counts": listed},
        {"size": ["80", 100.0], "counts": list(map(str, listed))},
    ]
    dropped = {"bbox": [200, 0, 30, 40], "segmentation": [[0, 0, 9, 0, 9, 9]]}
    entries = [dropped, *({"segmentation": form} for form in [[], [[]], None, *forms])]
    [sample] = load_dataset(write_coco_objects(tmp_path, entries))
    assert sample.segmented
    assert extents(sample) == [None] * 3 + [LEFT] * 7
    objects, void = sample.read_masks()
    assert all(np.array_equal(each.full(WIDTH, HEIGHT), mask) for each in objects[3:])
    assert void is None

    [sample] = load_dataset(write_coco_objects(tmp_path, entries[:2]))
    assert not sample.segmented
    assert extents(sample) == [None]


def test_polygons_filled_in_their_own_rectangle_are_those_of_the_whole_image(tmp_path):
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    blobs = random.uniform(0, 80, (20, 2, 1, 2)) + random.uniform(15, 30, (20, 2, 12, 1)) * circle
    outlines = blobs.reshape(20, 2, -1).tolist()
    [sample] = load_dataset(write_coco_objects(tmp_path, [{"segmentation": o} for o in outlines]))
    for outline, cutout in zip(outlines, sample.read_masks().objects, strict=True):
        expected = reference.decode(reference.frPyObjects(outline, HEIGHT, WIDTH)).any(axis=2)
        assert np.array_equal(cutout.full(WIDTH, HEIGHT), expected)


def test_a_polygon_beside_the_image_is_empty(tmp_path):
    entries = [{"segmentation": [[110, 5, 130, 5, 130, 40]]}, {"segmentation": [[1, 2, 30, 40]]}]
    [sample] = load_dataset(write_coco_objects(tmp_path, entries))
    assert [each.area for each in sample.read_masks().objects] == [0, 0]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ("mask.png", "not a list of polygons"),
        ([[1, 2, 3, 4, 5]], "not a list of polygons"),
        ([[1, 2, 3, 4, 5, None]], "not a list of polygons"),
        ([[0, 0, 1e12, 0, 0, 1e12]], "far outside"),
        ([[1, 2] * 20_001], "limit of 20,000 corners"),
        ([[0, 0, 190, 0] * 5000], "longer than the limit"),
        ({"size": [HEIGHT, WIDTH], "counts": "55"}, "do not add up"),
        ({"size": [HEIGHT, WIDTH], "counts": "5oooo1"}, "do not add up"),
        ({"size": [10**6, 10**6], "counts": [0, 10**12]}, "not the image's height and width"),
        ({"size": [WIDTH, HEIGHT], "counts": [8000]}, "not the image's height and width"),
        ({"size": [HEIGHT, WIDTH], "counts": [5, 5]}, "do not add up"),
    ],
)
def test_a_damaged_coco_mask_spares_the_boxes(tmp_path, segmentation, cause):
    [sample] = load_dataset(write_coco_objects(tmp_path, [{}, {"segmentation": segmentation}]))
    assert len(sample.boxes) == 2
    with pytest.raises(DpmError, match=rf"labels\.json: .* annotation number 2: .*{cause}"):
        sample.read_masks()


@pytest.mark.parametrize("mode", ["P", "L"])
@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([LEFT, RIGHT], [LEFT, RIGHT]),
        ([RIGHT, LEFT], [RIGHT, LEFT]),
        ([RIGHT], [RIGHT]),
        ([OUTSIDE, LEFT, (0, 60, 52, 70)], [LEFT, None]),
    ],
)
def test_voc_instances_find_their_boxes(tmp_path, boxes, expected, mode):
    write_segmented_voc(tmp_path, boxes, painted(LEFT, RIGHT), mode)
    sample, plain = load_dataset(tmp_path)
    assert (sample.segmented, plain.segmented) == (True, False)
    assert extents(sample) == expected
    assert np.array_equal(sample.read_masks().void, painted() == 255)


def test_vocs_order_decides_between_like_boxes(tmp_path):
    first, second = (10, 10, 60, 60), (11, 11, 61, 61)
    write_segmented_voc(tmp_path, [second, first], painted(first, second))
    assert extents(load_dataset(tmp_path).samples[0]) == [first, second]


@pytest.mark.parametrize(
    ("rows", "mode", "kept", "cause"),
    [
        (40, "P", None, "the mask is 100 × 40, but its image is 100 × 80"),
        (80, "RGB", None, "pixels are RGB"),
        (80, "L", -40, "cannot read"),
    ],
)
def test_a_damaged_voc_mask_spares_the_boxes(tmp_path, rows, mode, kept, cause):
    path = write_segmented_voc(tmp_path, [LEFT], painted(LEFT)[:rows], mode)
    write(path, path.read_bytes()[:kept])
    sample, _ = load_dataset(tmp_path)
    with pytest.raises(DpmError, match=rf"a\.PNG: .*{cause}"):
        sample.read_masks()


@pytest.mark.parametrize("orientation", range(2, 9))
def test_masks_turn_upright_with_their_boxes(tmp_path, orientation):
    pixels = painted(LEFT)
    pixels[20:24, 10:17] = 255
    write_segmented_voc(tmp_path, [LEFT], pixels)
    write_image(tmp_path / "JPEGImages" / "plain.jpg", orientation=6)
    photo = write_image(tmp_path / "JPEGImages" / "a.jpg", orientation=orientation)
    with Image.open(photo) as image:
        exif = image.getexif()
    Image.fromarray(pixels).save(photo, "PNG", exif=exif)
    sample, _ = load_dataset(tmp_path)
    upright = sample.read()[..., 0]
    [cutout], void = sample.read_masks()
    assert np.array_equal(cutout.full(*upright.shape[::-1]), upright == 1)
    assert np.array_equal(void, upright == 255)
