"""A mixture of star models: the thing that is trained, saved and searched for."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dpm.features.box_descriptions import description_length
from dpm.features.extractor import HOG, Extractor
from dpm.model.archive import Archive, Contents
from dpm.model.base import BaseModel
from dpm.model.checks import conform, require, require_springs, require_weights
from dpm.model.extractors import extractor_contents, read_extractor
from dpm.model.grammar import Grammar
from dpm.model.migration import GRAMMAR_FORMAT
from dpm.model.plugins import Rescorer, Segmenter, hook
from dpm.model.rotation import Outline
from dpm.model.verifier import Verifier

PART_SIZE = 6
"""Parts are this many cells square, except in a model with a grammar."""
MAX_PART_CELLS = 12
OCTAVE_BIASES = 2
"""A component has one bias for the model's finest octave, and one for all the coarser ones."""
MAX_ROOT_CELLS = 64
"""The longest side of a root. voc-release5's longest is 16."""
MAX_UPSAMPLE = 8
MAX_FILTERS = 1024
"""The most roots and parts that a model may have in all. voc-release5 has 54."""
FULL_RECALL_THRESHOLD = -1.1
"""Scores below this add no recall, so evaluation stops here."""


@dataclass(frozen=True, eq=False)
class Component:
    """One view of the object: a rigid root, and P parts on cells half as large."""

    root: np.ndarray
    """(rows, columns, channels) float32: the root filter."""
    parts: np.ndarray
    """(P, rows, columns, channels) float32: the part filters."""
    anchors: np.ndarray
    """(P, 2) int: x, y of each part's top-left corner at rest, in part cells from the root's."""
    deformation: np.ndarray
    """(P, 4) float32: the costs of dx², dx, dy², dy, where d is anchor minus placement."""
    bias: np.ndarray
    """(OCTAVE_BIASES,) float32: the constants that are added to a window's score."""
    box_regression: np.ndarray
    """(4, 2P + 3) float64: maps the filters' placements to shifts of x1, y1, x2, y2."""

    def __post_init__(self) -> None:
        # Kernels trust these shapes, so no component exists without them.
        (rows, columns, channels), parts = self.root.shape, len(self.parts)
        require(0 < min(rows, columns) <= max(rows, columns) <= MAX_ROOT_CELLS, "root size")
        _, down, across, _ = self.parts.shape
        require(0 < min(down, across) <= max(down, across) <= MAX_PART_CELLS, "part size")
        conform(
            self,
            root=((rows, columns, channels), np.float32),
            parts=((parts, down, across, channels), np.float32),
            anchors=((parts, 2), np.int64),
            deformation=((parts, 4), np.float32),
            bias=((OCTAVE_BIASES,), np.float32),
            box_regression=((4, 2 * parts + 3), np.float64),
        )
        require(((self.anchors >= 0) & (self.anchors <= (2 * columns, 2 * rows))).all(), "anchors")
        require_weights(self.root)
        require_weights(self.parts)
        require_springs(self.deformation)


