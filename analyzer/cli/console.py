"""Messages and progress on standard error."""

import os
import sys
import time
from collections.abc import Iterable

_CLEAR_LINE = "\r\x1b[K"
_QUIET_START_S = 1.0
_LOG_INTERVAL_S = 5.0


def tell(*lines: str) -> None:
    """Writes lines, over any progress that a terminal still shows."""
    sys.stderr.write(_CLEAR_LINE * _is_terminal() + "".join(f"{line}\n" for line in lines))
    sys.stderr.flush()


def tell_beside_csv(form: str, remarks: Iterable[str]) -> None:
    """CSV has no room for assumptions and notes, which the other formats hold."""
    if form == "csv":
        tell(*remarks)


class Progress:
    """Silent for quick work. After that, one changing line on a terminal, or a line now and then in a log."""

    def __init__(self, quiet: bool) -> None:
        self.due_s = float("inf") if quiet else time.monotonic() + _QUIET_START_S

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        tell()

    def __call__(self, message: str) -> None:
        if time.monotonic() < self.due_s:
            return
        if _is_terminal():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(_CLEAR_LINE + " ".join(message.split())[: width - 1], end="", file=sys.stderr, flush=True)
        else:
            tell(message)
            self.due_s = time.monotonic() + _LOG_INTERVAL_S


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
