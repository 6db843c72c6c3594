"""Reading a pose model from our model file."""

from os import PathLike

from dpm.features.extractor import extractor_named
from dpm.model.archive import Archive
from dpm.model.loading import load_one
from dpm.pose.model import Parts, PoseModel, Refiner
from dpm.structures.skeleton import Skeleton

PoseSource = PoseModel | str | PathLike[str]


def load_model(source: PoseSource) -> PoseModel:
    """Load a bundled pose model by name, or a file that `dpm pose train` wrote."""
    return load_one(source, PoseModel)


def read_pose_model(archive: Archive) -> PoseModel:
    header = archive.header
    edges = tuple((int(a), int(b)) for a, b in header["edges"])
    return PoseModel(
        skeleton=Skeleton(tuple(map(str, header["keypoints"])), edges),
        parts=archive.build(Parts, "parts", extractor=extractor_named(header["features"])),
        refiner=archive.build(Refiner, "refiner") if header.get("refiner") else None,
        **{name: header[name] for name in PoseModel.SETTINGS},
    )
