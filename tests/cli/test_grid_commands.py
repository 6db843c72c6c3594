import runpy
import struct
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import dpm
from commands import contents, run
from dpm.drawing.fields import flow_colours
from dpm.grids import parameters
from dpm.grids.flow_energy import Parameters
from moving_square import stereo_square

PAIR = "im0.png", "im1.png"


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    left, right, truth = (array[:80] for array in stereo_square())
    for name, array in zip([*PAIR, "disp0.pfm"], [left, right, truth], strict=True):
        Image.fromarray(array).save(name)


def test_the_formats_of_stereo():
    for name in ("d.pfm", "d.NPY", "d.png"):
        assert run("stereo", *PAIR, "-o", name).exit_code == 0
    expected = dpm.stereo(*PAIR)
    bottom_first = expected[::-1].astype("<f4").tobytes()
    assert Path("d.pfm").read_bytes() == b"Pf\n96 80\n-1.0\n" + bottom_first
    np.testing.assert_array_equal(np.load("d.NPY"), expected)
    picture = np.asarray(Image.open("d.png"))
    assert (picture[48, 48].argmax(), picture[5, 80].argmax()) == (0, 2)  # Near is red.


def test_the_formats_of_flow():
    for name in ("f.flo", "f.npy", "f.png"):
        assert run("flow", *PAIR, "-o", name).exit_code == 0
    expected = dpm.flow(*PAIR)
    header = struct.pack("<fii", 202021.25, 96, 80)
    assert Path("f.flo").read_bytes() == header + expected.astype("<f4").tobytes()
    np.testing.assert_array_equal(np.load("f.npy"), expected)
    assert Image.open("f.png").size == (96, 80)


def test_the_colour_wheel_is_middleburys():
    still, right, down, left, up = (0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)
    colours = flow_colours(np.array([[still, right, down, left, up]], float), 1)[0]
    expected = [(255, 255, 255), (255, 0, 0), (255, 229, 0), (0, 209, 255), (88, 0, 255)]
    np.testing.assert_allclose(colours, expected, atol=1)


def test_only_its_own_output_is_replaced_unasked():
    for name in ("d.png", "d.png", "d.npy", "d.npy"):
        assert run("stereo", *PAIR, "-o", name).exit_code == 0
    assert run("stereo", *PAIR, "-o", "disp0.pfm", "--force").exit_code == 0
    np.testing.assert_array_equal(Image.open("disp0.pfm"), np.load("d.npy"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("stereo im1.png im0.png -o d.png", "im1.png and im0.png: the images seem swapped"),
        ("stereo im0.png small.png -o d.png", "one size, not 96 × 80 and 9 × 8"),
        ("flow small.png small.png -o d.png", "a side needs 16 pixels"),
        ("flow im0.png absent.png -o d.png", "absent.png: cannot read"),
        ("stereo im0.png im1.png -o disp0.pfm", "disp0.pfm: the file exists"),
        ("stereo im0.png im1.png -o small.png", "small.png: this is not a disparity map"),
        ("flow im0.png im1.png -o im1.png --force", "im1.png: this is an input"),
        ("flow im0.png im1.png -o f.pfm", "must end in .flo, .npy or .png"),
        ("flow im0.png im1.png -o f.flo --shrink 1 --memory 0.001", "needs 0.002 GB"),
        ("flow im0.png im1.png -o f.flo --shrink 9", "between 1 and 5"),
        ("stereo im0.png im1.png -o d.png --parameters p.json", "not a file of stereo parameters"),
        ("flow im0.png im1.png -o f.flo --parameters p.json", "p.json: smoothness has the wrong"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(arguments, message):
    Image.new("L", (9, 8)).save("small.png")
    parameters.save(Parameters(smoothness=-1), "flow", Path("p.json"))
    before = contents()
    result = run(*arguments.split())
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert message in result.output
    assert contents() == before


@pytest.mark.parametrize(("task", "length"), [("stereo", "--rounds"), ("flow", "--steps")])
def test_the_scripts_learn_parameters_that_the_commands_use(task, length, monkeypatch):
    monkeypatch.syspath_prepend(scripts := Path(__file__).parents[2] / "scripts")
    main = runpy.run_path(str(scripts / f"train_{task}.py"))["main"]
    for _ in range(2):
        assert CliRunner().invoke(main, [".", "-o", "mine.json", length, "1"]).exit_code == 0
    assert run(task, *PAIR, "-o", "out.npy", "--parameters", "mine.json").exit_code == 0
    assert 0 < abs(np.load("out.npy") - getattr(dpm, task)(*PAIR)).mean() < 0.5
