"""List every candidate, best predicted first."""

import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..console import Progress, tell_beside_csv
from ..errors import NoCandidateError
from . import application, flags

if TYPE_CHECKING:
    from ..search.ranking import Ranking

_PORTABLE_ROWS = 20


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_model(parser, "this machine's only GPU; repeat it for the size that suits several", "append")
    add_shared(parser, "as text the survivors and the baseline, otherwise all", folder=True)
    application.add_arguments(parser, "also write a plan for `run`")


def add_shared(parser: ArgumentParser, top: str, folder: bool = False) -> None:
    flags.add_target(parser, folder=folder)
    flags.add_candidates(parser)
    add = parser.add_argument
    flags.add_registers(parser)
    add("--top", type=flags.at_least(0), metavar="N", help=f"rows to show, 0 for all (default: {top})")
    flags.add_output(parser)


def run(options: Namespace) -> None:
    from ..commands.rank import rank

    if application.is_meant(options):
        return application.rank(options)
    if options.device and len(options.device) > 1:
        default_top = _PORTABLE_ROWS if options.format == "text" else 0
        _show_portable(options, default_top if options.top is None else options.top)
    else:
        options.device = options.device and options.device[0]
        show(rank, options)


def _show_portable(options: Namespace, top: int) -> None:
    from ..commands.portable import rank_portable
    from ..reports.portable import portable_remarks, write_portable

    problem = flags.problem_from(options, options.target)
    with Progress(options.quiet) as progress:
        result = rank_portable(problem, options.device, options.candidates, options.registers, progress)
    tell_beside_csv(options.format, portable_remarks(result))
    write_portable(sys.stdout, result, options.format, top)


def show(command: Callable[..., "Ranking"], options: Namespace) -> None:
    from ..reports.ranking import remarks, write_ranking

    if options.is_process:
        gc.disable()  # It ends with this ranking.
    problem = flags.problem_from(options, options.target)
    with Progress(options.quiet) as progress:
        ranking = command(problem, options.device, options.candidates, options.registers, progress)
    tell_beside_csv(options.format, remarks(ranking))
    write_ranking(sys.stdout, ranking, options.format, options.top)
    if ranking.refused.all():
        raise NoCandidateError(ranking.failure)
