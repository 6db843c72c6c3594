"""The PNG and PNM files whose 16-bit samples Pillow would cut to their high byte."""

import re
from typing import Any

import numpy as np


def deep_samples(image: Any) -> tuple[np.ndarray, int | None] | None:
    """Decode a Pillow image that is open but not loaded, if it is such a file.

    Returns the samples, and the value of white if the file declares one.
    """
    if not getattr(image, "tile", None) or image.fp is None:
        return None
    _, _, offset, arguments = image.tile[0]
    if image.format == "PNG" and arguments in ("LA;16B", "RGB;16B", "RGBA;16B"):
        from imagecodecs import png_decode

        image.fp.seek(0)
        return png_decode(image.fp.read()), None
    if image.format == "PPM" and image.mode in ("I", "RGB") and isinstance(arguments, tuple):
        maxval = arguments[-1]
        if maxval > 255:
            image.fp.seek(offset)
            # Cameras write the largest maximum whatever their depth, so it declares nothing.
            return _pnm_samples(image), None if maxval == 65535 else maxval
    return None


def _pnm_samples(image: Any) -> np.ndarray:
    shape = image.height, image.width, len(image.getbands())
    count = shape[0] * shape[1] * shape[2]
    if image.tile[0].codec_name == "ppm_plain":
        samples = np.array(re.sub(rb"#.*", b"", image.fp.read()).split()[:count], np.uint16)
    else:
        samples = np.frombuffer(image.fp.read(2 * count), ">u2")
    if len(samples) < count:
        raise ValueError("the file is truncated")
    return samples.reshape(shape)
