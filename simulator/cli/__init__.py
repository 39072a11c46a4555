"""The `coopsense` command."""

from simulator.cli.commands import main

__all__ = ["main"]
