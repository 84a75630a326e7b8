"""List only the survivors, for a tuner to run."""

from argparse import ArgumentParser, Namespace

from . import rank


def add_arguments(parser: ArgumentParser) -> None:
    rank.add_arguments(parser, top="all")


def run(options: Namespace) -> None:
    from ..commands.rank import prune

    rank.show(prune, options, default_top=0)
