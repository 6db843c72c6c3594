"""Options that several commands share. Each passes the argument of its own name."""

from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(readable=False, path_type=Path)
"""Click does not check it, so a bad file gets our own message and does not stop the others."""
FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)
ADAPTS = "  [default: from the data]"


def _all_of(*decorators: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _memory(default: float) -> Callable:
    return click.option(
        "--memory", metavar="GB", default=default, show_default=True, help="The memory budget."
    )


models = click.option(
    "-m",
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    help="A bundled model's name, a .npz or voc-release5 .mat file, or a folder of models. "
    "Repeat it for several.",
)
jobs = click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="How many threads to use.  [default: one per core]",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address. Its workers must see the same files.",
)
fast = click.option(
    "--fast",
    is_flag=True,
    help="Score only the promising windows. That is faster, and misses a few weak objects.",
)
force = click.option(
    "--force", is_flag=True, help="Also replace files that are not dpm's own earlier output."
)
dataset = click.argument("path", metavar="DATASET", type=PATH)
split = click.option(
    "--split", metavar="NAME", help="The part of the data set to use, such as trainval or test."
)
context = click.option(
    "--context/--no-context",
    default=True,
    help="Whether confidences follow the place, the size and the other classes of a set.",
)
figures = _all_of(
    click.option("--plot", metavar="FILE", type=PATH, help="Draw the curves: .png, .svg or .pdf."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON, with shares as fractions."),
)
training = _all_of(
    click.option(
        "--features",
        type=click.Choice(["hog", "mobilenet", "dinov2"]),
        default="hog",
        show_default=True,
        help="The last two add a pretrained network's features, and need the extra `learned`.",
    ),
    click.option(
        "--backgrounds", metavar="DIR", type=PATH, help="Extra photos without the objects."
    ),
    click.option("-C", "c", type=float, help="The SVM's cost of an error." + ADAPTS),
    click.option(
        "--mirror/--no-mirror",
        default=None,
        help="Whether an object's mirror image is the object too." + ADAPTS,
    ),
    _memory(4.0),
    click.option(
        "--seed", default=0, show_default=True, help="The same seed gives the same model."
    ),
)
detecting = _all_of(
    click.argument("paths", metavar="PATH...", nargs=-1, required=True),
    click.option(
        "--min-confidence",
        metavar="P",
        type=click.FloatRange(0, 1),
        help="Report the detections whose confidence, from 0 to 1, reaches this. Lower it to find "
        "more; raise it for fewer false alarms.  [default: each model's own; see `dpm show`]",
    ),
    click.option(
        "-t",
        "--threshold",
        metavar="SCORE",
        type=float,
        help="Cut by raw score, in place of the default confidence. Scores are unbounded margins, "
        "not probabilities: go lower (to -1.1, or -2 for poses) to find more.",
    ),
    click.option(
        "--overlap",
        metavar="SHARE",
        type=click.FloatRange(0, 1),
        help="Drop a box when a better one of its class covers more than this share of it. "
        "Raise it for crowds.  [default: each model's own]",
    ),
    click.option(
        "--min-size",
        metavar="PIXELS",
        type=click.IntRange(min=1),
        help="The smallest objects to look for, as the square root of their area. "
        "Small values enlarge the image, which takes longer.",
    ),
    click.option(
        "--max-size",
        metavar="PIXELS",
        type=click.IntRange(min=1),
        help="The largest objects to look for.",
    ),
    click.option(
        "--track",
        is_flag=True,
        help="Give each object in a video an id that lasts from frame to frame. A folder of "
        "numbered frames is then a video, and counts gives the number of distinct objects.",
    ),
    click.option(
        "--every",
        metavar="N",
        type=click.IntRange(min=1),
        default=1,
        help="Search only one in N frames of a video.",
    ),
    click.option(
        "--format",
        "output_format",
        type=click.Choice(["table", "csv", "counts", "jsonl", "coco", "voc", "deeplabcut"]),
        default="table",
        show_default=True,
        help="How to write the results. For a spreadsheet, csv has a row for each detection, and "
        "counts has a row for each image. deeplabcut is for poses.",
    ),
    click.option(
        "-o",
        "--output",
        metavar="OUT",
        type=PATH,
        help="Write the results to this file; for voc with several classes, to this folder.",
    ),
    click.option(
        "--ids-from",
        metavar="FILE",
        type=PATH,
        help="For coco: take image and category ids from this COCO ground truth.",
    ),
    click.option(
        "--draw",
        metavar="DIR",
        type=FOLDER,
        help="Save each input in this folder, with what was found drawn on it.",
    ),
    click.option(
        "--blur", is_flag=True, help="With --draw, blur the objects instead of marking them."
    ),
    click.option(
        "--crops",
        metavar="DIR",
        type=FOLDER,
        help="Save each detection as a picture of its own, in DIR/CLASS.",
    ),
    click.option(
        "--labels",
        metavar="DIR",
        type=FOLDER,
        help="Save the detections as a data set, to correct and to train on. Images outside DIR "
        "are copied into it. Corrected labels are never replaced.",
    ),
    click.option(
        "--labels-format",
        type=click.Choice(["voc", "yolo", "coco"]),
        help="The format of --labels.  [default: the one that DIR has, or voc; coco for poses]",
    ),
    force,
)


def field(suffix: str) -> Callable:
    """Give the options of stereo and flow, whose standard format has this suffix."""
    return _all_of(
        click.option(
            "-o",
            "--output",
            metavar="OUT",
            type=PATH,
            required=True,
            help=f"The file to write: {suffix} or .npy for the numbers, or .png for a picture.",
        ),
        click.option(
            "--shrink",
            metavar="N",
            type=click.IntRange(min=1),
            help="Match at 1/N of the size, which is faster and coarser. The result has the full "
            "size.  [default: the least that fits in --memory]",
        ),
        _memory(2.0),
        click.option(
            "--parameters", metavar="FILE", type=PATH, help="Use parameters that you have learned."
        ),
        force,
    )
