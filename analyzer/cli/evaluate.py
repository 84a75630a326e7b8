"""Score the model and baselines against measured tables."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext

from ..console import Progress
from ..errors import InputError
from . import flags

_MAX_JOBS = 256


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="tables from `record`, Kernel Tuner caches or T4 results")
    add("--only", metavar="REGEX", help="score only the tables whose CASE/DEVICE matches")
    add(
        "--ranker",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="also score your own ranking function (repeatable)",
    )
    add(
        "--without",
        action="extend",
        type=flags.split_list,
        default=[],
        metavar="TERM,...",
        help="also score the model with each of these terms switched off; `all` for every term",
    )
    add("--leave-out", choices=("family", "device"), help="refit the model without each one, to score it")
    add(
        "--fit-also",
        action="append",
        default=[],
        metavar="FOLDER",
        help="with --leave-out, also fit to these tables, without scoring them (repeatable)",
    )
    add("--runs", type=flags.at_least(0), default=10, metavar="N", help="of the search (default: 10)")
    add("-j", "--jobs", type=flags.at_least(1), default=1, metavar="N", help="processes to use (default: 1)")
    add("-o", "--out", metavar="FOLDER", help="also write the scores and plots here")
    flags.add_output(parser)


def run(options: Namespace) -> None:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from ..commands.evaluate import evaluate
    from ..reports.evaluation import write_evaluation

    if options.jobs > _MAX_JOBS:
        raise InputError(f"--jobs: {options.jobs} is past the limit of {_MAX_JOBS}")
    if options.fit_also and not options.leave_out:
        raise InputError("--fit-also: nothing is refitted without --leave-out")
    rankers = {name: flags.load_function(name, "--ranker") for name in options.ranker}
    pool = ProcessPoolExecutor(options.jobs, get_context("spawn")) if options.jobs > 1 else nullcontext()
    with pool as executor, Progress(options.quiet) as progress:
        evaluation = evaluate(
            options.folder,
            options.only,
            rankers=rankers,
            without=options.without,
            leave_out=options.leave_out,
            fit_also=options.fit_also,
            runs=options.runs,
            executor=executor,
            out=options.out,
            progress=progress,
        )
    write_evaluation(sys.stdout, evaluation, options.format)
    if evaluation.failed:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in evaluation.failed.items())
        raise InputError(f"these could not be used, and the scores leave them out:{causes}")
