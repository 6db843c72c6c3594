"""Learn the parameters of flow. docs/stereo-and-flow.md lists the scenes of the bundled ones."""

from pathlib import Path

import click
from middlebury import FOLDER, flow_scene, for_training, run, stereo_as_flow

from dpm.grids import parameters, spsa
from dpm.io.outputs import claim
from dpm.runtime.progress import with_progress


@click.command()
@click.argument("folders", metavar="SCENE...", nargs=-1, required=True, type=FOLDER)
@click.option("-o", "--output", required=True, type=Path, help="The JSON file to write.")
@click.option("--steps", default=800, show_default=True, type=click.IntRange(min=1))
@click.option("--force", is_flag=True, help="Replace any file.")
def main(folders, output, steps, force):
    """Each SCENE is a folder with frame10.png, frame11.png and flow10.flo, or a stereo scene."""
    claim([output], parameters.file_kind("flow"), force)
    scenes = [
        for_training(flow_scene if (folder / "frame10.png").exists() else stereo_as_flow, folder)
        for folder in folders
    ]
    *_, learned = with_progress(spsa.learn(scenes, steps), "Learning", steps, "step")
    parameters.save(learned, "flow", output, force)


if __name__ == "__main__":
    run(main)
