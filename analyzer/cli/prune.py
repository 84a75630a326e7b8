"""List only the survivors, for a tuner to run."""

from argparse import ArgumentParser, Namespace

from . import flags, rank


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    rank.add_shared(parser, top="all")


def run(options: Namespace) -> None:
    from ..commands.rank import prune

    rank.show(prune, options)
