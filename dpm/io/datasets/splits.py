"""The splits of a data set: how each is read, and which serve training and evaluation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from dpm.io.datasets.annotations import Annotation, Findings

Purpose = Literal["train", "test"]
Reader = Callable[[Findings], Iterable[Annotation]]
FileReader = Callable[[Path, Findings], Iterable[Annotation]]

_ROLE_WORDS = {
    "trainval": r"train(ing)?[-_+ ]?val(id|idation)?",
    "train": "train(ing)?",
    "val": "val(id|idation)?|eval(uation)?|^dev$",
    "test": "test(ing)?|(hold|held)[-_ ]?out",
}


@dataclass(frozen=True)
class Layout:
    """A data set that has been recognised but not yet read."""

    name: str
    """The name of its format."""
    readers: dict[str | None, Reader]
    """The reader of each split. The key None holds the reader of everything, if there is one."""
    missing: dict[str, str] = field(default_factory=dict)
    """The splits that are declared but absent, each with a message that says why."""

    @classmethod
    def of_files(cls, name: str, files: dict[str, Path], read: FileReader) -> "Layout | None":
        """Several files are one split each, and a single file is a data set without splits.

        A file such as train2 or train_2 continues the split train.
        """
        splits = {stem: re.sub(r"(_|(?<!\d))\d\d?$", "", stem) for stem in files}
        splits = {stem: split if split in files else stem for stem, split in splits.items()}
        is_split = len(set(splits.values())) > 1
        parts = [
            (split if is_split else None, partial(read, files[stem]))
            for stem, split in splits.items()
        ]
        return cls.of_parts(name, parts) if parts else None

    @classmethod
    def of_batches(cls, name: str, files: list[Path], read: FileReader) -> "Layout | None":
        """Several files make one data set together. Only those named like splits are splits."""
        splits = [file.stem if len(files) > 1 and role_of(file.stem) else None for file in files]
        parts = [(split, partial(read, file)) for split, file in zip(splits, files, strict=True)]
        return cls.of_parts(name, parts) if files else None

    @classmethod
    def of_parts(cls, name: str, parts: Sequence[tuple[str | None, Reader]]) -> "Layout":
        """Join the readers of each split. Those under None belong only to the whole set."""
        grouped: dict[str | None, list[Reader]] = defaultdict(list)
        for split, reader in parts:
            grouped[split].append(reader)
        grouped[None] = [reader for _, reader in parts]
        return cls(name, {split: partial(read_all, each) for split, each in grouped.items()})

    @property
    def splits(self) -> list[str]:
        return sorted(split for split in self.readers if split is not None)

    def read(self, split: str | None, findings: Findings) -> Iterable[Annotation]:
        if split is None and None not in self.readers:
            return read_all(self.readers.values(), findings)
        return self.readers[split](findings)

    def usual_split(self, purpose: Purpose) -> str | None:
        """The split whose name says that it is for this purpose, if there is one."""
        if purpose == "test":
            return self.split_with_role("test", "val")
        if self.split_with_role("test"):
            return self.split_with_role("trainval", "train")
        return self.split_with_role("train", "trainval")  # Evaluation will need val.

    def split_with_role(self, *roles: str) -> str | None:
        """The split with the shortest name among those of the first role that has any."""
        for role in roles:
            if found := [split for split in self.splits if role_of(split) == role]:
                return min(found, key=len)
        return None


def read_all(readers: Iterable[Reader], findings: Findings) -> Iterator[Annotation]:
    """Read several splits or batches. An image that they share is yielded only the first time."""
    earlier: dict[Path, Annotation] = {}
    for reader in readers:
        annotations = list(reader(findings))
        for each in annotations:
            if (first := earlier.get(each.image)) is None:
                yield each
            elif [found[:2] for found in first.objects] != [found[:2] for found in each.objects]:
                text = f"images labelled otherwise in {each.source.name} keep their first labels"
                findings.tally(text, each.image)
        earlier.update({each.image: each for each in annotations if each.image not in earlier})


@lru_cache(1024)
def role_of(name: str) -> str | None:
    """What a name says that a split is for: "trainval", "train", "val", "test" or None."""
    for role, words in _ROLE_WORDS.items():
        if re.search(rf"(?<![a-z])({words})(set|data|images)?(?![a-z])", name, re.IGNORECASE):
            return role
    return None


def split_in(folders: Sequence[str]) -> str | None:
    """The innermost of these nested folders that is named like a split."""
    return next(filter(role_of, reversed(folders)), None)
