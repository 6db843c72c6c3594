import struct
import sys
import zlib

import numpy as np
import pytest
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


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bits_match_the_8_bit_copy(tmp_path, rgb, suffix):
    grey = rgb[..., 0]
    Image.fromarray(grey * np.uint16(257)).save(tmp_path / f"a.{suffix}")
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), np.dstack([grey] * 3))


@pytest.mark.parametrize(
    "disguise",
    [
        lambda a: a,
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float32),
        lambda a: (a * np.uint16(257)).astype(">u2"),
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
        (np.full((5, 5, 3), 200.0), "0..1"),
        (np.full((5, 5), np.nan), "0..1"),
        (np.zeros((5, 5, 3), np.int64), "int64"),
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
