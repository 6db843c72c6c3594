"""Evaluate a set of models on VOC2007, alone and with their context, in one resumable pass."""

import hashlib
import json
import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

import dpm
from dpm.cli import options
from dpm.detection.model_sets import complete_sets, rescored
from dpm.evaluation.matching import Outcome
from dpm.evaluation.notes import Notes
from dpm.evaluation.scoring import Cuts, score
from dpm.io.files import replacing
from dpm.io.results.reader import Results
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.runtime.progress import with_progress

_CHUNK = 250


def detect_both_ways(detector, sample):
    pixels = sample.read()
    found = detector.detect_alone(pixels, FULL_RECALL_THRESHOLD)
    found = replace(found, parts=found.parts[:, :0].copy())
    return found, rescored(found, complete_sets(detector.models), pixels)


def evaluation(found, models, dataset):
    image = np.repeat(np.arange(len(found)), [len(each) for each in found])
    every = dpm.Detections.joined(found)
    results = Results(image, every.xyxy, every.confidence)
    by_class = {model.label: results[every.label == model.label] for model in models}
    cuts = Cuts.of_models({model.label: model for model in models})
    return score(dataset, by_class, cuts, "11-point", Notes())


def reliability(classes):
    """Say how often the detections are right at several confidences."""
    confidence = np.concatenate([each.results.confidence for each in classes])
    outcome = np.concatenate([each.outcome for each in classes])
    for middle in (0.2, 0.5, 0.8):
        near = (abs(confidence - middle) <= 0.05) & (outcome != Outcome.IGNORED)
        if len(right := outcome[near] == Outcome.TRUE):
            yield f"confidence {middle} ± 0.05: {right.mean():.1%} of {len(right)} are right"


@click.command()
@click.argument("voc", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@options.models
@click.option("--split", default="test", show_default=True)
@options.fast
@options.jobs
@options.scheduler
def main(voc, out, models, split, fast, jobs, scheduler):
    """Write tables and curves in the folder OUT. With no -m, the bundled models are used."""
    dataset = dpm.load_dataset(voc, split)
    detector = dpm.Detector(models or None, jobs, fast, scheduler=scheduler, context=False)
    run = hashlib.sha256(pickle.dumps((detector.models, voc, split, fast))).hexdigest()[:12]
    pairs = []
    for start in with_progress(range(0, len(dataset), _CHUNK), "Detecting", None, "chunk"):
        if not (chunk := out / "chunks" / f"{run}-{start}.pickle").exists():
            samples = dataset.samples[start : start + _CHUNK]
            found = list(detector.workers.map(partial(detect_both_ways, detector), samples))
            with replacing(chunk) as draft:
                draft.write_bytes(pickle.dumps(found))
        pairs += pickle.loads(chunk.read_bytes())

    names = ["alone", "context"] if complete_sets(detector.models) else ["alone"]
    for name, found in zip(names, zip(*pairs, strict=True), strict=False):
        result = evaluation(found, detector.models, dataset)
        lines = [name, str(result), *reliability(result.classes.values())]
        if "person" in result.classes:
            precision = result.classes["person"].curve.precision_at(np.array(0.2))
            lines.append(f"person, precision at 20% recall: {precision:.1%}")
        click.echo(table := "\n".join(lines) + "\n")
        (out / f"{name}.txt").write_text(table, encoding="utf-8")
        (out / f"{name}.json").write_text(json.dumps(result.as_dict(), indent=2))
        result.save_plot(out / f"{name}.png")


if __name__ == "__main__":
    main()
