"""Train with no options on small sets cut from VOC2007, beside dlib's trainer."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from lxml import etree
from lxml.builder import E
from PIL import Image

import dpm
from dpm.structures.boxes import sizes

_IMAGES = 60
# dlib refuses a set with a box that its one window cannot match, so it gets such boxes as ignored.
_DLIB_ASPECT_SPREAD, _DLIB_SMALLEST_SIDE = 1.5, 22
_DLIB = """
import dlib, json, sys
xml, cost, model, *images = sys.argv[1:]
options = dlib.simple_object_detector_training_options()
options.C, options.add_left_right_image_flips, options.num_threads = float(cost), True, 1
options.detection_window_size = 64 * 64
dlib.train_simple_object_detector(xml, model, options)
upsampling = dlib.simple_object_detector(model).upsampling_amount
detector = dlib.fhog_object_detector(model)
found = [detector.run(dlib.load_rgb_image(image), upsampling, -1.5) for image in images]
row = lambda box, score, _: [score, box.left(), box.top(), box.right(), box.bottom()]
print(json.dumps([list(map(row, *each)) for each in found]))
"""


def is_flock(boxes):
    return len(boxes) >= 2


def is_standing(boxes):
    width, height = sizes(boxes).T
    return len(boxes) and (height > 2 * width).all()


# Name: the class, which images qualify by their boxes, and how much they are shrunk.
CUTS = {
    "small, crowded sheep": ("sheep", is_flock, 2),
    "standing people": ("person", is_standing, 1),
}


def cut(dataset, label, qualifies, shrink, folder):
    samples = []
    for sample in dataset:
        boxes, difficult = sample.objects(label)
        if len(samples) < _IMAGES and qualifies(boxes[~difficult]):
            Image.open(sample.image).reduce(shrink).save(path := folder / f"{sample.name}.png")
            labels = np.full(len(boxes), label)
            samples.append(dpm.Sample(sample.name, path, boxes / shrink, labels, difficult))
    return dpm.Dataset(folder, tuple(samples))


def write_imglab(dataset, path):
    usual = np.median(np.concatenate([np.divide(*sizes(sample.boxes).T) for sample in dataset]))
    images = E.images()
    for sample in dataset:
        images.append(image := E.image(file=str(sample.image)))
        for box, difficult in zip(sample.boxes.round().astype(int), sample.difficult, strict=True):
            width, height = sizes(box).clip(1)
            odd = abs(np.log(width / height / usual)) > np.log(_DLIB_ASPECT_SPREAD)
            place = {"left": box[0], "top": box[1], "width": width, "height": height}
            if difficult or odd or width * height < _DLIB_SMALLEST_SIDE**2:
                place["ignore"] = 1
            image.append(E.box({name: str(value) for name, value in place.items()}))
    path.write_bytes(etree.tostring(E.dataset(images)))


def dlib_ap(python, cost, training, test, label, folder):
    write_imglab(training, folder / "boxes.xml")
    arguments = [folder / "boxes.xml", str(cost), folder / "dlib.svm", *(s.image for s in test)]
    found = json.loads(subprocess.check_output([python, "-c", _DLIB, *arguments]))
    lines = [
        f"{sample.name} {score} {' '.join(str(side + 1) for side in box)}\n"
        for sample, detections in zip(test, found, strict=True)
        for score, *box in detections
    ]
    (results := folder / f"{label}.txt").write_text("".join(lines))
    return dpm.evaluate(None, test, results=results).map


@click.command()
@click.argument("voc", type=click.Path(exists=True, path_type=Path))
@click.option("--dlib", metavar="PYTHON", help="A Python that has dlib.")
@click.option("--only-dlib", is_flag=True)
def main(voc, dlib, only_dlib):
    """Each set takes up to 60 images from trainval, and as many from test."""
    splits = [dpm.load_dataset(voc, split) for split in ("trainval", "test")]
    for title, (label, *rule) in CUTS.items():
        with tempfile.TemporaryDirectory() as name:
            training, test = (cut(split, label, *rule, Path(name)) for split in splits)
            click.echo(f"{title}: {len(training)} images, {training.classes[label]} boxes")
            if not only_dlib:
                start = time.perf_counter()
                model = dpm.train(training, label)
                taken = time.perf_counter() - start
                exact, fast = (100 * dpm.evaluate(model, test, fast=f).map for f in (False, True))
                click.echo(f"  dpm: AP {exact:.1f}, or {fast:.1f} with --fast; in {taken:.0f} s")
            for cost in (1, 5, 25) if dlib else ():
                ap = dlib_ap(dlib, cost, training, test, label, Path(name))
                click.echo(f"  dlib, C = {cost}: AP {100 * ap:.1f}")


if __name__ == "__main__":
    main()
