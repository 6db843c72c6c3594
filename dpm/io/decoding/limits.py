"""The largest image that is decoded."""

from dpm.errors import DpmError

MAX_PIXELS = 250_000_000
"""Larger images are refused from their header. The largest phone cameras give 200 million."""


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise DpmError(
            f"the image is {width} × {height} pixels; "
            f"it must have between 1 pixel and {MAX_PIXELS // 10**6} megapixels"
        )
