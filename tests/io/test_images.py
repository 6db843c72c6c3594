import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from dpm.errors import DpmError
from dpm.io.images import as_rgb, read_frame, read_image

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rgb():
    return np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("suffix", ["JPG", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_and_size_are_upright(tmp_path, rgb, suffix, orientation):
    path = tmp_path / f"фото [1] 100%.{suffix}"
    Image.fromarray(rgb).save(path, exif=oriented(orientation))
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert read_frame(path).size == ((20, 30) if orientation > 4 else (30, 20))
    assert np.array_equal(read_image(path), expected)
    with Image.open(path) as image:
        assert np.array_equal(as_rgb(image), expected)


def test_heic_is_turned_once(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[:, :48] = 255
    path = tmp_path / "a.HEIC"
    pillow_heif.from_bytes("RGB", (96, 64), pixels.tobytes()).save(path, exif=oriented(6).tobytes())
    assert read_frame(path).size == (64, 96)
    assert np.allclose(read_image(path), np.rot90(pixels, -1), atol=40)


def test_heic_without_its_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(DpmError, match=r"a\.heic.*dpm-detector\[heic\]"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("1", "png"), ("P", "gif"), ("CMYK", "jpg"), ("LA", "png")]
)
def test_modes_become_rgb(tmp_path, mode, suffix):
    pixels = np.zeros((16, 32, 3), np.uint8)
    pixels[:, 16:] = 255
    Image.fromarray(pixels).convert(mode).save(tmp_path / f"a.{suffix}")
    assert np.allclose(read_image(tmp_path / f"a.{suffix}"), pixels, atol=2)


def test_hidden_colours_do_not_show(tmp_path, rgb):
    rgba = np.dstack([rgb, np.full((20, 30), 255, np.uint8)])
    rgba[:10, :, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    rgb[:10] = 255
    assert np.array_equal(read_image(tmp_path / "a.png"), rgb)
    assert np.array_equal(as_rgb(rgba), rgb)


def save_pnm(path, samples, maxval=65535, plain=False):
    height, width = samples.shape[:2]
    kind = (2 if plain else 5) + (samples.ndim == 3)
    data = (
        " ".join(map(str, samples.ravel())).encode() if plain else samples.astype(">u2").tobytes()
    )
    path.write_bytes(f"P{kind}\n# camera\n{width} {height}\n{maxval}\n".encode() + data)


SAVERS = {
    "png": lambda path, samples: path.write_bytes(imagecodecs.png_encode(samples)),
    "tif": tifffile.imwrite,
    "pnm": save_pnm,
    "plain.pnm": lambda path, samples: save_pnm(path, samples, plain=True),
}


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("is_grey", [True, False])
@pytest.mark.parametrize("bits", range(10, 17))
def test_significant_bits_match_the_8_bit_copy(tmp_path, rgb, suffix, is_grey, bits):
    copy = rgb[..., 0] if is_grey else rgb
    noise = np.random.default_rng(1).integers(0, 2 ** (bits - 8), copy.shape, np.uint16)
    samples = copy.astype(np.uint16) << (bits - 8) | noise
    SAVERS[suffix](tmp_path / f"a.{suffix}", samples)
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), as_rgb(copy))
    assert np.array_equal(as_rgb(samples), as_rgb(copy))
    if suffix != "tif":
        with Image.open(tmp_path / f"a.{suffix}") as image:
            assert np.array_equal(as_rgb(image), as_rgb(copy))


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("dimming", [1, 5, 20])
def test_a_dark_16_bit_image_stays_dark(tmp_path, rgb, suffix, dimming):
    SAVERS[suffix](tmp_path / f"a.{suffix}", rgb // dimming * np.uint16(257))
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), rgb // dimming)


@pytest.mark.parametrize("channels", [slice(None), 0])
def test_a_declared_maximum_is_white(tmp_path, rgb, channels):
    dark = rgb[..., channels] // 5
    save_pnm(tmp_path / "a.pnm", dark * np.uint16(16), maxval=4095)
    assert np.array_equal(read_image(tmp_path / "a.pnm"), as_rgb(dark))


@pytest.mark.parametrize("colours", [1, 3])
def test_deep_alpha_does_not_set_the_range(tmp_path, rgb, colours):
    alpha = np.full((20, 30), 65535, np.uint16)
    alpha[:10] = 0
    SAVERS["png"](tmp_path / "a.png", np.dstack([rgb[..., :colours] * np.uint16(16), alpha]))
    rgb[:10] = 255
    assert np.array_equal(read_image(tmp_path / "a.png"), as_rgb(rgb[..., :colours]))


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_truncated_deep_file_is_named(tmp_path, rgb, suffix):
    path = tmp_path / f"cut.{suffix}"
    SAVERS[suffix](path, rgb * np.uint16(16))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DpmError, match=f"cut.{suffix}"):
        read_image(path)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda a: a,
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float32),
        lambda a: (a * np.uint16(257)).astype(">u2"),
        lambda a: a.astype(int),
        lambda a: a.astype(np.float32),
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        Image.fromarray,
    ],
)
def test_every_form_of_array_gives_the_same_pixels(rgb, disguise):
    pixels = as_rgb(disguise(rgb))
    assert np.array_equal(pixels, rgb)
    assert (pixels.dtype, pixels.flags.c_contiguous, pixels.flags.writeable) == ("u1", True, False)
    assert rgb.flags.writeable


def test_one_grey_pixel():
    for shape in [(1, 1), (1, 1, 1)]:
        assert as_rgb(np.full(shape, 0.2)).tolist() == [[[51, 51, 51]]]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((5, 5, 3), np.complex64), "complex64"),
        (np.zeros((3, 20, 30), np.uint8), r"\(3, 20, 30\)"),
        (np.zeros((0, 5, 3), np.uint8), "5 × 0"),
        (None, "NoneType"),
    ],
)
def test_unclear_arrays_are_refused(image, message):
    with pytest.raises(DpmError, match=message):
        as_rgb(image)


@pytest.mark.parametrize("kept", [0, 0.05, 0.8])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_truncated_file_is_named(tmp_path, rgb, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(rgb).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DpmError, match=f"cut.{suffix}"):
        read_image(path)


def test_the_pixel_limit_is_read_from_the_header(tmp_path):
    def claiming(width, height):
        path = tmp_path / "huge.png"
        Image.new("L", (1, 1)).save(path)
        data = bytearray(path.read_bytes())
        data[16:24] = struct.pack(">II", width, height)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        path.write_bytes(data)
        return path

    assert read_frame(claiming(16320, 12240)).size == (16320, 12240)
    with pytest.raises(DpmError, match=r"huge\.png.*250 megapixels"):
        read_image(claiming(20000, 20000))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_pillows_own_limit_is_neither_applied_nor_changed(tmp_path, rgb, monkeypatch, suffix):
    Image.fromarray(rgb).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(tmp_path / f"a.{suffix}").shape == rgb.shape
    assert Image.MAX_IMAGE_PIXELS == 10
