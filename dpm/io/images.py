"""Images as upright 8-bit RGB arrays."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.io.orientation import Turn, pending_turn

ImageLike = str | PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
"""Larger images are refused from their header. The largest phone cameras give 200 million."""

# Pillow's plugins, the most used first.
_PLUGINS = {
    "Jpeg": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "Png": (".png",),
    "WebP": (".webp",),
    "Tiff": (".tif", ".tiff"),
    "Bmp": (".bmp",),
    "Gif": (".gif",),
    "Ppm": (".ppm", ".pgm", ".pbm", ".pnm"),
    "Avif": (".avif",),
}
IMAGE_SUFFIXES = frozenset({".heic", ".heif", ".hif"}).union(*_PLUGINS.values())
"""In lower case. They pick the images out of a folder; a file's content decides how it is read."""

_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Resampling and colour conversions leave floats slightly outside 0..1.
_FLOAT_SLACK = 0.01


class Frame(NamedTuple):
    """An image's upright width and height, and the turn that makes it upright."""

    size: tuple[int, int]
    turn: Turn | None = None

    @property
    def sideways(self) -> bool:
        return self.turn is not None and self.turn.swap


def read_image(path: Path) -> np.ndarray:
    """The upright pixels: (height, width, 3) uint8, C-contiguous and read-only."""
    with opened_image(path) as image:
        if image.format == "TIFF":
            _allocate_tiff(image)
        return _from_pillow(image)


def read_frame(path: Path) -> Frame:
    """From the header alone."""
    with opened_image(path) as image:
        turn = pending_turn(image)
        return Frame(turn.size(image.size) if turn else image.size, turn)


def as_rgb(image: ImageLike) -> np.ndarray:
    """As `read_image`, from a path, a Pillow image or an array.

    An array is (height, width), or (height, width, channels) of grey, grey and alpha, RGB or
    RGBA. It holds uint8, uint16, bool, or floats in 0..1. What is transparent becomes white.
    """
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        with _blaming(getattr(image, "filename", None) or "the Pillow image"):
            check_size(*image.size)
            return _from_pillow(image)
    if isinstance(image, np.ndarray):
        return _from_array(image)
    raise DpmError(f"an image is a path, a Pillow image or an array, not {type(image).__name__}")


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise DpmError(
            f"the image is {width} × {height} pixels; "
            f"it must have between 1 pixel and {MAX_PIXELS // 10**6} megapixels"
        )


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    """Name `source` in any failure. On damaged files, decoders raise errors of every kind."""
    try:
        yield
    except DpmError as error:
        raise DpmError(f"{source}: {error}") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise DpmError(f"{source}: cannot read the image: {reason}") from error


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    with _blaming(path), Path(path).open("rb") as file:
        image = _read_header(file)
        check_size(*image.size)
        yield image


def _read_header(file: BinaryIO) -> Image.Image:
    """`Image.open` without its pixel limit, a global that is the host program's to set."""
    signature = file.read(16)
    for plugin in _PLUGINS:
        import_module(f"PIL.{plugin}ImagePlugin")
        open_format, accepts = Image.OPEN[plugin.upper()]
        if accepts and accepts(signature) is True:
            file.seek(0)
            with suppress(SyntaxError):  # Pillow's word for "not my format after all".
                return open_format(file, "")
    if signature[8:12] not in _HEIC_BRANDS:
        raise DpmError("not an image, or a damaged one")
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise DpmError("reading HEIC needs an extra: pip install 'dpm-detector[heic]'") from None
    file.seek(0)
    return HeifImageFile(file)


def _allocate_tiff(image: Any) -> None:
    """TIFF applies Pillow's pixel limit once more, unless its memory is already there."""
    stored_size = image.tag_v2[256], image.tag_v2[257]
    image.im = Image.new(image.mode, stored_size, None).im


def _from_pillow(image: Image.Image) -> np.ndarray:
    is_16_bit = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
    if turn := pending_turn(image):
        image = image.transpose(turn.method)
    # `convert` would clip these to 0..255.
    if is_16_bit:
        return _from_array(np.asarray(image, np.uint16))
    if image.mode in ("I", "F"):
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (2, 3, 4)):
        raise DpmError(
            f"an image has shape (height, width) or (height, width, 1 to 4), not {array.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    pixels = _as_bytes(array)
    if pixels.shape[2:] != (3,):
        return _from_pillow(Image.fromarray(pixels))
    # Always read-only, so that kernels are compiled for one kind of image only.
    view = np.ascontiguousarray(pixels).view()
    view.flags.writeable = False
    return view


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """The full range of the array's type, scaled to 0..255."""
    kind = array.dtype.kind
    if array.dtype == np.uint8:
        return array
    if kind == "u" and array.itemsize == 2:
        return (array >> 8).astype(np.uint8)
    if kind == "b":
        return array * np.uint8(255)
    if kind != "f":
        raise DpmError(
            f"the range of {array.dtype} pixels is unclear; use uint8, uint16 or floats in 0..1"
        )
    low, high = array.min(), array.max()
    if not (low >= -_FLOAT_SLACK and high <= 1 + _FLOAT_SLACK):
        raise DpmError(
            f"float pixels must lie in 0..1, not {low:g}..{high:g}; scale them, or use uint8"
        )
    scaled = np.multiply(array, 255, dtype=np.float32)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
