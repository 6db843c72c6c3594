"""Reading DeepLabCut's labels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dpm.errors import DpmError
from dpm.io.datasets.layouts import load_dataset
from dpm.structures.skeleton import Skeleton
from labelled_sets import write, write_image

ONE = """scorer,Ann,Ann,Ann,Ann
bodyparts,snout,snout,ear,ear
coords,x,y,x,y
labeled-data\\day1\\a.png,10.25,20,30,40
labeled-data/day1/b.png,,,30,20
labeled-data/day1/c.png,,,,
"""
SEVERAL = """scorer,,,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann,Ann
individuals,,,m1,m1,m1,m1,m2,m2,m2,m2,single,single
bodyparts,,,snout,snout,ear,ear,snout,snout,ear,ear,corner,corner
coords,,,x,y,x,y,x,y,x,y,x,y
labeled-data,day1,a.png,1,2,13,14,25,26,37,38,9,9
"""


def project(folder, text):
    for name in "abc":
        write_image(folder / "labeled-data" / "day1" / f"{name}.png")
    write(folder / "labeled-data" / "day1" / "CollectedData_Ann.csv", text)
    write(folder / "labeled-data" / "day1" / "found.csv", text.replace(",y,", ",y,likelihood,"))
    write(folder / "config.yaml", "skeleton: [[ear, snout], [ear, tail]]")
    return folder


@pytest.mark.parametrize("inner", ["", "labeled-data", "labeled-data/day1/CollectedData_Ann.csv"])
@pytest.mark.parametrize("text", [ONE, ONE.replace(",", ";").replace("10.25", "10,25")])
def test_one_animal(tmp_path, inner, text):
    dataset = load_dataset(project(tmp_path, text) / inner)
    assert dataset.skeletons == {"animal": Skeleton(("snout", "ear"), ((1, 0),))}
    first, second = dataset
    assert_array_equal(first.keypoints, [[(10.75, 20.5), (30.5, 40.5)]])
    assert_array_equal(second.keypoints, [[(np.nan, np.nan), (30.5, 20.5)]])
    assert first.image.is_file()
    assert "frames without any point" in dataset.problems[0].message


def test_several_animals(tmp_path):
    dataset = load_dataset(project(tmp_path, SEVERAL))
    assert_array_equal(
        dataset.samples[0].keypoints - 0.5, [[(1, 2), (13, 14)], [(25, 26), (37, 38)]]
    )
    assert "belong to no animal" in dataset.problems[0].message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10.25", "ten", "line 4: a coordinate of 'snout'"),
        ("ear,ear", "snout,snout", "two columns"),
        ("coords", "axes", "'coords' is missing"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, old, new, cause):
    with pytest.raises(DpmError, match=f"CollectedData_Ann.csv.*{cause}"):
        load_dataset(project(tmp_path, ONE.replace(old, new)))
