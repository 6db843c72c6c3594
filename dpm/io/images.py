"""Reading images as upright 8-bit RGB arrays."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.io.addresses import address_of
from dpm.io.decoding.bit_depth import over_white, to_8_bits
from dpm.io.decoding.deep_colour import deep_samples
from dpm.io.decoding.limits import check_size
from dpm.io.orientation import Turn, pending_turn

ImageLike = str | PathLike[str] | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pbm"}
    | {".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
"""These lower-case suffixes pick a folder's images. A file's content decides how it is read."""

# Pillow loads the first five at once, and all its other plugins only when it comes to the sixth.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "TIFF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_pillows_limit = threading.Lock()


class Frame(NamedTuple):
    """An image's upright width and height, and the turn that makes it upright."""

    size: tuple[int, int]
    turn: Turn | None = None

    @property
    def sideways(self) -> bool:
        return self.turn is not None and self.turn.swap


def read_image(path: Path) -> np.ndarray:
    """Decode a file's first picture to (height, width, 3) uint8, C-contiguous and read-only."""
    if is_tiff(path):
        from dpm.io.decoding.tiff_pages import opened_tiff
        from dpm.io.decoding.tiff_picture import warn_once

        with naming_faults(path), opened_tiff(path) as pictures:
            if len(pictures) > 1:
                warn_once(f"{path}: only the first of its {len(pictures)} pages is used here")
            return _from_array(pictures[0].read())
    with opened_image(path) as image:
        return _from_pillow(image)


def read_frame(path: Path) -> Frame:
    """Read an image's size and orientation from its header."""
    if is_tiff(path):
        from dpm.io.decoding.tiff_pages import opened_tiff

        with naming_faults(path), opened_tiff(path) as pictures:
            size, turn = pictures[0].size, pictures[0].turn
            check_size(*size)
    else:
        with opened_image(path) as image:
            size, turn = image.size, pending_turn(image)
    return Frame(turn.size(size) if turn else size, turn)


def as_rgb(image: ImageLike) -> np.ndarray:
    """Convert a path, a Pillow image or an array to pixels like those of `read_image`.

    An array is (height, width), or (height, width, channels) of grey, grey and alpha, RGB or
    RGBA. Types other than uint8 are scaled to 8 bits, and what is transparent becomes white.
    """
    if address := address_of(image):
        raise DpmError(f"{address}: this is not a file; `detect_frames` reads streams and cameras")
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        with naming_faults(getattr(image, "filename", None) or "the Pillow image"):
            check_size(*image.size)
            return _from_pillow(image)
    if isinstance(image, np.ndarray):
        return _from_array(image)
    raise DpmError(f"an image is a path, a Pillow image or an array, not {type(image).__name__}")


def is_tiff(path: Path) -> bool:
    """Tell a TIFF by its first bytes. A file that cannot be read is not one."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb", buffering=0) as file:
                return file.read(4) in _TIFF_SIGNATURES
    return False


@contextmanager
def naming_faults(source: object) -> Iterator[None]:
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
    """Open a file with Pillow, without decoding it. Any failure in the block names the file."""
    with naming_faults(path), Path(path).open("rb") as file:
        image = _read_header(file)
        check_size(*image.size)
        yield image


def _read_header(file: BinaryIO) -> Image.Image:
    signature = file.read(16)
    # Pillow's pixel limit is below a phone's largest photos. It is a global that belongs to the
    # host program, so it is lifted only while the header is read.
    with _pillows_limit, suppress(Image.UnidentifiedImageError):
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    if signature[8:12] not in _HEIC_BRANDS:
        raise DpmError("not an image, or a damaged one")
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise DpmError("reading HEIC needs an extra: pip install 'dpm-detector[heic]'") from None
    file.seek(0)
    return HeifImageFile(file)


def _from_pillow(image: Image.Image) -> np.ndarray:
    turn = pending_turn(image)
    if deep := deep_samples(image):
        pixels = _from_array(*deep)
    elif image.mode.startswith(("I", "F")):  # `convert` would clip these modes to 0..255.
        pixels = _from_array(np.asarray(image))
    elif image.has_transparency_data:
        pixels = _from_array(np.asarray(image.convert("RGBA")))
    else:
        image = image.transpose(turn.method) if turn else image
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return turn.pixels(pixels) if turn else pixels


def _from_array(array: np.ndarray, white: int | None = None) -> np.ndarray:
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise DpmError(
            f"an image has shape (height, width) or (height, width, 1 to 4), not {array.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    array = np.atleast_3d(np.asarray(array))
    if array.shape[2] in (2, 4):
        pixels = over_white(to_8_bits(array[..., :-1], white), array[..., -1])
    else:
        pixels = to_8_bits(array, white)
    if pixels.shape[2] == 1:
        return np.asarray(Image.fromarray(pixels[..., 0]).convert("RGB"))
    # The result is always read-only, so that the kernels are compiled for one array type only.
    view = np.ascontiguousarray(pixels).view()
    view.flags.writeable = False
    return view
