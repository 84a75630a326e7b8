"""`rank`, `tune` and `explain` where the target is a captured folder, or a program to capture."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import Progress, tell, tell_beside_csv
from ..errors import InputError, WgpruneError
from . import capture, flags

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..capture.results import Application

_MAX_JOBS = 8
_KINDS_A_JOB = 3
"""A process is worth starting for so many."""
_FOR_FOLDERS = ("plan", "html", "out", "max_mb", "from_source")
_FOR_PROBLEMS = (
    "prepend options define language global_size grid shared_bytes local offset pad arg size param restrict "
    "baseline candidates registers replay t4 at against diff rtol atol kernel"
)
_HOW_TO_TUNE = "to tune a program, write `wgprune tune --out FOLDER -- COMMAND`, with no other target"


def add_arguments(parser: ArgumentParser, plan_help: str) -> None:
    add = parser.add_argument_group("for a captured folder").add_argument
    add("--plan", metavar="FILE", help=plan_help)
    add("--html", type=Path, metavar="FILE", help="also write the view of the whole as a page")


def is_meant(options: Namespace, shared: tuple[str, ...] = ()) -> bool:
    """Refuses the flags that are for the other sort of target. `shared` are for both in this command."""
    from ..capture.folder import is_capture

    is_folder = is_capture(options.target) or bool(getattr(options, "command", None))
    if not is_folder and _is_program(options.target):
        raise InputError(f"{options.target} is a program, not a kernel; {_HOW_TO_TUNE}")
    for name in _FOR_PROBLEMS.split() if is_folder else _FOR_FOLDERS:
        value = getattr(options, name, None)
        if name not in shared and value not in (None, []) and (value is not False or name == "pad"):
            flag = "--" + name.removesuffix("_size").replace("_", "-")
            sort = "one problem, such as a file in FOLDER/kernels" if is_folder else "a captured application"
            raise InputError(f"{flag} is only for {sort}")
    return is_folder


def _is_program(target: str) -> bool:
    if not os.path.isfile(target):  # Reading a pipe would use up its text.
        return False
    with suppress(OSError), open(target, "rb") as file:
        return target.endswith(".py") or file.read(4).startswith((b"\x7fELF", b"#!"))
    return False


def rank(options: Namespace) -> None:
    from ..commands.application import rank_application

    device, *others = options.device or [None]
    if others:
        raise InputError("--device: a plan is for one device; rank the folder once for each")
    flags.check_page(options.html, [device, options.plan])
    with Progress(options.quiet) as progress, _pool(options.target, progress) as executor:
        result = rank_application(
            options.target, device, options.plan, options.may_differ, progress, executor
        )
    _show(result, options, options.plan, options.top)


def tune(options: Namespace) -> None:
    from ..commands.application import tune_application

    flags.check_page(options.html, [options.device, options.plan], options.out)
    if options.command:
        options.target = _captured(options)
    elif options.out or options.from_source or options.max_mb is not None:
        raise InputError("--out, --max-mb and --from-source need a program to capture, after --")
    with Progress(options.quiet) as progress:
        result = tune_application(
            options.target,
            budget=options.budget,
            plan=options.plan,
            may_differ=options.may_differ,
            progress=progress,
            **flags.run_keywords(options),
        )
    _show(result, options, options.plan or os.path.join(options.target, "plan.json"), None)


def explain(options: Namespace) -> None:
    from ..commands.application import explain_application
    from ..reports.application import TEXT_ROWS, write_application

    flags.check_page(options.html, [options.device])
    with Progress(options.quiet) as progress, _pool(options.target, progress) as executor:
        found = explain_application(
            options.target, options.device, options.kernel, options.may_differ, progress, executor
        )
    top = TEXT_ROWS if options.format == "text" else 0
    write_application(sys.stdout, found.application, options.format, top, found.explanations)
    if options.html:
        flags.write_page(options, found.html())


def _captured(options: Namespace) -> str:
    from ..confirm.driver.discovery import choose_device
    from ..hardware.catalogue import load_device

    if options.target or not options.out:
        raise InputError(_HOW_TO_TUNE)
    # What would fail after the program has run fails before.
    choose_device(options.on)
    if options.device:
        load_device(options.device)
    found = capture.record(options, stdout=None if options.format == "text" else sys.stderr.fileno())
    if not found.kinds:
        raise WgpruneError(
            f"nothing to tune: {found.notes[0]}" + f"; its status was {found.status}" * bool(found.status)
        )
    if found.status:
        advice = f"`wgprune tune {options.out}` tunes the {found.launches:,} launches that were recorded"
        raise WgpruneError(f"the program ended with status {found.status}; {advice}")
    if not options.quiet:
        tell(capture.summary(found))
    return str(options.out)


def _show(result: "Application", options: Namespace, plan: str | None, top: int | None) -> None:
    from ..reports.application import TEXT_ROWS, application_remarks, write_application

    tell_beside_csv(options.format, application_remarks(result))
    write_application(
        sys.stdout, result, options.format, TEXT_ROWS * (options.format == "text") if top is None else top
    )
    sys.stdout.flush()
    if options.html:
        from ..reports.application_page import application_page

        flags.write_page(options, application_page(result))
    if plan and not options.quiet:
        tell(f"wrote {plan}; use it with `wgprune run --plan {plan} -- COMMAND`")


@contextmanager
def _pool(folder: str, progress: Progress) -> Iterator["Executor | None"]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from ..capture.assembly import open_capture

    kinds = sum(bool(kind.samples) for kind in open_capture(folder, progress).kinds)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if (jobs := min(_MAX_JOBS, cores, kinds // _KINDS_A_JOB)) < 2:
        yield None
        return
    executor = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
