"""Evaluate a set of models on VOC2007, and keep their detections so that they can be rescored."""

import json
import logging
from pathlib import Path

import click

import dpm
from dpm.batch import Search, detect_files
from dpm.cli import options
from dpm.evaluation.evaluate import prepare_detector
from dpm.files import replacing
from dpm.model.star import FULL_RECALL_THRESHOLD


@click.command()
@click.argument("voc", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@options.models
@click.option("--split", default="test", show_default=True)
@options.jobs
@options.scheduler
def main(
    voc: Path,
    out: Path,
    models: tuple[str, ...],
    split: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Write table.txt, table.json, curves.png and results/CLASS.txt in the folder OUT.

    With no -m, the bundled models are used. To score the detections again, run
    `dpm evaluate VOC --results OUT/results`.
    """
    logging.basicConfig(format="%(message)s")
    results = out / "results"
    try:
        results.mkdir(parents=True, exist_ok=True)
        dataset = dpm.load_dataset(voc, split)
        detector, labels = prepare_detector(
            models or None, dataset, threads=jobs, scheduler=scheduler
        )
        all_read = detect_files(
            Search(detector, FULL_RECALL_THRESHOLD),
            [sample.image for sample in dataset],
            output_format="voc",
            output=results,
        )
        evaluation = dpm.evaluate(None, dataset, results=results, classes=labels)
        click.echo(evaluation)
        tables = {"table.txt": evaluation, "table.json": json.dumps(evaluation.as_dict(), indent=2)}
        for name, table in tables.items():
            with replacing(out / name) as draft:
                draft.write_text(f"{table}\n", encoding="utf-8")
        evaluation.save_plot(out / "curves.png")
    except (dpm.DpmError, OSError) as error:
        raise click.ClickException(str(error)) from error
    raise SystemExit(0 if all_read else 1)


if __name__ == "__main__":
    main()
