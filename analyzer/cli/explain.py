"""Say why a candidate is as fast as it is, and what would make it faster."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..console import Progress, tell
from ..errors import InputError
from . import application, flags


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_target(parser, folder=True)
    flags.add_model(parser)
    add = parser.add_argument
    add(
        "--at",
        type=flags.candidate,
        metavar="32x8,NAME=VALUE",
        help="the candidate (default: the baseline, beside the best)",
    )
    add("--against", type=flags.candidate, metavar="16x16,...", help="a second candidate, to compare with")
    flags.add_registers(parser)
    add("--html", type=Path, metavar="FILE", help="also write a page with plots")
    add(
        "--diff",
        action="store_true",
        help="print a checked patch for the mechanical findings, and nothing else",
    )
    flags.add_output(parser, ("text", "json"))


def run(options: Namespace) -> None:
    from ..commands.explain import explain
    from ..reports.explanation import write_explanation

    if application.is_meant(options, shared=("html", "kernel")):
        return application.explain(options)
    if options.diff and options.format != "text":
        raise InputError(f"--diff prints a patch, so it cannot go with --format {options.format}")
    problem = flags.problem_from(options, options.target)
    flags.check_page(options.html, [problem, options.device])
    with Progress(options.quiet) as progress:
        explanation = explain(
            problem, options.device, options.at, options.against, options.registers, progress
        )
        if options.diff:
            progress("checking the patch")
        patch = explanation.patch() if options.diff else None
    if patch:
        sys.stdout.buffer.write(patch.diff)
        tell(
            *patch.declined, *["no finding has a mechanical patch"] * (not patch.diff and not patch.declined)
        )
    else:
        write_explanation(sys.stdout, explanation, options.format)
    if options.html:
        flags.write_page(options, explanation.html())
