"""`python -m dpm` is the `dpm` command."""

from dpm.cli import main

if __name__ == "__main__":
    main(prog_name="dpm")
