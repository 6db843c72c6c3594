"""The `dpm` command."""

import click


@click.group()
def main() -> None:
    """Detect objects with deformable part models, and train your own."""
