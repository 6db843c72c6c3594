"""A grammar: rules that put several stars together, and that may leave some of them out.

A star is a root with parts. A rule is one more star, a storey higher, whose parts are *slots*. A
slot is filled by the best of a few of the model's components, and hangs on a spring as a part
does. Without a grammar, each component is a rule by itself.
"""

from dataclasses import dataclass

import numpy as np

from dpm.model.checks import conform, require, require_springs

RIGID = 1000.0
"""A spring as stiff as this holds its component at the anchor."""
MAX_RULES = MAX_SLOTS = 32
MAX_CHOICES = 8


@dataclass(frozen=True, eq=False)
class Grammar:
    """R rules over S slots, each with A choices among C components. Lengths are in root cells."""

    choices: np.ndarray
    """(S, A) int: the components that may fill each slot. A slot that has fewer repeats one."""
    deformation: np.ndarray
    """(S, A, 4) float32: each choice's costs of dx², dx, dy², dy, as for a part."""
    occluders: np.ndarray
    """(C,) bool: the components that stand for what hides the object, and are no part of it."""
    uses: np.ndarray
    """(R, S) bool: the slots of each rule."""
    anchors: np.ndarray
    """(R, S, 2) int: x, y of each slot's top-left corner at rest, from that of the window."""
    windows: np.ndarray
    """(R, 2) int: the columns and rows of each rule's window, which is the object's box."""
    bias: np.ndarray
    """(R, 2) float32: each rule's constants, for the finest octave and for all others."""

    def __post_init__(self) -> None:
        (slots, choices), rules = self.choices.shape, len(self.uses)
        require(0 < rules <= MAX_RULES and 0 < slots <= MAX_SLOTS, "size of the grammar")
        require(0 < choices <= MAX_CHOICES, "size of the grammar")
        conform(
            self,
            choices=((slots, choices), np.int64),
            deformation=((slots, choices, 4), np.float32),
            occluders=((len(self.occluders),), np.bool_),
            uses=((rules, slots), np.bool_),
            anchors=((rules, slots, 2), np.int64),
            windows=((rules, 2), np.int64),
            bias=((rules, 2), np.float32),
        )
        require(((self.choices >= 0) & (self.choices < len(self.occluders))).all(), "choices")
        require(self.uses.any(axis=1).all() and self.uses.any(axis=0).all(), "rules")
        require((self.windows > 0).all(), "windows")
        require(((self.anchors >= 0) & (self.anchors <= self.windows[:, None])).all(), "anchors")
        require_springs(self.deformation)

    def first_parts(self, part_counts: np.ndarray) -> np.ndarray:
        """Number the object's parts: slot by slot, the root that fills it and then its parts.

        `part_counts` is (C,). The result is (S + 1,): each slot's first number, and the total.
        """
        filters = np.where(self.occluders, 0, 1 + part_counts)
        return np.append(0, filters[self.choices].max(axis=1).cumsum())
