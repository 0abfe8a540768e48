"""The command line: a thin layer over the Python API, and the only part of bmod that prints results."""

from .commands import cli


def main() -> None:
    cli(prog_name="bmod")
