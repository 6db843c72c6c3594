"""How a model file names its feature extractor, and holds the projection of a learned one."""

import re

import numpy as np

from dpm.features.extractor import Extractor, extractor_named
from dpm.features.learned.extractor import Learned, Projection
from dpm.features.learned.networks import NETWORKS
from dpm.features.learned.sight import LEAST_PATCH
from dpm.model.archive import Archive, Contents
from dpm.model.checks import conform, require

_MOST_CHANNELS = 128


def extractor_contents(extractor: Extractor) -> Contents:
    contents = Contents({"features": extractor.name}, {})
    if isinstance(extractor, Learned):
        contents.header["network"] = {"weights": extractor.weights, "finest": extractor.finest}
        contents.groups["projection"] = extractor.projection
    return contents


def read_extractor(archive: Archive) -> Extractor:
    if (name := archive.header["features"]) not in NETWORKS:
        return extractor_named(name)
    projection, settings = archive.build(Projection, "projection"), archive.header["network"]
    width, (length, channels) = NETWORKS[name].width, projection.axes[1:].shape
    shapes = {"mean": (width,), "basis": (width, length), "axes": (length + 1, channels)}
    conform(projection, **{field: (shape, np.float32) for field, shape in shapes.items()})
    require(0 < channels <= _MOST_CHANNELS and channels % 16 == 0, "number of learned channels")
    require(re.fullmatch("[0-9a-f]{64}", settings["weights"]), "digest of the network's weights")
    require(settings["finest"] >= LEAST_PATCH, "size of patch")
    return Learned(name, settings["weights"], settings["finest"], projection)
