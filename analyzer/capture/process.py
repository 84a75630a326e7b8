"""Runs the user's program with the layer loaded, as if the shell had started it."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ..errors import InputError

Command = Sequence[str | os.PathLike[str]]

WITHOUT_CACHES = {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}
"""A binary from a library's cache hides its source, by which launches are known."""


class StartError(InputError):
    """The program could not be started. The status is the shell's."""

    def __init__(self, name: str, error: OSError) -> None:
        is_missing, advice = isinstance(error, FileNotFoundError), ""
        if name.endswith(".py") and os.path.isfile(name):
            advice = f"; write `python {name}`"
        elif is_missing and os.sep not in name and os.path.isfile(name):
            advice = f" in PATH; write ./{name}"
        super().__init__(f"{name}: {error.strerror}{advice}")
        self.exit_status = 127 if is_missing else 126


def check_command(command: Command) -> list[str]:
    if isinstance(command, str | bytes | os.PathLike) or not command or not os.fspath(command[0]):
        raise InputError(f"expected a program and its arguments, such as ['./app', '-v']; found {command!r}")
    return [os.fspath(word) for word in command]


def layer_variables(library: str, state: str, folder: str = "") -> dict[str, str]:
    """The user's own layers stay, nearer to the driver."""
    others = (name for name in os.environ.get("OPENCL_LAYERS", "").split(":") if name not in ("", library))
    layers = ":".join([*others, library])
    return {"OPENCL_LAYERS": layers, "WGPRUNE_LAYER_STATE": state, "WGPRUNE_LAYER_FOLDER": folder}


def run_program(
    command: list[str],
    variables: Mapping[str, str],
    stdout: int | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> int:
    """Its exit status, or 128 and the signal that ended it. Signals that would end us are its to answer."""
    child, early = 0, list[int]()

    def pass_on(number: int, _: object) -> None:
        if not child:
            early.append(number)
        # A terminal sends its own to the whole process group.
        elif number in (signal.SIGTERM, signal.SIGHUP) or not _has_terminal():
            with suppress(ProcessLookupError):
                os.kill(child, number)

    earlier = {}
    with suppress(ValueError):  # Only the main thread has handlers.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                earlier[number] = signal.signal(number, pass_on)
    try:
        child = _spawn(command, {**os.environ, **variables}, stdout)
        for arrived in early:
            os.kill(child, arrived)
        meanwhile()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _spawn(command: list[str], environment: Mapping[str, str], stdout: int | None) -> int:
    actions = [] if stdout is None else [(os.POSIX_SPAWN_DUP2, stdout, 1)]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        return os.posix_spawnp(
            command[0], command, environment, file_actions=actions, setsigdef=ignored_by_python
        )
    except OSError as error:
        raise StartError(command[0], error) from None


def _has_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
