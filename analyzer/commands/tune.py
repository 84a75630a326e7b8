"""`tune`: prune, then confirm by real runs."""

from collections.abc import Callable
from pathlib import Path

from ..confirm.results import Tuning
from ..hardware.device import Device
from ..problem.model import Problem


def tune(
    problem: Problem | str | Path,
    device: Device | str | Path | None = None,
    on: str | None = None,
    budget: int | None = None,
    replay: str | Path | None = None,
    candidates: str | Path | None = None,
    store: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> Tuning:
    """Finds the fastest candidate whose output is right. If there is none, `failure` says why.

    `device` is the model, by default that of the live device `on`. `budget` is the number of candidates
    to time; without it the search stops when further runs are unlikely to gain. `replay` is a table of
    times to use in place of runs. `timeout_s` is the deadline for one build or launch. `fresh` discards
    what the store holds for this problem.
    """
    raise NotImplementedError
