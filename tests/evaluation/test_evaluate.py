"""`dpm.evaluate`, `dpm evaluate` and its report."""

import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lxml.html
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import dpm
from dpm.cli import main
from dpm.evaluation.matching import Objects
from dpm.evaluation.mistakes import Mistakes
from dpm.model.loading import load_models

DETECTIONS = """\
a 0.9 1 1 20 20
a 0.8 1 1 20 19
a 0.7 61 61 80 80
a 0.6 11 1 30 20
a 0.5 31 31 50 50
a 0.4 81 1 99 20
b 0.3 1 1 20 20
"""
"""Right, duplicate, on a difficult cat, badly placed, on the dog, on nothing, right."""


def write_voc(folder, cat="cat"):
    images = {
        "a": [(cat, 1, 0), ("dog", 31, 0), (cat, 61, 1)],
        "b": [(cat, 1, 0), ("bird", 31, 1)],
    }
    folder.mkdir()
    for name, objects in images.items():
        Image.new("RGB", (100, 100), "grey").save(folder / f"{name}.png")
        listed = "".join(
            f"<object><name><![CDATA[{label}]]></name><difficult>{difficult}</difficult><bndbox>"
            f"<xmin>{at}</xmin><ymin>{at}</ymin><xmax>{at + 19}</xmax><ymax>{at + 19}</ymax>"
            "</bndbox></object>"
            for label, at, difficult in objects
        )
        (folder / f"{name}.xml").write_text(f"<annotation>{listed}</annotation>")
    return folder


@pytest.fixture
def pets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cat.txt").write_text(DETECTIONS)
    return dpm.load_dataset(write_voc(Path("pets")))


@pytest.fixture
def car(shared):
    return shared / "release5" / "car_final.mat"


@pytest.fixture
def streets(shared, tmp_path):
    """A VOC folder with two test images of cars."""
    voc, names = tmp_path / "voc", []
    for sample in dpm.load_dataset(shared / "voc2007-small", "test"):
        if len(names) < 2 and not sample.objects("car")[1].all():
            names.append(sample.name)
            for file in (f"JPEGImages/{sample.name}.jpg", f"Annotations/{sample.name}.xml"):
                (voc / file).parent.mkdir(parents=True, exist_ok=True)
                (voc / file).write_bytes((shared / "voc2007-small" / file).read_bytes())
    (voc / "ImageSets/Main").mkdir(parents=True)
    (voc / "ImageSets/Main/test.txt").write_text("\n".join(names))
    return dpm.load_dataset(voc, "test")


