"""The manual's examples run, its tutorial prints what it shows, and its links lead somewhere.

Each page's `python` and `sh` blocks run in order, in a fresh copy of one scratch folder.
"""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import skimage.data
from PIL import Image

import dpm
from commands import run
from dpm.training import schedule

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "models/**/*.md")
    for page in ROOT.glob(pattern)
)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# The README's commands that install dpm and run these tests start like this, and are not run.
SET_UP = "python3 -m venv .venv && "
TUTORIAL, SPRINGS = "docs/tutorial.md", "docs/springs.md"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    found = BLOCK.findall(text_of(page))
    return [(kind, code) for kind, code in found if kind in languages and SET_UP not in code]


def run_page(page):
    """Run a page's examples, and return its Python names and all that its commands printed."""
    names, printed = {}, ""
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dpm", f"fence this as text: {line}"
            result = run(*arguments)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            printed += result.output
    return names, printed


def write_raccoons(folder, photo):
    """Write a VOC set whose raccoons are the astronaut, pasted on pieces of another photo."""
    rng, scenery = np.random.default_rng(0), Image.fromarray(skimage.data.coffee())
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for number in range(8):
        left, top, x, y, side = rng.integers((0, 0, 4, 4, 64), (480, 280, 30, 30, 84)).tolist()
        picture = scenery.crop((left, top, left + 120, top + 120))
        picture.paste(photo.resize((side, side)), (x, y))
        picture.save(folder / f"JPEGImages/{number}.jpg")
        sides = {"xmin": x + 1, "ymin": y + 1, "xmax": x + side, "ymax": y + side}
        box = "".join(f"<{name}>{value}</{name}>" for name, value in sides.items())
        (folder / f"Annotations/{number}.xml").write_text(
            f"<annotation><object><name>raccoon</name><bndbox>{box}</bndbox></object></annotation>"
        )
    (folder / "ImageSets/Main/trainval.txt").write_text("\n".join("012345"))
    (folder / "ImageSets/Main/test.txt").write_text("\n".join("67"))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder with all that the examples take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    photo = Image.fromarray(skimage.data.astronaut()).reduce(4)
    (folder / "photos").mkdir()
    photo.save(folder / "photo.jpg")
    photo.save(folder / "photos/a.jpg")
    with av.open(folder / "clip.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 25, width=photo.width, height=photo.height)
        for _ in range(2):
            clip.mux(stream.encode(av.VideoFrame.from_image(photo)))
        clip.mux(stream.encode())
    write_raccoons(folder / "raccoons", photo)
    replace(dpm.load_model("person"), label="raccoon", context=None).save(folder / "raccoon.npz")
    return folder


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python", "sh") and page not in (TUTORIAL, SPRINGS)],
)
def test_the_examples_run(page, scratch, tmp_path, monkeypatch):
    first_of_each_kind = {start: name for name, start, _ in schedule.PLAN}
    short = [(name, start, (6,)) for start, name in first_of_each_kind.items()]
    monkeypatch.setattr(schedule, "PLAN", short)
    monkeypatch.chdir(shutil.copytree(scratch, tmp_path / "scratch"))
    run_page(page)


def test_the_tutorial_gives_the_output_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, printed = run_page(TUTORIAL)
    [(_, counts)] = blocks(TUTORIAL, "csv")
    assert Path("counts.csv").read_text() == counts
    shown = "".join(output for _, output in blocks(TUTORIAL, "text"))
    # Rounding on another CPU may move the estimate of AP by a point.
    shown, printed = (re.sub(r"AP of \d+ to \d+", "AP", text) for text in (shown, printed))
    assert set(shown.splitlines()) - set(printed.splitlines()) == {"..."}


def test_the_springs_find_the_face_that_the_templates_alone_miss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, _ = run_page(SPRINGS)
    scores, truth = names["scores"], names["centres"]
    alone = np.transpose(np.unravel_index(scores.reshape(4, -1).argmax(axis=1), scores.shape[1:]))
    assert abs(names["places"] - truth).max() <= 6 < abs(alone - truth).max()


def anchors(page):
    """List the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", BLOCK.sub("", text_of(page))):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_and_the_reference_every_public_name():
    readme, reference = text_of("README.md"), text_of("docs/python.md")
    assert [page for page in PAGES if page != "README.md" and f"]({page}" not in readme] == []
    names = [f"{module.__name__}.{name}" for module in (dpm, dpm.pose) for name in module.__all__]
    assert [name for name in names if f"`{name}" not in reference] == []
