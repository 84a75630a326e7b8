"""The errors that users see, and places in their source."""

from typing import NamedTuple


class Position(NamedTuple):
    """A place in the user's text; lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class WgpruneError(Exception):
    """A failure that is reported without a traceback."""

    exit_status = 1


class InputError(WgpruneError):
    """Bad input. The message names the place and the cause."""

    exit_status = 2


class SourceError(InputError):
    """A fault in OpenCL source, shown with its line and a caret when the text is known."""

    def __init__(self, cause: str, position: Position, line_text: str = "") -> None:
        super().__init__(cause, position, line_text)
        self.cause, self.position, self.line_text = cause, position, line_text

    def __str__(self) -> str:
        message = f"{self.position}: {self.cause}"
        if not self.line_text:
            return message
        indent = "".join(c if c == "\t" else " " for c in self.line_text[: self.position.column - 1])
        return f"{message}\n{self.line_text}\n{indent}^"


class NoCandidateError(WgpruneError):
    """No candidate is legal, or none could be confirmed."""
