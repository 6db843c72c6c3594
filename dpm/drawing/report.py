"""One self-contained HTML page that explains an evaluation."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from dpm.drawing.close_ups import FALSE, MISSED, CloseUps
from dpm.drawing.curves import save_curve
from dpm.errors import DpmError
from dpm.evaluation.matching import Objects
from dpm.evaluation.mistakes import KINDS, Mistakes
from dpm.evaluation.summary import ClassEvaluation, Evaluation, tables
from dpm.io import outputs
from dpm.io.datasets.dataset import Dataset, Sample
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import printable

_PICTURES = 10
_MISCOUNTED_IMAGES = 5

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #ccc; margin-top: 2em }
table { border-collapse: collapse; margin-bottom: 1.5em }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #e5e5e5 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.note { background: #fef3c7; padding: .5em 1em }
.row { display: flex; flex-wrap: wrap; gap: 16px; align-items: flex-start }
.row > img { width: 420px; max-width: 100% }
.row > div { flex: 1 1 400px }
figure { margin: 0; width: 200px; font-size: 13px; overflow-wrap: anywhere }
"""


def save_report(evaluation: Evaluation, path: Path, force: bool = False) -> None:
    """Write the page. It needs no other file, and has no scripts."""
    outputs.claim([path], outputs.REPORT, force)
    dataset, every = evaluation.dataset, Objects.of(evaluation.dataset)
    classes = with_progress(evaluation.classes.values(), "Report", len(evaluation.classes), "class")
    figures = (
        f"<p>{_text(title)}.</p>{_table(rows)}" for title, rows in tables(evaluation).items()
    )
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Evaluation of {_text(dataset.subject)}</title>
<style>{_STYLE}</style>
<h1>{_text(dataset.subject)}</h1>
{"".join(f'<p class="note">{_text(note)}</p>' for note in evaluation.notes)}
{"".join(figures)}
{"" if evaluation.confusions else "<p>No counted detection is on another class.</p>"}
{"".join(_section(each, Mistakes.of(each, every), dataset) for each in classes)}
</html>
"""
    with outputs.writing(path, outputs.REPORT, force) as draft:
        draft.write_text(page, encoding="utf-8")


def _section(evaluation: ClassEvaluation, mistakes: Mistakes, dataset: Dataset) -> str:
    plot = io.BytesIO()
    save_curve(evaluation, mistakes.best, plot)
    oriented = evaluation.results.corners is not None and np.isfinite(evaluation.results.corners)
    close_ups = CloseUps(evaluation.label, oriented=bool(np.any(oriented)))
    return f"""<section>
<h2>{_text(evaluation.label)}: AP {100 * evaluation.ap:.1f}</h2>
<div class="row">
{_embedded(plot, "png", "precision against recall")}
<div>{_best_confidence(mistakes)}{_false_positives(evaluation, mistakes)}</div>
</div>
{_worst_counts(evaluation, dataset)}
{_worst_misses(evaluation, mistakes, dataset, close_ups)}
{_worst_false_alarms(evaluation, mistakes, dataset, close_ups)}
</section>"""


def _best_confidence(mistakes: Mistakes) -> str:
    if (best := mistakes.best) is None:
        return "<p>No object was found at any confidence.</p>"
    # A results file from another tool may hold scores that the option would not take.
    name = "<code>--min-confidence" if 0 <= best.threshold <= 1 else "a score of <code>"
    return (
        f"<p>The best cut is {name} <b>{best.threshold}</b></code>, with precision "
        f"{best.precision:.1%}, recall {best.recall:.1%} and F1 {best.f1:.1%}.</p>"
    )


def _false_positives(evaluation: ClassEvaluation, mistakes: Mistakes) -> str:
    confidence = evaluation.results.confidence[mistakes.false]
    cuts = {
        "as counted": evaluation.counts.min_confidence,
        "at the best cut": mistakes.best.threshold if mistakes.best else -np.inf,
        "at any confidence": -np.inf,
    }
    rows: list[Sequence[object]] = [("false positives", *cuts)]
    for kind, meaning in KINDS.items():
        own = confidence[mistakes.kind == kind]
        rows.append((f"{kind}: {meaning}", *((own >= cut).sum() for cut in cuts.values())))
    return _table(rows)


def _worst_counts(evaluation: ClassEvaluation, dataset: Dataset) -> str:
    counts = evaluation.counts
    errors = np.abs(counts.shown - counts.labelled)
    worst = np.argsort(-errors, kind="stable")[: min(_MISCOUNTED_IMAGES, np.count_nonzero(errors))]
    rows = [(dataset.samples[at].name, counts.labelled[at], counts.shown[at]) for at in worst]
    return f"""<h3>Worst counts</h3>
<p>The count is right in {np.count_nonzero(errors == 0)} of {len(errors)} images.</p>
{_table([("image", "labelled", "shown"), *rows]) if rows else ""}"""


def _worst_misses(
    evaluation: ClassEvaluation, mistakes: Mistakes, dataset: Dataset, close_ups: CloseUps
) -> str:
    objects, figures = evaluation.objects, []
    for at, confidence in zip(mistakes.missed[:_PICTURES], mistakes.found_at, strict=False):
        sample = dataset.samples[objects.image[at]]
        corners = None if sample.corners is None else sample.corners[objects.row[at]]
        found = np.isfinite(confidence)
        caption = f"found only at confidence {confidence:z.2f}" if found else "never found"
        figures.append(_figure(close_ups, sample, objects.boxes[at], corners, MISSED, caption))
    legend = "A missed object is yellow, and the others of its class are green."
    return f"""<h3>Worst misses</h3>
<p>{len(mistakes.missed)} of {objects.to_find} objects are missed. {legend if figures else ""}</p>
<div class="row">{"".join(figures)}</div>"""


def _worst_false_alarms(
    evaluation: ClassEvaluation, mistakes: Mistakes, dataset: Dataset, close_ups: CloseUps
) -> str:
    results, figures = evaluation.results, []
    for at, kind in zip(mistakes.false[:_PICTURES], mistakes.kind, strict=False):
        sample = dataset.samples[results.image[at]]
        corners = None if results.corners is None else results.corners[at]
        caption = f"{kind} at {results.confidence[at]:z.2f}"
        figures.append(_figure(close_ups, sample, results.boxes[at], corners, FALSE, caption))
    legend = (
        f"These are the most confident of {len(mistakes.false)}. "
        "A detection is red, and the labelled objects of its class are green. "
        "Under each are the kind of mistake and the confidence."
    )
    return f"""<h3>Worst false alarms</h3>
<p>{legend if figures else "There are none."}</p>
<div class="row">{"".join(figures)}</div>"""


def _figure(
    close_ups: CloseUps,
    sample: Sample,
    box: np.ndarray,
    corners: np.ndarray | None,
    colour: str,
    caption: str,
) -> str:
    try:
        jpeg = io.BytesIO()
        close_ups.draw(sample, box, corners, colour).save(jpeg, "jpeg", quality=85)
        picture = _embedded(jpeg, "jpeg", caption)
    except DpmError:
        picture = "<p>The image cannot be read.</p>"
    return f"<figure>{picture}<figcaption>{_text(sample.name)}<br>{caption}</figcaption></figure>"


def _embedded(picture: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/{kind};base64,{encoded}">'


def _table(rows: Sequence[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line('th', rows[0])}{''.join(line('td', row) for row in rows[1:])}</table>"


def _text(value: object) -> str:
    return escape(printable(str(value)))
