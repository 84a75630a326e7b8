"""State facts and findings about each kernel, for any launch."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import Progress, tell
from ..errors import InputError, WgpruneError
from . import flags

if TYPE_CHECKING:
    from ..commands.analyze import Build
    from ..findings.analysis import Analysis


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources", metavar="SOURCE", nargs="+", help="a source file, a problem file or a corpus kernel's name"
    )
    flags.add_program(parser)
    purpose = "a macro to keep symbolic, and its values; repeatable"
    add("--param", action="extend", default=[], type=flags.parameter, metavar="NAME=A,B,...", help=purpose)
    flags.add_model(parser, "no macros of a vendor, and warps of 32")
    purpose = "exit with status 1 if there is such a finding; `all` for any"
    add("--fail-on", action="extend", default=[], type=flags.split_list, metavar="ID,...", help=purpose)
    add("--accepted", type=Path, metavar="FILE", help="leave out the findings that this file lists")
    add("--accept", action="store_true", help="first write all present findings to that file")
    add("--allow-no-kernel", action="store_true", help="take sources without any kernel for no error")
    purpose = "an analysis of your own, from a module here or one that Python can import; repeatable"
    add("--pass", dest="passes", action="append", default=[], metavar="MODULE:NAME", help=purpose)
    flags.add_output(parser, ("text", "json", "dot", "sarif", "findings"))
    group = parser.add_argument_group("writing the source back (to standard output, in place of the facts)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--hint", type=_size, metavar="32x8", help="set work_group_size_hint")
    add("--require", type=_size, metavar="32x8", help="set reqd_work_group_size")
    purpose = "the size that the program uses today, whose result the new one must give"
    group.add_argument("--baseline", type=_size, metavar="16x16", help=purpose)
    purpose = "a buffer whose contents may change with the size"
    group.add_argument(
        "--may-differ", action="extend", default=[], type=flags.split_list, metavar="NAME", help=purpose
    )
    group.add_argument("--in-place", action="store_true", help="replace the file")


def run(options: Namespace) -> None:
    if options.in_place and not (options.hint or options.require):
        raise InputError("--in-place needs --hint or --require")
    if options.accept and not options.accepted:
        raise InputError("--accept needs --accepted FILE")
    if options.accepted and not options.accept and not options.accepted.exists():
        raise InputError(f"{options.accepted}: there is no such file; add --accept to write it")
    (_rewrite if options.hint or options.require else _report)(options)


def _rewrite(options: Namespace) -> None:
    from ..commands.analyze import with_size
    from ..files import write_file

    if len(options.sources) > 1:
        raise InputError("--hint and --require take one source file")
    path, size = Path(options.sources[0]), options.hint or options.require
    terms = {"baseline": options.baseline, "may_differ": options.may_differ}
    content = with_size(path, size, bool(options.require), options.device, **terms, **_build(options))
    if options.in_place:
        write_file(path, content)
    else:
        sys.stdout.buffer.write(content)


def _report(options: Namespace) -> None:
    from ..commands.analyze import analyze
    from ..findings.finding import KINDS
    from ..problem.messages import suggestion
    from ..reports.analysis import write_analysis

    for kind in () if options.passes else options.fail_on:
        if kind not in ("all", *KINDS):
            raise InputError(f"--fail-on: there is no finding {kind!r}{suggestion(kind, KINDS)}")
    errors: list[InputError] = []
    with Progress(options.quiet) as progress:
        analysis = analyze(
            *options.sources,
            device=options.device,
            passes=[flags.load_function(name, "--pass") for name in options.passes],
            on_error=errors.append,
            progress=progress,
            allow_no_kernel=options.allow_no_kernel,
            **_build(options),
        )
    if options.accepted:
        analysis = _new_in(analysis, options, is_whole=not errors)
    if analysis.kernels or not errors:
        write_analysis(sys.stdout, analysis, options.format)
    if errors:
        tell(*(f"wgprune: {error}" for error in errors[:-1]))
        raise errors[-1]
    if failing := sorted({f.id for f in analysis.findings if {f.id, "all"} & set(options.fail_on)}):
        raise WgpruneError(f"failed on {', '.join(failing)}")


def _new_in(analysis: "Analysis", options: Namespace, is_whole: bool) -> "Analysis":
    from ..reports.outputs import check_output
    from ..reports.tables import counted

    if options.accept:
        if not is_whole:
            return analysis
        check_output(options.accepted, [*options.sources, *(options.prepend or ())])
        analysis.accept(options.accepted)
    new = analysis.without_accepted(options.accepted)
    if not options.quiet:
        tell(f"{options.accepted} accepts {counted(len(analysis.findings) - len(new.findings), 'finding')}")
    return new


def _build(options: Namespace) -> "Build":
    return {
        "kernel": options.kernel,
        "language": options.language,
        "prepend": options.prepend,
        "options": options.options,
        "defines": dict(options.define),
        "parameters": dict(options.param),
    }


def _size(text: str) -> list[int]:
    return [flags.at_least(1)(side) for side in flags.split_list(text.lower().replace("x", ","))]
