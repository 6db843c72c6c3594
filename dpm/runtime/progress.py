"""Progress bars on standard error. They show only on a terminal, and vanish when work ends."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TextIO, TypeVar

Item = TypeVar("Item")


def progress_bar(title: str, total: int | None, done: int = 0, unit: str = "image") -> Any:
    """Start a tqdm bar, to be used in a `with` block."""
    from tqdm import tqdm

    # With tqdm's `delay`, a bar that a message had redrawn would stay on the screen.
    options = {"leave": False, "disable": None, "smoothing": 0.02}
    return tqdm(desc=title, total=total, initial=done, unit=unit, **options)


def with_progress(
    items: Iterable[Item], title: str, total: int | None, unit: str = "image"
) -> Iterator[Item]:
    """Yield the items, and advance a bar after each."""
    with progress_bar(title, total, unit=unit) as bar:
        for item in items:
            yield item
            bar.update()


def without_progress(file: TextIO | None) -> AbstractContextManager:
    """Take the bars off the terminal while the `with` block writes to `file`."""
    tqdm = getattr(sys.modules.get("tqdm"), "tqdm", None)  # Until it is imported, there is no bar.
    return tqdm.external_write_mode(file) if tqdm and file and file.isatty() else nullcontext()
