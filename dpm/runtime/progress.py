"""Progress bars, on standard error. They show only on a terminal, and only on long work."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")


def progress_bar(title: str, total: int | None, done: int = 0, unit: str = "image") -> Any:
    from tqdm import tqdm

    options = {"leave": False, "delay": 1, "disable": None, "smoothing": 0.02}
    return tqdm(desc=title, total=total, initial=done, unit=unit, **options)


def with_progress(
    items: Iterable[Item], title: str, total: int | None, unit: str = "image"
) -> Iterator[Item]:
    with progress_bar(title, total, unit=unit) as bar:
        for item in items:
            yield item
            bar.update()
