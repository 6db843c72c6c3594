import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import tifffile
from PIL import Image

from dpm.errors import DpmError
from dpm.io.images import as_rgb, read_frame, read_image
from dpm.io.sources import each_frame, find_sources
from dpm.io.video import has_frames, reading_video, writing_video

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def picture(seed=0, size=(96, 64)):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size))


def grey(seed=0, size=(96, 64)):
    return picture(seed, size)[..., 0]


def assert_pages(path, expected):
    assert has_frames(path) == (len(expected) > 1)
    pages = list(map(as_rgb, each_frame(path)))
    assert len(pages) == len(expected)
    for page, wanted in zip(pages, expected, strict=True):
        assert np.array_equal(page, as_rgb(wanted))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "tile": (32, 32)},
        {"compression": "zstd", "bigtiff": True},
        {"compression": "packbits", "byteorder": ">"},
    ],
)
@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 16), ("f4", 1 / 255)])
@pytest.mark.parametrize("planar", [False, True])
def test_layouts_give_the_same_pixels(path, options, dtype, scale, planar):
    samples = (picture().astype(float) * scale).astype(dtype)
    samples = np.moveaxis(samples, 2, 0) if planar else samples
    layout = "separate" if planar else "contig"
    tifffile.imwrite(path, samples, photometric="rgb", planarconfig=layout, **options)
    assert read_frame(path).size == (96, 64)
    assert_pages(path, [picture()])


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *[("RGB", "jpeg"), ("YCbCr", "tiff_lzw"), ("CMYK", "raw"), ("LAB", "raw"), ("P", "raw")],
        *[("1", "group4"), ("1", "raw"), ("LA", "raw"), ("RGBA", "tiff_lzw")],
    ],
)
def test_colour_spaces_agree_with_pillow(path, mode, compression):
    Image.fromarray(picture()).convert(mode).save(path, compression=compression)
    with Image.open(path) as image:
        assert np.allclose(read_image(path), np.asarray(image.convert("RGB")), atol=2)


def test_jpeg_tiles_in_ycbcr(path):
    tifffile.imwrite(path, picture(), compression="jpeg", tile=(32, 32))
    assert np.abs(read_image(path).astype(int) - picture()).mean() < 3


@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 257), ("u2", 16)])
def test_min_is_white(path, dtype, scale):
    tifffile.imwrite(path, (255 - grey()).astype(dtype) * scale, photometric="miniswhite")
    assert_pages(path, [grey()])


