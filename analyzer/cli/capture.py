"""Run a program, and record its launches as problem files."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from ..console import Progress, tell
from . import flags

if TYPE_CHECKING:
    from ..capture.folder import Capture


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder for the capture")
    add_shared(parser)
    parser.add_argument("--plan", metavar="FILE", help="time the launches at this plan's sizes")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    flags.add_command(parser)


def add_shared(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("capturing").add_argument
    add("--max-mb", type=flags.at_least(0), metavar="N", help="the cap on saved data, in MiB (default: 2048)")
    add("--from-source", action="store_true", help="refuse cached binaries, so that the program builds again")


def run(options: Namespace) -> int:
    from ..commands.capture import UnfinishedError

    try:
        found = record(options, options.plan)
    except UnfinishedError as error:
        tell(f"wgprune: {error}")
        return error.status
    tell(*(f"wgprune: {note}" for note in found.notes), summary(found))
    return found.status or 0


def record(options: Namespace, plan: str | None = None, stdout: int | None = None) -> "Capture":
    from ..commands.capture import capture_application

    cap = {} if options.max_mb is None else {"max_mb": options.max_mb}
    command = flags.command_from(options)
    with ExitStack() as stack:
        # Its clock starts when the program has ended.
        progress = cache(lambda: stack.enter_context(Progress(options.quiet)))
        return capture_application(
            command,
            options.out,
            from_source=options.from_source,
            plan=plan,
            progress=lambda step: progress()(step),
            stdout=stdout,
            **cap,
        )


def summary(found: "Capture") -> str:
    if not found.kinds:
        return "wgprune: nothing was captured"
    from ..reports.tables import counted

    counts = f"{counted(found.launches, 'launch')} of {counted(len(found.kinds), 'kind')}"
    return f"wgprune: captured {counts}, {found.time_ms:,.1f} ms of kernel time, in {found.folder}"
