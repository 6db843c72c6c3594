"""Writers of small data sets. A scene maps an image's name to its (label, box, difficult)."""

import json

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 100, 80
SCENE = {
    "a": [("cat", (10, 20, 50, 60), False), ("dög", (0, 0, 100, 80), False)],
    "b": [("cat", (5.5, 6.25, 70, 40), False)],
    "empty": [],
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_image(path, size=(WIDTH, HEIGHT), orientation=None, bright=None):
    """Black, but for the box `bright`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image, exif = Image.new("RGB", size), Image.Exif()
    if bright:
        image.paste("white", bright)
    if orientation:
        exif[0x0112] = orientation
    image.save(path, exif=exif if orientation else b"")
    return path


def voc_xml(objects, size=(WIDTH, HEIGHT), filename=""):
    body = "".join(
        f"<object><name>{label}</name>{'<difficult>1</difficult>' * difficult}<bndbox>"
        f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        "</bndbox></object>\n"
        for label, (x1, y1, x2, y2), difficult in objects
    )
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation><filename>{filename}</filename>{declared}\n{body}</annotation>"


def write_files(root, files):
    """A name with None gets a black image, one with a list or a dict gets JSON, and others text."""
    for name, content in files.items():
        if content is None:
            write_image(root / name)
        else:
            write(root / name, content if isinstance(content, str) else json.dumps(content))
    return root


def write_images(folder, scene):
    for name in scene:
        write_image(folder / f"{name}.jpg")


def write_flat(root, scene, images=".", annotations="."):
    write_images(root / images, scene)
    for name, objects in scene.items():
        write(root / annotations / f"{name}.xml", voc_xml(objects))
    return root


def write_siblings(root, scene):
    return write_flat(root, scene, "images", "annotations")


def write_voc(root, scene):
    return write_flat(root, scene, "JPEGImages", "Annotations")


def labels_of(scene):
    return sorted({label for objects in scene.values() for label, _, _ in objects})


def write_coco(root, scene, file="labels.json", images="."):
    write_images(root / images, scene)
    ids = {label: 10 * at for at, label in enumerate(labels_of(scene), 1)}
    document = {
        "images": [
            {"id": at, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
            for at, name in enumerate(scene, 7)
        ],
        "categories": [{"id": number, "name": label} for label, number in ids.items()],
        "annotations": [
            {
                "image_id": at,
                "category_id": ids[label],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "iscrowd": int(difficult),
            }
            for at, objects in enumerate(scene.values(), 7)
            for label, (x1, y1, x2, y2), difficult in objects
        ],
    }
    return write(root / file, json.dumps(document, ensure_ascii=False))


def write_coco_objects(root, entries, category=(), file="labels.json"):
    """One image, a.jpg, whose cats have these further keys."""
    path = write_coco(root, {"a": [("cat", (10, 20, 50, 60), False)] * len(entries)}, file)
    document = json.loads(path.read_bytes())
    document["categories"][0].update(category)
    for annotation, entry in zip(document["annotations"], entries, strict=True):
        annotation.update(entry)
    return write(path, json.dumps(document))


def write_yolo(root, scene):
    write_images(root / "train" / "images", scene)
    labels = labels_of(scene)
    for name, objects in scene.items():
        lines = [
            f"{labels.index(label)} {(x1 + x2) / 2 / WIDTH:.6f} {(y1 + y2) / 2 / HEIGHT:.6f} "
            f"{(x2 - x1) / WIDTH:.6f} {(y2 - y1) / HEIGHT:.6f}\n"
            for label, (x1, y1, x2, y2), _ in objects
        ]
        write(root / "train" / "labels" / f"{name}.txt", "".join(lines))
    return write(root / "data.yaml", f"train: ../train/images\nnames: {labels}\n")


def write_imglab(root, scene, file="boxes.xml"):
    write_images(root / "photos", scene)
    body = "".join(
        f"<image file='photos\\{name}.jpg'>"
        + "".join(
            f"<box top='{y1}' left='{x1}' width='{x2 - x1}' height='{y2 - y1}' "
            f"ignore='{difficult:d}'><label>{label}</label></box>\n"
            for label, (x1, y1, x2, y2), difficult in objects
        )
        + "</image>\n"
        for name, objects in scene.items()
    )
    return write(root / file, f"<dataset><images>\n{body}</images></dataset>")


def scene_of(dataset):
    return {
        sample.name: [
            (label, tuple(box), difficult)
            for label, box, difficult in zip(
                *map(np.ndarray.tolist, (sample.labels, sample.boxes, sample.difficult)),
                strict=True,
            )
        ]
        for sample in dataset
    }