def test_declared_bits_keep_a_dark_picture_dark(path):
    tifffile.imwrite(path, grey() // 5 * np.uint16(16), bitspersample=12)
    assert_pages(path, [grey() // 5])


def test_declared_missing_data_is_black(path):
    samples, expected = grey() * np.uint16(16), grey().copy()
    samples[:9], expected[:9] = 65535, grey().min()
    tifffile.imwrite(path, samples, extratags=[(42113, "s", 0, "65535")])
    assert_pages(path, [expected])


@pytest.mark.parametrize(("meaning", "shown"), [("unassalpha", 177), ("assocalpha", 227)])
def test_alpha_is_laid_over_white(path, meaning, shown):
    samples = np.full((8, 8, 4), [100, 100, 100, 255], np.uint8)
    samples[0, :, 3] = 128
    tifffile.imwrite(path, samples, extrasamples=[meaning])
    assert read_image(path)[:2, 0, 0].tolist() == [shown, 100]


@pytest.mark.parametrize(
    ("bands", "axis", "options"),
    [
        (5, 2, {"photometric": "minisblack", "planarconfig": "contig"}),
        (5, 0, {"photometric": "minisblack", "planarconfig": "separate"}),
        (5, 2, {}),
        (4, 2, {}),
        (5, 0, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (5, 0, {"ome": True, "metadata": {"axes": "CYX"}}),
    ],
)
def test_the_first_three_bands_are_used_and_named(path, caplog, bands, axis, options):
    samples = np.dstack([picture(), picture(1) // 2 + 9])[..., :bands] * np.uint16(257)
    tifffile.imwrite(path, np.moveaxis(samples, 2, axis), **options)
    assert_pages(path, [picture()])
    read_image(path)
    assert caplog.messages == [
        f"{path}: of its {bands} bands, 1, 2 and 3 are used as red, green and blue"
    ]


def test_bands_that_gdal_names_are_put_in_order(path):
    item = '<Item name="COLORINTERP" sample="{}" role="colorinterp">{}</Item>'
    items = "".join(item.format(*each) for each in enumerate(["Blue", "Green", "Red"]))
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    samples = np.dstack([picture()[..., ::-1], grey(1)])
    tifffile.imwrite(path, samples, photometric="minisblack", planarconfig="contig", extratags=tags)
    assert_pages(path, [picture()])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"truncate": True},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True, "byteorder": ">"},
        {"ome": True, "metadata": {"axes": "TYX"}, "compression": "zlib"},
    ],
)
def test_every_page_of_a_stack_is_a_frame(path, options):
    pages = [grey(seed) for seed in range(9)]
    tifffile.imwrite(path, np.stack(pages) * np.uint16(257), **options)
    assert_pages(path, pages)


def test_a_stack_read_as_one_image_gives_its_first_page_and_says_so(path, caplog):
    tifffile.imwrite(path, np.stack([picture(0), picture(1)]))
    assert np.array_equal(read_image(path), picture(0))
    assert caplog.messages == [f"{path}: only the first of its 2 pages is used here"]


def test_the_channels_of_a_time_series_are_one_frame(path):
    stack = np.stack([[grey(time), grey(time + 9)] for time in range(3)])
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TCYX"})
    assert_pages(path, [np.dstack([first, second, first]) for first, second in stack])


def test_pages_of_different_sizes_keep_their_order(path):
    pages = [picture(0), picture(1, (48, 32)), picture(2), grey(3, (50, 70))]
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others)
    assert_pages(path, pages)


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("widths", [(96, 48, 24), (24, 96)])
@pytest.mark.parametrize("count", [1, 2])
def test_thumbnails_and_pyramids_are_not_pages(path, metadata, flag, widths, count):
    with tifffile.TiffWriter(path) as writer:
        for seed in range(count):
            for width in widths:
                pixels = picture(seed, (width, width * 2 // 3))
                writer.write(pixels, subfiletype=flag * (width < 96), metadata=metadata)
    assert read_frame(path).size == (96, 64)
    assert_pages(path, [picture(seed) for seed in range(count)])


@pytest.mark.parametrize("ome", [False, True])
def test_a_pyramid_below_its_page_is_not_searched(path, ome):
    with tifffile.TiffWriter(path, ome=ome) as writer:
        writer.write(picture(), subifds=1, tile=(16, 16))
        writer.write(picture()[::2, ::2], subfiletype=1, tile=(16, 16))
    assert_pages(path, [picture()])


def test_the_pages_before_a_cut_are_kept_and_the_cut_is_named(path):
    with tifffile.TiffWriter(path) as writer:
        for seed in range(4):
            writer.write(grey(seed), metadata=None)
    with tifffile.TiffFile(path) as file:
        cut = file.pages[2].offset
    path.write_bytes(path.read_bytes()[:cut])
    with reading_video(path) as video:
        assert len(list(video.frames())) == 2
    assert "a.tif#2: cannot read the image: the file is truncated" in str(video.fault)


def test_a_damaged_file_is_named(path):
    path.write_bytes(b"II*\0" + bytes(range(200)))
    assert not has_frames(path)
    with pytest.raises(DpmError, match=r"a\.tif: "):
        read_image(path)


def test_pages_are_drawn_as_pages_without_pyav(path, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    pages = [picture(seed) for seed in range(3)]
    tifffile.imwrite(path, np.stack(pages))
    (source,), _ = find_sources([path])
    drawing = source.drawing(tmp_path / "out")
    for _ in range(2):
        with reading_video(path) as video, writing_video(drawing, Fraction(25)) as add:
            for frame in video.frames():
                add(frame)
    assert_pages(drawing, pages)


def test_other_images_do_not_import_tifffile(tmp_path):
    Image.fromarray(picture()).save(tmp_path / "a.png")
    code = (
        "import sys; from dpm.io import images, sources;"
        "[images.as_rgb(each) for each in sources.each_image(sys.argv[1])];"
        "print(sorted({'tifffile', 'imagecodecs', 'av'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"[]"
