"""No output of `dpm detect` destroys anything."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from commands import contents, detect, lines, prepare, square
from dpm.cli.batch import Search
from dpm.io.results.writer import Writer

FORMATS = ["table", "csv", "counts", "jsonl", "coco", "voc"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and limits")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    return prepare(tmp_path, monkeypatch)


def in_a_process(*arguments, **options):
    command = [sys.executable, "-m", "dpm", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("threshold", ["-1", "99"])
def test_results_replace_results_wherever_they_were_moved(form, threshold):
    detect("photos", "--format", form, "--threshold", threshold, "-o", "first")
    shutil.copy("first", "moved")
    assert detect("photos/1.png", "--format", "jsonl", "-o", "moved").exit_code == 0
    assert json.loads(Path("moved").read_text())["width"] == 128


@pytest.mark.parametrize("form", FORMATS)
def test_results_with_a_note_added_are_the_users(form):
    detect("photos", "--format", form, "-o", "found")
    Path("found").write_bytes(edited := Path("found").read_bytes() + b"checked by me\n")
    assert "--force" in detect("photos", "--format", form, "-o", "found").stderr
    assert Path("found").read_bytes() == edited


@pytest.mark.parametrize(
    "content",
    [
        b'{"images": [], "annotations": [], "categories": []}',
        b'[\n{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}\n]\n',
        b"[]",
        b"<annotation></annotation>\n",
        b"names: [cat]\n",
        b"0 0.512 0.500 0.200 0.200 0.900\n",
        b"image,square\r\nphotos/1.png,3\r\n",
        b'{"image": "a.png", "width": 1, "height": 1, "detections": [], "checked": true}\n',
        b"\xff\xfe\x00",
    ],
)
def test_other_files_are_refused_before_the_search_unless_forced(content, monkeypatch):
    Path("mine").write_bytes(content)
    with monkeypatch.context() as patch:
        patch.delattr(Search, "run")
        refused = detect("photos", "--format", "coco", "-o", "mine")
    assert (refused.exit_code, len(refused.stderr.splitlines())) == (1, 1)
    assert Path("mine").read_bytes() == content
    assert detect("photos", "-o", "mine", "--force").exit_code == 0
    assert Path("mine").read_text().startswith("label")


def test_a_drawing_spares_an_unrelated_photo():
    Image.fromarray(square(10)).save("photos/a.webp")
    Image.fromarray(square(70)).save("photos/a.jpg")
    before = contents()
    assert "a.jpg: this is not a drawing" in detect("photos/a.webp", "--draw", "photos").stderr
    assert contents() == before
    for options in (["--force"], []):
        assert detect("photos/a.webp", "--draw", "photos", *options).exit_code == 0
    assert contents() != before


def test_earlier_drawings_and_crops_are_not_taken_for_photos():
    expected = lines("photos")
    for _ in range(2):
        assert lines("photos", "--draw", "photos/drawn", "--crops", "photos") == expected
    assert lines("photos") == expected
    assert len(lines("photos/drawn")) == 3


def test_ctrl_c_spares_earlier_results_and_keeps_the_new_ones_aside(monkeypatch):
    def write_then_interrupt(self, result, write=Writer.write):
        write(self, result)
        raise KeyboardInterrupt

    detect("photos", "--format", "coco", "-o", "found.json")
    before = contents()
    monkeypatch.setattr(Writer, "write", write_then_interrupt)
    assert detect("photos", "--format", "coco", "-o", "found.json").exit_code == 130
    after = contents()
    assert {each["image_id"] for each in json.loads(after.pop(Path("found.partial.json")))} == {1}
    assert after == before


@linux
def test_earlier_results_survive_a_write_that_fails():
    import resource

    detect("photos", "--format", "jsonl", "-o", "found.jsonl")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[Path("found.jsonl")]) // 2, limits[1]))
    try:
        failed = detect("photos", "--format", "jsonl", "-o", "found.jsonl")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.stderr == "Error: found.jsonl: cannot write: File too large\n"
    assert contents() == before


@linux
@pytest.mark.parametrize("arguments", [["--help"], ["show", "square.npz"]])
def test_a_full_standard_output_is_one_line(arguments):
    with Path("/dev/full").open("w") as full:
        failed = in_a_process(*arguments, stdout=full)
    assert failed.returncode == 1
    assert failed.stderr.endswith(": No space left on device\n")
    assert len(failed.stderr.splitlines()) == 1


@linux
def test_pipes_are_written_to_as_they_are():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(Path("pipe").read_text)
        detect("photos", "-o", "pipe")
    assert received.result() == detect("photos").stdout
    assert Path("pipe").is_fifo()


def test_a_closed_pipe_does_not_cost_the_drawings():
    reader, writer = os.pipe()
    os.close(reader)
    in_a_process("detect", "photos", "-m", "square.npz", "-j1", "--draw", "out", stdout=writer)
    os.close(writer)
    assert len(contents("out")) == 3


def test_redirected_results_are_utf8_in_any_locale(model):
    Path("photos/1.png").rename("café.png")
    replace(model, label="carré").save("square.npz")
    arguments = ("detect", "café.png", "-m", "square.npz", "--format", "voc")
    with Path("found.txt").open("w") as file:
        in_a_process(*arguments, stdout=file, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert Path("found.txt").read_bytes().startswith("café ".encode())
