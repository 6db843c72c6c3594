"""Learn the weights of stereo. docs/stereo-and-flow.md lists the scenes of the bundled ones."""

from pathlib import Path

import click
from middlebury import FOLDER, for_training, run, stereo_scene

from dpm.grids import parameters, structured_svm
from dpm.io.outputs import claim
from dpm.runtime.progress import with_progress


@click.command()
@click.argument("folders", metavar="SCENE...", nargs=-1, required=True, type=FOLDER)
@click.option("-o", "--output", required=True, type=Path, help="The JSON file to write.")
@click.option("--rounds", default=10, show_default=True, type=click.IntRange(min=1))
@click.option("--force", is_flag=True, help="Replace any file.")
def main(folders, output, rounds, force):
    """Each SCENE is a folder with im0.png, im1.png and disp0.pfm, or one of Middlebury's."""
    claim([output], parameters.file_kind("stereo"), force)
    scenes = [for_training(stereo_scene, folder) for folder in folders]
    *_, weights = with_progress(structured_svm.learn(scenes, rounds), "Learning", rounds, "round")
    parameters.save(weights, "stereo", output, force)


if __name__ == "__main__":
    run(main)
