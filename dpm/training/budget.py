"""Dividing a run's memory among kept images and each class's examples."""

from collections.abc import Mapping

PROGRAM_BYTES = 0.8e9
"""The memory that the libraries, the search of images and the learning of context take."""
# A class does well with about this many examples, and more for each of its boxes.
_EXAMPLES, _EXAMPLES_A_BOX = 3500, 7
_TYPICAL_EXAMPLE_BYTES = 17_000


def spare_bytes(gigabytes: float, kept: int = 0) -> float:
    """The memory that is left beside the program itself and `kept` bytes of images."""
    return gigabytes * 1e9 - PROGRAM_BYTES - kept


def pixel_budget(gigabytes: float) -> float:
    return spare_bytes(gigabytes) / 4


def maps_budget(gigabytes: float) -> float:
    return spare_bytes(gigabytes) / 2


def example_budgets(
    boxes: Mapping[str, int], gigabytes: float, kept: int
) -> list[dict[str, float]]:
    """Group the classes so that each group fits in memory, and give each class its bytes."""
    total = 0.95 * spare_bytes(gigabytes, kept)
    groups: list[dict[str, int]] = [{}]
    for label, count in boxes.items():
        need = _EXAMPLES + _EXAMPLES_A_BOX * count
        if groups[-1] and (sum(groups[-1].values()) + need) * _TYPICAL_EXAMPLE_BYTES > total:
            groups.append({})
        groups[-1][label] = need
    return [
        {label: total * need / sum(needs.values()) for label, need in needs.items()}
        for needs in groups
    ]
