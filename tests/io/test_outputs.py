import gzip
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from dpm.errors import DpmError
from dpm.io import outputs
from dpm.io.outputs import DRAWING, PLOT, claim, writing
from dpm.model.loading import bundled_folder

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and modes")
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (20, 30, 3), np.uint8))


def write_page(path, text="<p>new</p>", force=False):
    with writing(path, outputs.REPORT, force) as draft:
        draft.write_text(text)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".bmp", ".gif"])
def test_a_marked_picture_is_the_same_picture_and_is_ours_until_it_is_edited(tmp_path, suffix):
    ours, plain = tmp_path / f"ours{suffix}", tmp_path / f"plain{suffix}"
    PICTURE.save(plain)
    with writing(ours, DRAWING) as draft:
        PICTURE.save(draft)
    with Image.open(ours) as marked, Image.open(plain) as unmarked:
        assert np.array_equal(marked, unmarked)
        marked.rotate(180).save(edited := tmp_path / f"edited{suffix}")
    assert DRAWING.may_replace(shutil.copy(ours, tmp_path / f"moved{suffix}"))
    assert not PLOT.may_replace(ours)
    assert not DRAWING.may_replace(plain)
    assert not DRAWING.may_replace(edited)


@pytest.mark.parametrize("suffix", [".svg", ".svgz", ".pdf", ".eps"])
def test_figures_stay_well_formed(tmp_path, suffix):
    with writing(path := tmp_path / f"plot{suffix}", PLOT) as draft:
        Figure((1, 1)).savefig(draft)
    assert PLOT.may_replace(path)
    content = path.read_bytes()
    if suffix == ".pdf":
        assert content[int(content.split()[-2]) :].startswith(b"xref")
    elif suffix != ".eps":
        root = ElementTree.fromstring(gzip.decompress(content) if suffix == ".svgz" else content)
        assert root.tag.endswith("svg")


def test_only_force_replaces_an_edited_file_and_nothing_replaces_an_input(tmp_path):
    (page := tmp_path / "index.html").touch()
    write_page(page, "<p>old</p>")
    write_page(page, "<p>newer</p>")
    page.write_text(edited := page.read_text().replace("newer", "notes"))
    with pytest.raises(DpmError, match=r"index.html: this is not a report .* --force"):
        write_page(page)
    with pytest.raises(DpmError, match="this is an input"):
        claim([page], outputs.REPORT, force=True, inputs=[page])
    assert page.read_text() == edited
    write_page(page, force=True)
    assert page.read_text().startswith("<p>new</p>")


def test_models_are_known_by_their_form(tmp_path):
    boxes, pose = bundled_folder() / "cat.npz", bundled_folder() / "pose/body.npz"
    np.savez(arrays := tmp_path / "arrays.npz", header=np.arange(3))
    files = boxes, pose, arrays
    assert [outputs.MODEL.may_replace(file) for file in files] == [True, False, False]
    assert [outputs.POSE_MODEL.may_replace(file) for file in files] == [False, True, False]


def test_a_failed_write_leaves_the_old_file_and_names_the_cause(tmp_path):
    write_page(page := tmp_path / "index.html")
    before = page.read_bytes()
    with (
        pytest.raises(DpmError, match=r"index\.html: cannot write: 9 requested and 4 written"),
        writing(page, outputs.REPORT) as draft,
    ):
        draft.write_text("half")
        raise OSError("9 requested and 4 written")
    assert page.read_bytes() == before
    assert list(tmp_path.iterdir()) == [page]


@posix
def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    (link := tmp_path / "link.html").symlink_to(page := tmp_path / "page.html")
    write_page(link, "<p>old</p>")
    page.chmod(0o600)
    write_page(link)
    assert link.is_symlink()
    assert page.read_text().startswith("<p>new</p>")
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        write_page(pipe)
    assert received.result().startswith("<p>new</p>")
    assert pipe.is_fifo()
