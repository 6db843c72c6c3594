"""One self-contained HTML page that explains an evaluation."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dpm.drawing.curves import save_curve
from dpm.errors import DpmError
from dpm.evaluation.mistakes import KINDS, Mistakes
from dpm.evaluation.summary import ClassEvaluation, Evaluation
from dpm.io.datasets.dataset import Dataset, Sample
from dpm.io.files import replacing
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import printable
from dpm.structures.boxes import centres, sizes

_PICTURES = 10
_PICTURE_SIDE = 200
_SURROUNDINGS = 1.5
"""A picture's side, in longer sides of its box."""
_LABELLED, _MISSED, _FALSE = "#22c55e", "#facc15", "#ef4444"

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #ccc; margin-top: 2em }
table { border-collapse: collapse }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #e5e5e5 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.note { background: #fef3c7; padding: .5em 1em }
.row { display: flex; flex-wrap: wrap; gap: 16px; align-items: flex-start }
.row > img { width: 420px; max-width: 100% }
.row > div { flex: 1 1 400px }
figure { margin: 0; width: 200px; font-size: 13px; overflow-wrap: anywhere }
"""


def save_report(evaluation: Evaluation, path: Path) -> None:
    """Write the page. It needs no other file, and has no scripts."""
    classes = with_progress(evaluation.classes.values(), "Report", len(evaluation.classes), "class")
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Evaluation of {_text(evaluation.dataset.subject)}</title>
<style>{_STYLE}</style>
<h1>{_text(evaluation.dataset.subject)}</h1>
<p>{evaluation.measure}, and COCO AP at IoU 0.5:0.95, in per cent.</p>
{"".join(f'<p class="note">{_text(note)}</p>' for note in evaluation.notes)}
{_table(evaluation.rows())}
{"".join(_section(each, evaluation.dataset) for each in classes)}
</html>
"""
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _section(evaluation: ClassEvaluation, dataset: Dataset) -> str:
    mistakes = Mistakes.of(evaluation, dataset)
    results, objects, label = evaluation.results, evaluation.objects, evaluation.label
    misses = [
        _figure(
            dataset.samples[objects.image[at]],
            label,
            objects.boxes[at],
            _MISSED,
            f"found only at score {score:z.2f}" if np.isfinite(score) else "never found",
        )
        for at, score in zip(mistakes.missed[:_PICTURES], mistakes.found_at, strict=False)
    ]
    alarms = [
        _figure(
            dataset.samples[results.image[at]],
            label,
            results.boxes[at],
            _FALSE,
            f"{kind}, score {results.score[at]:z.2f}",
        )
        for at, kind in zip(mistakes.false[:_PICTURES], mistakes.kind, strict=False)
    ]
    plot = io.BytesIO()
    save_curve(evaluation.curve, mistakes.best, plot)
    return f"""<section>
<h2>{_text(label)}: AP {100 * evaluation.ap:.1f}</h2>
<div class="row">
{_embedded(plot, "png", "precision against recall")}
<div>{_best_threshold(mistakes)}{_false_positives(mistakes)}</div>
</div>
<h3>Worst misses</h3>
<p>{len(mistakes.missed)} of {objects.to_find} objects are missed at the best threshold.
Yellow is the missed object, green another of its class.</p>
<div class="row">{"".join(misses)}</div>
<h3>Worst false alarms</h3>
<p>The highest scoring of {len(mistakes.false)}.
Red is the detection, green a labelled object of its class.</p>
<div class="row">{"".join(alarms)}</div>
</section>"""


def _best_threshold(mistakes: Mistakes) -> str:
    if (best := mistakes.best) is None:
        return "<p>No object was found, so no threshold is best.</p>"
    return (
        f"<p>The best threshold on the score is <b>{best.threshold:.4g}</b>, the dot: precision "
        f"{best.precision:.1%}, recall {best.recall:.1%}, F1 {best.f1:.3f}.</p>"
    )


def _false_positives(mistakes: Mistakes) -> str:
    rows: list[Sequence[object]] = [("false positives", "at the best threshold", "at any score")]
    for kind, meaning in KINDS.items():
        of_kind = mistakes.kind == kind
        rows.append((f"{kind}: {meaning}", (of_kind & mistakes.above_best).sum(), of_kind.sum()))
    return _table(rows)


def _figure(sample: Sample, label: str, box: np.ndarray, colour: str, caption: str) -> str:
    try:
        jpeg = io.BytesIO()
        _close_up(sample, label, box, colour).save(jpeg, "jpeg", quality=85)
        picture = _embedded(jpeg, "jpeg", caption)
    except DpmError:
        picture = "<p>The image cannot be read.</p>"
    return f"<figure>{picture}<figcaption>{_text(sample.name)}<br>{caption}</figcaption></figure>"


def _close_up(sample: Sample, label: str, box: np.ndarray, colour: str) -> Image.Image:
    """A square around `box`, which is outlined over the labelled objects of its class."""
    image = Image.fromarray(sample.read())
    side = float(np.clip(sizes(box).max() * _SURROUNDINGS, 1, max(image.size)))
    # The square stays inside the image where it fits, and is centred on it where it does not.
    slack = np.array(image.size) - side
    corner = np.where(slack < 0, slack / 2, np.clip(centres(box) - side / 2, 0, slack))
    square = (*corner.tolist(), *(corner + side).tolist())
    picture = image.crop(square).resize((_PICTURE_SIDE, _PICTURE_SIDE))
    pen = ImageDraw.Draw(picture)
    for outlined, ink in [*((each, _LABELLED) for each in sample.objects(label)[0]), (box, colour)]:
        placed = (outlined - np.tile(corner, 2)) * (_PICTURE_SIDE - 1) / side
        pen.rectangle(placed.tolist(), outline=ink, width=2)
    return picture


def _embedded(picture: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/{kind};base64,{encoded}">'


def _table(rows: Sequence[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line('th', rows[0])}{''.join(line('td', row) for row in rows[1:])}</table>"


def _text(value: object) -> str:
    return escape(printable(str(value)))
