"""Random models and generated pictures, for tests that need no public data."""

import json
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from dpm.features.extractor import HOG, HOG_WITH_COLOUR
from dpm.io.datasets.dataset import Dataset, Sample
from dpm.model.grammar import RIGID, Grammar
from dpm.model.star import Component, Model


def random_model(rng, roots=((4, 7), (8, 3)), parts=3, channels=32, label="thing", **settings):
    extractor = HOG if channels == HOG.channels else HOG_WITH_COLOUR
    components = [
        Component(
            root=rng.normal(0, 0.05, (rows, columns, channels)),
            parts=rng.normal(0, 0.05, (parts, 6, 6, channels)),
            anchors=rng.integers(0, (2 * columns - 5, 2 * rows - 5), (parts, 2)),
            deformation=rng.uniform((0.001, -0.02) * 2, (0.05, 0.02) * 2, (parts, 4)),
            bias=rng.normal(-1, 0.1, 2),
            box_regression=rng.normal(0, 0.01, (4, 2 * parts + 3)),
        )
        for rows, columns in roots
    ]
    return Model(label, tuple(components), extractor=extractor, **settings)


def random_grammar(rng, label="thing", **settings):
    """A rigid top, a middle that is one of two stars or hidden, and a foot or an occluder."""

    def star(root, parts=0, size=(6, 6)):
        [plain] = random_model(rng, [root], parts).components
        return replace(plain, parts=rng.normal(0, 0.05, (parts, *size, 32)), bias=plain.bias + 1)

    top, middle = star((4, 7), 2, (8, 7)), star((3, 5), 1, (4, 9))
    stars = top, middle, star((3, 4), 2), star((3, 3)), star((3, 7)), star((4, 4), 1)
    deformation = rng.uniform((0.01, -0.02) * 2, (0.05, 0.02) * 2, (4, 3, 4))
    deformation[0] = RIGID, 0, RIGID, 0
    grammar = Grammar(
        choices=np.array([[0, 0, 0], [1, 2, 3], [4, 4, 4], [5, 5, 5]]),
        deformation=deformation,
        occluders=np.isin(range(6), [3, 5]),
        uses=np.array([[1, 0, 0, 1], [1, 1, 0, 1], [1, 1, 1, 0]]),
        anchors=np.array([[(0, 0), (1, 4), (0, y), (2, y)] for y in (4, 7, 7)]),
        windows=np.array([[7, 4], [7, 7], [7, 10]]),
        bias=rng.normal([[-1], [-1.7], [-1.2]], 0.1, (3, 2)),
    )
    return Model(label, stars, grammar=grammar, **settings)


def random_image(rng, height, width):
    return rng.integers(0, 256, (height, width, 3), np.uint8)


def _stamp(pen, kind, x, y, radius):
    box = [x - radius, y - radius, x + radius, y + radius]
    if kind == 0:
        pen.ellipse(box, outline="white", width=2)
    elif kind == 1:
        pen.line(box, "white", 2)
        pen.line([box[0], box[3], box[2], box[1]], "white", 2)
    elif kind == 2:
        pen.rectangle(box, outline="white", width=2)
    else:
        pen.regular_polygon((x, y, radius + 1), 3, outline="white", width=2)


def constellations(folder, count, seed, labels=("sign",)):
    """Pictures of a deformable object: four small shapes that wander about their corners.

    Each picture also holds the same shapes in other orders, which only fine detail tells apart.
    """
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    orders = [[0, 1, 2, 3], [3, 2, 1, 0], [1, 0, 2, 3], [0, 1, 3, 2]]
    samples = []
    for number in range(count):
        picture = Image.fromarray(rng.integers(60, 80, (200, 200, 3), np.uint8))
        pen, boxes = ImageDraw.Draw(picture), []
        for place, order in zip(rng.permutation(4), orders, strict=False):
            side = rng.uniform(62, 76)
            corner = np.array(divmod(place, 2)) * 100 + rng.uniform(8, 16, 2)
            boxes.append([*corner, *corner + side])
            for at, kind in enumerate(order):
                centre = np.array(divmod(at, 2)) * 0.54 + 0.23 + rng.uniform(-0.17, 0.17, 2)
                _stamp(pen, kind, *(corner + side * centre).tolist(), side * 0.065)
        picture.save(path := folder / f"{number}.png", compress_level=1)
        objects = np.array(boxes[: len(labels)]), np.array(labels), np.zeros(len(labels), bool)
        samples.append(Sample(str(number), path, *objects))
    return Dataset(folder, tuple(samples))


def stick_figure(rng, side):
    """(5, 2): a head, a chest, a foot and two hands that swing, in a picture of that side."""
    size, chest = rng.uniform(0.9, 1.1), side / 2 + rng.uniform(-8, 8, 2)
    angles = np.radians([-90, 0, 90, 180, 0] + rng.uniform(-1, 1, 5) * (10, 0, 15, 50, 50))
    lengths = size * np.array([30, 0, 48, 42, 42])
    return chest + lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def draw_figures(rng, figures, size):
    picture = Image.fromarray(rng.integers(40, 90, (size[1], size[0], 3), np.uint8))
    pen = ImageDraw.Draw(picture)
    for _ in range(4):
        start = rng.uniform(0, size)
        pen.line([*start, *start + rng.uniform(-25, 25, 2)], "grey", 3)
    for points in np.asarray(figures) - 0.5:
        for point in points:
            pen.line([*points[1], *point], "white", 3)
        pen.circle(points[0].tolist(), 8, "orange")
        for hand in points[3:]:
            pen.circle(hand.tolist(), 4, "cyan")
    return np.asarray(picture)


def stick_figures(folder, count, seed):
    """A COCO keypoint file, which is returned, and its pictures. Some points are unlabelled."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(count):
        points = stick_figure(rng, 140)
        Image.fromarray(draw_figures(rng, [points], (140, 140))).save(folder / f"{number}.png")
        labels = np.column_stack([points, np.full(5, 2)]) * (np.arange(5) != number % 20)[:, None]
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
        images.append({"id": number, "file_name": f"{number}.png", "width": 140, "height": 140})
        annotations.append(
            {
                "image_id": number,
                "category_id": 7,
                "bbox": box,
                "keypoints": labels.ravel().tolist(),
            }
        )
    names = ["head", "chest", "foot", "right_hand", "left_hand"]
    category = {"id": 7, "name": "figure", "keypoints": names}
    content = {"images": images, "annotations": annotations, "categories": [category]}
    (path := folder / "figures.json").write_text(json.dumps(content))
    return path


def write_xml(dataset):
    """Put an annotation file beside each image."""
    sides = ("xmin", "ymin", "xmax", "ymax")
    for sample in dataset:
        objects = [
            f"<object><name>{label}</name><bndbox>"
            + "".join(f"<{side}>{at}</{side}>" for side, at in zip(sides, box, strict=True))
            + "</bndbox></object>"
            for label, box in zip(sample.labels, sample.boxes + np.array([1, 1, 0, 0]), strict=True)
        ]
        sample.image.with_suffix(".xml").write_text(f"<annotation>{''.join(objects)}</annotation>")
