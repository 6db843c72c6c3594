import os
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
from PIL import Image

from dpm.errors import DpmError
from dpm.features.learned import networks
from dpm.features.learned.networks import NETWORKS, Network
from dpm.features.learned.sight import Sight
from dpm.features.patch_maps import PatchMaps
from dpm.training.images import TrainingImage
from scenes import sample

# These are from timm and from transformers, for one patch of a piece of scikit-image's cat.
MOBILENET = [0.082, 0.142, -0.0795, 0.0657, 0.0757, -0.0243, 0.0024, 0.0842]
MOBILENET += [0, 0, 0, 0, -0.0132, 0.0921, 0, 0.0114]
DINOV2 = [-0.0113, 0.0625, -0.098, -0.0333, 0.0562, -0.0283, 0.0988, 0.0344]
DINOV2 += [-0.009, -0.0555, 0.0399, -0.0782, 0.0403, -0.0194, -0.0108, 0.0139]


@pytest.mark.parametrize(
    ("name", "width", "channels", "expected", "tolerance"),
    [
        ("mobilenet", 288, np.r_[:8, 112:120], MOBILENET, 1e-4),
        ("dinov2", 280, np.r_[:16], DINOV2, 0.012),  # It runs in 8 bits.
    ],
)
def test_a_network_agrees_with_its_publishers(name, width, channels, expected, tolerance):
    pixels = skimage.data.chelsea()[:224, 100 : 100 + width]
    patches = NETWORKS[name].run(pixels)
    np.testing.assert_allclose(patches[8, 10, channels], expected, atol=tolerance)
    np.testing.assert_array_equal(NETWORKS[name].run(pixels, threads=2), patches)


class MeanColour(Network):
    def run(self, pixels, threads=1):
        return np.asarray(Image.fromarray(pixels).reduce(self.stride))


@pytest.mark.parametrize("size", [(640, 480), (900, 70), (5, 3)])
def test_tiles_join_into_one_map_of_the_image(size):
    x, y = np.meshgrid(*(np.linspace(0, 255, side) for side in size))
    pixels = np.dstack([x, y, 0 * x]).round().astype(np.uint8)
    levels = Sight(pixels).levels(MeanColour("colour", "", "", 3, 8, 48), finest=20)
    for level in levels:
        expected = Image.fromarray(pixels).resize(level.shape[1::-1], Image.Resampling.BICUBIC)
        np.testing.assert_allclose(level, expected, atol=6)
    patch = (np.prod(size) / np.prod(levels[-1].shape[:2])) ** 0.5
    assert patch < 30 and (len(levels) == 1 or patch > 13)


def test_maps_turn_with_their_picture():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    level = np.tile(pixels[..., :1], 16).astype(np.float32)
    maps = PatchMaps((level,), (level,), np.diag([1 / 9, 1 / 6, 1]))
    for quarters in range(4):
        turned = TrainingImage(sample([]), kept=pixels, maps=maps).turned(quarters)
        cells = np.empty((*turned.read().shape[:2], 16), np.float32)
        turned.maps.paint(cells, 0, np.array([0.5, 0.5]), 1.0)
        np.testing.assert_allclose(cells[..., 0], turned.read()[..., 0], atol=1e-3)


def test_weights_come_from_a_folder(tmp_path, monkeypatch):
    network, pixels = NETWORKS["mobilenet"], np.zeros((32, 32, 3), np.uint8)
    expected, content = network.run(pixels), network._file().read_bytes()
    for name, stored in (("good", content), ("cut", content[:9000])):
        (tmp_path / name / "mobilenet").mkdir(parents=True)
        (tmp_path / name / "mobilenet" / "model.safetensors").write_bytes(stored)
    digest = network.digest

    monkeypatch.setenv("DPM_WEIGHTS", str(tmp_path / "good"))
    network.check_available(digest)
    np.testing.assert_array_equal(network.run(pixels), expected)
    monkeypatch.setenv("DPM_WEIGHTS", str(tmp_path / "cut"))
    with pytest.raises(DpmError, match="not the mobilenet weights that the model was trained"):
        network.check_available(digest)
    with pytest.raises(DpmError, match=r"cut.*model\.safetensors: not the weights of timm/"):
        network.run(pixels)
    monkeypatch.setenv("DPM_WEIGHTS", str(tmp_path))
    with pytest.raises(DpmError, match="no such file; put model"):
        network.check_available()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "find_spec", lambda name: None)
    monkeypatch.setenv("DPM_WEIGHTS", str(tmp_path))
    with pytest.raises(DpmError, match=r"dpm-detector\[learned\]"):
        NETWORKS["dinov2"].check_available()


def test_only_the_first_use_needs_a_connection(tmp_path):
    NETWORKS["mobilenet"].check_available()
    code = f"from {networks.__name__} import NETWORKS; NETWORKS['mobilenet'].check_available()"

    def offline(**variables):
        variables = os.environ | variables | {"HF_HUB_OFFLINE": "1"}
        return subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True)

    assert offline().returncode == 0
    assert (
        b"connect once, or put its model.safetensors" in offline(HF_HUB_CACHE=str(tmp_path)).stderr
    )


def test_hog_models_import_none_of_the_extra():
    code = (
        "import dpm, numpy, sys; dpm.train; dpm.Detector('car').detect(numpy.zeros((9, 9), 'u1'))\n"
        f"assert not set({networks._EXTRA}) & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
