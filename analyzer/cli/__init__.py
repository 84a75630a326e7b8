"""The command line. Each command is a module with `add_arguments` and `run`, which imports its work late."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ..console import tell
from ..errors import InputError, WgpruneError
from ..runtime import own_process

COMMANDS = (
    *("analyze", "rank", "prune", "explain", "tune", "capture", "run", "plan"),
    *("dispatch", "record", "evaluate", "devices", "calibrate"),
)

_INTERNAL_ERROR = 70
_INTERRUPTED = 130
_BROKEN_PIPE = 141
_EPILOG = """\
examples:
  wgprune tune --out tuned -- ./app --its --flags
  wgprune run --plan tuned/plan.json -- ./app --its --flags
  wgprune rank transpose --device rtx-3090
  wgprune rank blur.cl --global 4096,4096 --arg width=4096 --arg height=4096 --device rtx-3090
  wgprune tune blur.cl --global 4096,4096 --arg width=4096 --arg height=4096 --param TILE=1,2,4

exit status: 0 done, 1 no legal or no confirmed candidate, 2 bad input"""


def main(arguments: Sequence[str] | None = None) -> int:
    words, command = _split_command(list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
    options = _parser(words[0]).parse_args(_attach_build_options(words))
    options.command, options.is_process = command, arguments is None
    if options.is_process:
        own_process(starts_users_program=bool(command))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            try:
                status = options.run(options)
            finally:
                sys.stdout.flush()
    except WgpruneError as error:
        tell(f"wgprune: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        tell("wgprune: interrupted")
        return _INTERRUPTED
    except OSError as error:
        # Python flushes standard output again at exit, which must not fail a second time.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE
        tell(f"wgprune: {error}")
        return InputError.exit_status
    except Exception as error:
        if os.environ.get("WGPRUNE_DEBUG"):
            raise
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        tell(f"wgprune: internal error at {place} (WGPRUNE_DEBUG=1 shows more): {error!r}")
        return _INTERNAL_ERROR
    return status or 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(InputError.exit_status, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("wgprune", version("wgprune"))
        parser.exit()


def _parser(first_word: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="wgprune",
        description="Ranks and prunes OpenCL work-group sizes and tuning parameters by reading the kernel.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        module = import_module(f".{name}", __name__)
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _split_command(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and those of the user's program."""
    if words[0] not in ("capture", "run", "tune") or "--" not in words:
        return words, []
    ours, theirs = words[: words.index("--")], words[words.index("--") + 1 :]
    # There, `--` may also stand before a problem's name.
    is_target = words[0] == "tune" and len(theirs) == 1 and not any(w.startswith("--out") for w in ours)
    is_target = is_target and (os.path.isdir(theirs[0]) or not os.access(theirs[0], os.X_OK))
    return (words, []) if is_target else (ours, theirs)


def _attach_build_options(arguments: Sequence[str]) -> list[str]:
    """Makes `--options -DN=1` one word, since argparse would take the value for a flag."""
    words = iter(arguments)
    return [f"{word}={next(words, '')}" if word == "--options" else word for word in words]
