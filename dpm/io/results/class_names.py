"""Which class of a data set a name in a results file, or a model's label, means."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from urllib.parse import unquote

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset, caseless, matching_names

_SIMILAR = 0.6


def match_classes(
    names: Iterable[str],
    dataset: Dataset,
    wanted: Sequence[str],
    source: Path | str,
    note: Callable[[str], None],
    misspelt: float = _SIMILAR,
) -> dict[str, str]:
    """Map names to the data set's classes, in any letter case, and note the names left out.

    An unknown name is refused if it is at least `misspelt` similar, from 0 to 1, to a class that
    is to be evaluated and that nothing else stands for. `source` says where the names come from.
    """
    present = list(dataset.classes)
    known = list(dict.fromkeys([*present, *dataset.category_ids]))
    matches = {name: matching_names(name, known) for name in names}
    classes = {name: found[0] for name, found in matches.items() if len(found) == 1}
    unclaimed = [label for label in wanted or present if label not in classes.values()]
    unknown = []
    for name in [name for name in matches if name not in classes]:
        if suspects := matches[name] or _nearest(name, unclaimed, misspelt):
            raise DpmError(
                f"{source}: {dataset.path} has no class {name!r}; did you mean "
                f"{' or '.join(map(repr, suspects))}? Rename it, or choose classes with --class"
            )
        hints = [f" (nearest: {label!r})" for label in _nearest(name, present, _SIMILAR)]
        unknown.append("".join([repr(name), *hints]))
    if unknown and not classes:
        raise DpmError(
            f"{source}: {dataset.path} has no class {', '.join(unknown):.300}; "
            f"its classes are: {', '.join(present) or 'none'}"
        )
    if unknown:
        note(f"{source}: left out the classes that {dataset.path} lacks: {', '.join(unknown)}")
    return classes


def class_in_file_name(file: Path, classes: Collection[str]) -> str:
    """The class in a name such as car.txt or comp3_det_test_car.txt, whether it is known or not."""
    words = re.sub(r"^comp\d+_(.*_)?det_[^_]+_", "", unquote(file.stem)).split("_")
    endings = ["_".join(words[start:]) for start in range(len(words))]
    return next((ending for ending in endings if matching_names(ending, classes)), endings[0])


def _nearest(name: str, labels: Iterable[str], least: float) -> list[str]:
    """The label most like `name` in a list, which is empty if none is similar enough."""
    similarities = {label: _similarity(caseless(name), caseless(label)) for label in labels}
    close = [label for label, similarity in similarities.items() if similarity >= least]
    return sorted(close, key=lambda label: -similarities[label])[:1]


def _similarity(first: str, second: str) -> float:
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return 0  # Names such as "type1" and "type2" are different on purpose.
    return 1 if sorted(first) == sorted(second) else SequenceMatcher(None, first, second).ratio()
