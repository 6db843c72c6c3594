"""Train the bundled models on VOC2007 trainval. Run it again to resume."""

import sys
from pathlib import Path

from dpm.cli import main

if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(f"usage: {sys.argv[0]} VOC2007 [options of `dpm train`]")
    folder = Path(__file__).parents[1] / "models"
    # Left to itself, training would enlarge images for bottles and sheep, at four times the cost.
    main(["train", "--split", "trainval", "--upsample", "1", "-o", str(folder), *sys.argv[1:]])
