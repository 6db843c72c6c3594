import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from dpm.io.decoding.bit_depth import to_8_bits

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ramp():
    """Every grey level, in four columns."""
    return np.repeat(np.arange(256)[:, None], 4, axis=1)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("i1", 1, -128),
        ("i2", 257, -32768),
        ("i2", 16, 0),
        (">i2", 12, -1024),
        ("u2", 1, 0),
        ("u2", 3, 29_315),
        ("i4", 257, 0),
        ("i4", 0x1010101, -(2**31)),
        ("u4", 4096, 7),
        ("u4", 0x1010101, 0),
        ("i8", 1, 0),
        ("f2", 1 / 255, 0),
        ("f2", 128, 0),
        ("f4", 1, 0),
        ("f4", 16, 0),
        ("f4", 2 / 255, -1),
        ("f4", 1e-9, 0),
        ("f4", 0.01, 36),
        ("f8", 1234.567, -1e5),
        (">f8", 1e-4, 0.5),
    ],
)
def test_any_linear_encoding_gives_the_same_picture(ramp, dtype, scale, offset):
    assert np.array_equal(to_8_bits((ramp * scale + offset).astype(dtype)), ramp)


@pytest.mark.parametrize(
    "encode",
    [
        lambda a: (a * 256).astype("u2"),
        lambda a: (a * 257 - 32768).astype("i2"),
        lambda a: (a / 255).astype("f4"),
        lambda a: (a * 257).astype("f4"),
        lambda a: a.astype("f4"),
    ],
)
def test_a_dark_copy_of_8_bits_is_not_brightened(ramp, encode):
    assert np.array_equal(to_8_bits(encode(ramp // 12)), ramp // 12)


@pytest.mark.parametrize("missing", [np.nan, -np.inf, -9999, -3.4e38])
@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (0.05, 273)])
def test_missing_values_are_black_and_set_no_range(ramp, missing, scale, offset):
    pixels = (ramp * scale + offset).astype("f4")
    pixels[100:120], ramp[100:120] = missing, 0
    pixels[50], ramp[50] = np.inf, 255
    assert np.array_equal(to_8_bits(pixels), ramp)


def test_a_hot_pixel_sets_no_range(ramp):
    pixels = (ramp * 16 + 1).astype("u2")
    pixels[9, 1], ramp[9, 1] = 65535, 255
    assert np.array_equal(to_8_bits(pixels), ramp)


def test_a_small_bright_object_does(ramp):
    pixels = (ramp * 16 + 1).astype("u2")
    pixels[9:11, 1:3] = 60_000
    assert np.array_equal(to_8_bits(pixels), pixels >> 8)


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.floating_dtypes(),
        arrays.array_shapes(min_dims=2, max_dims=3, max_side=4),
    )
)
def test_brighter_values_never_come_out_darker(pixels):
    scaled = to_8_bits(pixels)
    assert (scaled.dtype, scaled.shape) == (np.uint8, pixels.shape)
    real = np.abs(pixels) < np.float64(1e30)
    in_order = scaled[real][np.argsort(pixels[real])].astype(int)
    assert (np.diff(in_order) >= 0).all()
