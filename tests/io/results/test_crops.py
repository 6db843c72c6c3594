import numpy as np
import pytest
from PIL import Image

from commands import contents, result_of
from dpm.errors import DpmError
from dpm.io.results.crops import Crops

PIXELS = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)


def save(folder, result, labels=("cat", "../dog"), force=False):
    Crops(folder, labels, [result.source], force).save(result, PIXELS)
    return {path.relative_to(folder).as_posix() for path in contents(folder)}


def test_each_box_is_cut_out_and_a_rerun_leaves_no_stale_crops(tmp_path):
    boxes = [[10, 20, 50, 40], [0, 0, 9, 9], [127.9, 5, 128, 5.1]]
    names = save(tmp_path, result_of("a.png", boxes, ["cat", "../dog", "cat"]))
    assert names == {"cat/a_1.png", "cat/a_2.png", "%2E.%2Fdog/a_1.png"}
    assert np.array_equal(Image.open(tmp_path / "cat/a_1.png"), PIXELS[20:40, 10:50])
    assert save(tmp_path, result_of("a.png", boxes[:1], ["cat"])) == {"cat/a_1.png"}


def test_an_oriented_box_is_turned_upright(tmp_path):
    lying_on_its_right_side = np.array([[[50.0, 20], [50, 40], [10, 40], [10, 20]]])
    save(tmp_path, result_of("a.png", [[10, 20, 50, 40]], ["cat"], corners=lying_on_its_right_side))
    crop = np.asarray(Image.open(tmp_path / "cat/a_1.png"), int)
    assert abs(crop - np.rot90(PIXELS[20:40, 10:50])).max() <= 1


def test_a_users_picture_in_the_way_is_refused_at_once(tmp_path):
    (tmp_path / "cat").mkdir()
    Image.fromarray(PIXELS).save(tmp_path / "cat/a_7.png")
    with pytest.raises(DpmError, match=r"a_7\.png: this is not a crop"):
        Crops(tmp_path, ["cat"], [result_of("a.png", [], []).source])
    assert save(tmp_path, result_of("b.png", [], [])) == {"cat/a_7.png"}
