"""Progress bars, on standard error."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], title: str, total: int | None, unit: str = "image"
) -> Iterator[Item]:
    """Yield `items`, with a bar if standard error is a terminal and the work takes a while."""
    from tqdm import tqdm

    yield from tqdm(items, title, total, unit=unit, leave=False, delay=1, disable=None)