@dataclass(frozen=True, eq=False)
class Model(BaseModel):
    """A deformable part model of one class: a mixture of stars.

    `dpm.train` and `dpm.load_model` make one, and a `dpm.Detector` runs it.

    Attributes
    ----------
    label : str
        The name of the class.
    components : tuple of Component
        The views of the object, each with a `root` filter, `parts`, their `anchors` and their
        `deformation` costs. A mirror image is stored in full, after its twin.
    grammar : Grammar or None
        Rules that build the object from several components, and leave out what is hidden. With
        one, the components are pieces of the object, and a detection's `component` is its rule.
    min_confidence : float
        By default, a detection is shown if its confidence reaches this.
    training : dict
        How the model was made, and its accuracy on held-out images.

    Examples
    --------
    >>> import dpm
    >>> model = dpm.load_model("bicycle")
    >>> model.label, model.components[0].parts.shape
    ('bicycle', (8, 6, 6, 48))
    """

    SETTINGS = (
        *BaseModel.SETTINGS,
        "upsample",
        "extra_octave",
        "voting",
        "soft_suppression",
        "rivals",
        "outline",
    )

    components: tuple[Component, ...]
    extractor: Extractor = HOG
    upsample: int = 1
    """Images are enlarged by this power of two first, to find small objects."""
    extra_octave: bool = False
    """Whether the search starts an octave finer, with roots on 4-pixel cells."""
    voting: bool = False
    """Whether windows vote for a detection's box and confidence. voc-release5's do not."""
    soft_suppression: bool = False
    """Whether a covered window of another size or shape stays, with less confidence."""
    outline: Outline | None = None
    """The object's shape, in a model that rotates. Its components are then one view's angles."""
    rivals: dict[str, float] = field(default_factory=dict)
    """The classes that exclude this one, and the overlap at which two boxes are one object."""
    verifier: Verifier | None = None
    """Takes a second look at each likely box, and corrects its place and its evidence."""
    context: Rescorer | None = None
    """Rescores the detections, when all the models that were trained with this one run together."""
    masks: Segmenter | None = None
    grammar: Grammar | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = {component.parts.shape for component in self.components}
        if self.grammar:
            require(len(self.grammar.occluders) == len(self.components), "grammar")
            require(self.grammar.windows.max() <= MAX_ROOT_CELLS, "windows")
            require(not (self.outline or self.masks), "grammar: it can have no angles or masks")
        else:
            require(len(shapes) == 1 and min(shapes)[1:3] == (PART_SIZE, PART_SIZE), "components")
        require({shape[3] for shape in shapes} == {self.extractor.channels}, "number of channels")
        require(sum(1 + self.part_counts) <= MAX_FILTERS, "number of filters")
        require(self.upsample in (1, 2, 4, MAX_UPSAMPLE), "upsampling")
        require(isinstance(self.extra_octave, bool), "extra octave")
        require(all(0 < overlap <= 1 for overlap in self.rivals.values()), "rivals")
        if self.outline:
            object.__setattr__(self, "outline", outline := Outline(*map(float, self.outline)))
            sides = min(outline[:2]) > 0 and max(outline[:2]) < 2 * MAX_ROOT_CELLS
            require(sides and 0 <= outline.roundness <= 1 and self.voting, "outline")
        require(not self.context or self.context.fits(self), "context")
        if self.verifier:
            fits = self.verifier.examples.shape[1] == description_length(self.extractor)
            require(fits and self.voting and not self.rotate, "verifier")
        require(not self.masks or self.masks.fits(self), "masks")

    def __repr__(self) -> str:
        rules = f" in {len(self.grammar.uses)} rules" if self.grammar else ""
        return f"<Model {self.label!r}, {len(self.components)} components{rules}>"

    @property
    def rotate(self) -> bool:
        """Whether the model finds its object at any angle."""
        return self.outline is not None

    @cached_property
    def part_count(self) -> int:
        """The number of parts that a detection has, if all of them are seen."""
        counts = self.part_counts
        return int(self.grammar.first_parts(counts)[-1] if self.grammar else counts[0])

    @cached_property
    def part_counts(self) -> np.ndarray:
        """(components,): the number of parts in each. They differ only under a grammar."""
        return np.array([len(component.parts) for component in self.components])

    @cached_property
    def root_extents(self) -> np.ndarray:
        """(components, 2): the columns and rows of each root filter."""
        return np.array([component.root.shape[1::-1] for component in self.components])

    @property
    def window_extents(self) -> np.ndarray:
        """The columns and rows of the window for each value of a detection's `component`."""
        return self.grammar.windows if self.grammar else self.root_extents

    @property
    def padding(self) -> tuple[int, int]:
        """The rows and columns of cells by which a window may overhang the image."""
        columns, rows = self.window_extents.max(axis=0).tolist()
        return rows, columns

    def _contents(self) -> Contents:
        header = {"components": len(self.components)}
        contents = Contents(header, dict(enumerate(self.components)))
        if self.grammar:
            contents.header.update(format=GRAMMAR_FORMAT, grammar=True)
            contents.groups["grammar"] = self.grammar
        if self.verifier:
            contents.header["verifier"], contents.groups["verifier"] = True, self.verifier
        attachments = filter(None, (self.context, self.masks))
        for more in (extractor_contents(self.extractor), *(a.contents() for a in attachments)):
            contents.header.update(more.header)
            contents.groups.update(more.groups)
        return contents

    def _repr_png_(self) -> bytes:
        from dpm.drawing.model import model_png

        return model_png(self)


def read_star_model(archive: Archive) -> Model:
    header = archive.header
    return Model(
        components=tuple(archive.build(Component, at) for at in range(header["components"])),
        extractor=read_extractor(archive),
        context=hook("read context")(archive) if header.get("context") else None,
        masks=hook("read masks")(archive) if header.get("masks") else None,
        verifier=archive.build(Verifier, "verifier") if header.get("verifier") else None,
        grammar=archive.build(Grammar, "grammar") if header.get("grammar") else None,
        **{name: header[name] for name in Model.SETTINGS},
    )