def run(*arguments, command="evaluate"):
    return CliRunner().invoke(main, [command, *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(("rule", "ap"), [("11-point", (6 + 5 / 3) / 11), ("all-point", 2 / 3)])
def test_the_output_names_its_rule_and_overlap(pets, rule, ap):
    arguments = ["pets", "--results", "cat.txt", "--class", "cat"]
    arguments += [] if rule == "11-point" else ["--rule", rule]
    _, measure, _, _, row, *_ = run(*arguments).stdout.splitlines()
    assert measure.startswith(rule) and "at IoU 0.5;" in measure
    assert row.split()[:5] == ["cat", "2", "7", "100.0", f"{100 * ap:.1f}"]
    figures = json.loads(run(*arguments, "--json").stdout)
    assert figures["map"] == figures["classes"]["cat"]["ap"] == pytest.approx(ap)
    assert (figures["rule"], figures["overlap"]) == (rule, 0.5)


def test_the_mean_leaves_out_a_class_with_only_difficult_objects(pets):
    Path("dog.txt").touch()
    Path("bird.txt").touch()
    evaluation = dpm.evaluate(None, pets, results=".", rule="all-point")
    assert evaluation.map == pytest.approx((2 / 3 + 0) / 2)
    assert "'bird'" in evaluation.notes[0]


def test_mistakes_by_kind(pets):
    cat = dpm.evaluate(None, pets, results="cat.txt", min_confidence=0.5).classes["cat"]
    mistakes = Mistakes.of(cat, Objects.of(pets))
    assert mistakes.kind.tolist() == ["duplicate", "poor localisation", "other class", "background"]
    assert mistakes.best == pytest.approx((0.85, 1, 0.5, 2 / 3))
    assert (mistakes.missed.tolist(), mistakes.found_at.tolist()) == ([2], [0.3])


def test_counts_and_confusions_are_in_the_table_the_json_and_the_report(pets):
    arguments = "pets", "--results", "cat.txt", "--min-confidence", 0.5
    lines = [line.split() for line in run(*arguments, "--report", "out").stdout.splitlines()]
    page = lxml.html.parse("out/index.html")
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    for shown in (lines, rows):
        assert ["cat", "0.5", "4", "25.0", "50.0", "33.3", "2.00", "+1.00"] in shown
        assert ["dog", "cat", "1"] in shown
    assert ["a", "1", "4"] in rows and "--min-confidence 0.85" in page.getroot().text_content()
    figures = json.loads(run(*arguments, "--json").stdout)
    cat = figures["classes"]["cat"]
    assert (figures["count_error"], cat["count_error"], cat["count_bias"]) == (2, 2, 1)
    assert cat["operating_point"] == pytest.approx(
        {"min_confidence": 0.5, "shown": 4, "precision": 0.25, "recall": 0.5, "f1": 1 / 3}
    )
    assert figures["confusions"] == [{"labelled": "dog", "detected": "cat", "objects": 1}]


@pytest.mark.parametrize(
    ("weakest", "shown", "words"),
    [("", 6, "every detection"), ("b 0.01 1 1 5 5", 4, "from a confidence of 0.5")],
)
def test_a_file_is_counted_in_full_unless_it_has_very_weak_detections(pets, weakest, shown, words):
    Path("cat.txt").write_text(DETECTIONS + weakest)
    evaluation = dpm.evaluate(None, "pets", results="cat.txt")
    assert evaluation.classes["cat"].counts.shown.sum() == shown
    assert f"Counting {words}" in str(evaluation)


def test_names_stay_text_in_the_report_and_the_plot(pets):
    label = r"<script>$\oops$ & co"
    write_voc(Path("odd"), label)
    run("odd", "--results", "cat.txt", "--class", label, "--report", "out", "--plot", "out/pr.png")
    page = lxml.html.parse("out/index.html")
    assert page.findtext(".//h2").startswith(label) and page.find(".//script") is None
    assert len(page.findall(".//figure/img")) == 4
    with Image.open("out/pr.png") as plot:
        assert plot.format == "PNG"


def test_the_report_survives_no_detections_and_a_broken_image(pets):
    Path("cat.txt").write_text("")
    Path("pets/b.png").write_text("broken")
    dpm.evaluate(None, pets, results="cat.txt").save_report("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "2 of 2 objects are missed" in page and "The image cannot be read" in page


@pytest.mark.parametrize(
    ("option", "path", "message"),
    [
        ("--plot", "pets/a.png", "this is an input"),
        ("--plot", "curves.txt", "must end in a format"),
        ("--plot", "cat.txt/curves.png", "cannot write"),
        ("--report", "cat.txt", "cannot write"),
    ],
)
def test_a_bad_output_is_refused_before_any_model_is_loaded(pets, option, path, message):
    result = run("pets", "-m", "missing.npz", option, path)
    assert result.exit_code == 1
    assert message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(("option", "path"), [("--plot", "pr.svg"), ("--report", ".")])
def test_only_an_earlier_output_is_replaced_without_force(pets, option, path):
    arguments = "pets", "--results", "cat.txt", option, path
    own = Path("index.html" if path == "." else path)
    own.write_text("my own work")
    evaluation = dpm.evaluate(None, pets, results="cat.txt")
    save = evaluation.save_report if path == "." else evaluation.save_plot
    with pytest.raises(dpm.DpmError, match="--force"):
        save(own)
    assert run(*arguments).exit_code == 1 and own.read_text() == "my own work"
    assert run(*arguments, "--force").exit_code == run(*arguments).exit_code == 0
    own.write_text("my own work")
    save(own, force=True)
    assert own.read_bytes().startswith(b"<")


def test_a_closed_pipe_does_not_lose_the_report(pets):
    Path("cat.txt").write_text("a 0.9 1 1 20 20")  # It earns warnings, which meet the pipe first.
    reading, writing = os.pipe()
    os.close(reading)
    command = ["-m", "dpm", "evaluate", "pets", "--results", "cat.txt", "--report", "out"]
    environment = os.environ | {"PYTHONPATH": str(Path(dpm.__file__).parents[1])}
    subprocess.run([sys.executable, *command], stdout=writing, stderr=writing, env=environment)
    os.close(writing)
    assert "cat: AP 54.5" in Path("out/index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "setting", [{"fast": True}, {"context": False}, {"min_size": 20}, {"overlap": 0.3}]
)
def test_a_setting_that_cannot_apply_is_refused(pets, setting):
    with pytest.raises(dpm.DpmError, match=f"{next(iter(setting))}.* already built"):
        dpm.evaluate(dpm.Detector("cat", 1), pets, **setting)
    with pytest.raises(dpm.DpmError, match=f"{next(iter(setting))}.* not to saved results"):
        dpm.evaluate(None, pets, results="cat.txt", **setting)


def test_settings_reach_the_detector_and_a_wrong_one_is_named(streets, car):
    def detections(**settings):
        return len(dpm.evaluate(car, streets.path, **settings).classes["car"].results)

    assert 0 < detections(min_size=200, threads=1) < detections(jobs=1)
    with pytest.raises(TypeError, match="did you mean 'fast'"):
        detections(fsat=True)


def test_a_models_class_is_matched_in_any_case_or_refused(streets, car):
    model = dpm.load_model(car)
    shouting = dpm.evaluate(replace(model, label="CAR"), streets, classes="Car")
    assert shouting.classes["car"].ap == dpm.evaluate(model, streets).map > 0.3
    with pytest.raises(dpm.DpmError, match="no class 'carr'; did you mean 'car'"):
        dpm.evaluate(replace(model, label="carr"), streets)


def test_a_model_scores_as_its_saved_detections_do(streets, car, tmp_path):
    direct = dpm.evaluate(dpm.Detector(car, 1), streets, min_confidence=0.6)
    assert direct.map > 0.3
    for kind in ("voc", "coco", "jsonl", "csv"):
        saved = tmp_path / kind
        images = streets.path / "JPEGImages"
        run(images, "-m", car, "-t", -1.1, "--format", kind, "-o", saved, command="detect")
        read = dpm.evaluate(None, streets, results=saved, classes="car", min_confidence=0.6)
        assert repr(read) == repr(direct) and not read.notes


def test_the_counts_are_those_of_a_default_detection(streets, car):
    model = replace(dpm.load_model(car), min_confidence=0.2)
    shown = [len(found) for found in dpm.Detector(model, 1).detect_each(streets.samples)]
    easy = [replace(each, difficult=np.zeros_like(each.difficult)) for each in streets]
    evaluation = dpm.evaluate(model, replace(streets, samples=tuple(easy))).classes["car"]
    assert evaluation.counts.shown.tolist() == shown
    assert 0 < sum(shown) < len(evaluation.results)


def test_the_rest_of_a_set_still_gives_a_chosen_class_its_context(streets):
    def confidences(models, **settings):
        one = replace(streets, samples=streets.samples[:1])
        evaluation = dpm.evaluate(models, one, classes="car", min_size=150, **settings)
        return evaluation.classes["car"].results.confidence.tolist()

    bundled = load_models(None)
    assert confidences(bundled) != confidences(bundled, context=False) == confidences("car")


def test_an_unreadable_image_is_named_and_its_objects_are_missed(streets, car):
    whole = dpm.evaluate(car, streets).classes["car"]
    broken = streets.samples[0]
    broken.image.write_bytes(broken.image.read_bytes()[:2000])
    result = run(streets.path, "-m", car, "--json")
    figures = json.loads(result.stdout)
    assert result.exit_code == 1 and broken.image.name in result.stderr
    assert figures["unreadable"] == [broken.name]
    assert figures["classes"]["car"]["objects"] == whole.objects.to_find
    assert figures["classes"]["car"]["recall"] < whole.recall


def test_models_that_do_not_apply_or_have_seen_the_images_are_named(pets, car):
    model = dpm.load_model(car)
    cat = replace(model, label="cat", training={"images": [pets.samples[0].fingerprint]})
    evaluation = dpm.evaluate([model, cat], pets)
    assert list(evaluation.classes) == ["cat"]
    assert "'car'" in evaluation.notes[0] and "trained on 1 of these 2" in evaluation.notes[1]
    with pytest.raises(dpm.DpmError, match=r"'car' \(nearest: 'cat'\); its classes are: bird, cat"):
        dpm.evaluate(model, pets)
    with pytest.raises(dpm.DpmError, match="several models find 'cat'"):
        dpm.evaluate([cat, cat], pets)


def test_the_voc_script_agrees_with_the_command_and_resumes(streets, car, tmp_path, monkeypatch):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "evaluate_voc.py"))
    out = tmp_path / "out"
    result = CliRunner().invoke(script["main"], [str(streets.path), str(out), "-m", str(car)])
    assert result.exit_code == 0 and (out / "alone.png").is_file()
    assert run(streets.path, "-m", car).stdout in (out / "alone.txt").read_text(encoding="utf-8")
    monkeypatch.setattr(dpm.Detector, "detect_alone", None)
    again = CliRunner().invoke(script["main"], [str(streets.path), str(out), "-m", str(car)])
    assert again.stdout == result.stdout
