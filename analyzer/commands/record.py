"""`record`: time whole spaces into tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..confirm.results import Recording
from ..hardware.device import Device
from ..problem.model import Problem


def record(
    targets: Sequence[Problem | str | Path] | Mapping[str, Problem],
    folder: str | Path,
    device: Device | str | Path | None = None,
    on: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    candidates: str | Path | None = None,
    store: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> tuple[Recording, ...]:
    """Times every legal candidate of each target, or `sample` of them, into a folder for `evaluate`.

    A mapping gives the cases their names. The other arguments are those of `tune`.
    """
    raise NotImplementedError
