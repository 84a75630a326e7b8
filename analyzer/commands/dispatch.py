"""`dispatch`: tune several problem sizes into a table that a host program can compile in."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..confirm.results import Trial, Tuning
from ..confirm.storage.identity import distance
from ..errors import InputError, NoCandidateError
from ..hardware.device import Device
from ..hardware.live import LiveDevice
from ..problem.loading import Target, load_problem
from ..problem.messages import suggestion
from ..problem.model import Problem
from ..problem.names import constants_of, spelled
from ..reports.dispatch import dispatch_header
from .rank import Rows
from .tune import tune


@dataclass(frozen=True)
class DispatchEntry:
    sizes: Mapping[str, int]
    best: Trial
    tuning: Tuning = field(repr=False)


@dataclass(frozen=True)
class Dispatch:
    kernel: str
    dimensions: int
    live: LiveDevice
    entries: tuple[DispatchEntry, ...]

    def nearest(self, **sizes: int) -> DispatchEntry:
        """The entry of the nearest problem size, by ratio."""
        if sizes.keys() != self.entries[0].sizes.keys():
            raise InputError(f"expected the sizes {', '.join(self.entries[0].sizes)}")
        return min(self.entries, key=lambda entry: distance(sizes, entry.sizes))

    def as_json(self) -> str:
        fields = ("settings", "local_size", "global_size", "time_ms", "interval_ms", "checked")
        entries = [
            {"sizes": e.sizes} | {name: getattr(e.best, name) for name in fields} for e in self.entries
        ]
        head = {"schema": 1, "kernel": self.kernel, "dimensions": self.dimensions}
        return json.dumps(
            head | {"device": self.live.name, "driver": self.live.driver, "entries": entries}, indent=2
        )

    def as_header(self, prefix: str | None = None) -> str:
        """For C99 and C++. Its names start with `prefix`, by default the kernel's name."""
        launches = [(entry.sizes, entry.best) for entry in self.entries]
        return dispatch_header(prefix or self.kernel, self.kernel, self.live.name, self.dimensions, launches)


def dispatch(
    problem: Target,
    sizes: Sequence[Mapping[str, int]],
    device: Device | str | Path | None = None,
    on: str | None = None,
    budget: int | None = None,
    candidates: Rows | None = None,
    store: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> Dispatch:
    """Tunes the problem at each of `sizes`, such as `[{"n": 256}, {"n": 4096}]`, each from its neighbours.

    The names are scalar arguments or defines, which the problem's expressions read. The other arguments are
    those of `tune`, with `budget` for each size. Raises NoCandidateError if a size has no winner.
    """
    problem = load_problem(problem)
    entries = []
    for point in _points(problem, sizes):

        def tell(message: str, point: Mapping[str, int] = point) -> None:
            if progress:
                progress(f"{spelled(point)}: {message}")

        args = {name: value for name, value in point.items() if name in problem.args}
        sized = load_problem(problem, args=args, defines={n: v for n, v in point.items() if n not in args})
        tuning = tune(
            sized, device, on, budget, None, candidates, store, tell, timeout_s=timeout_s, fresh=fresh
        )
        if tuning.best is None:
            raise NoCandidateError(f"at {spelled(point)}: {tuning.failure}")
        entries.append(DispatchEntry(point, tuning.best, tuning))
    assert tuning.live
    return Dispatch(tuning.ranking.use(0).kernel.name, len(problem.global_size), tuning.live, tuple(entries))


def _points(problem: Problem, sizes: Sequence[Mapping[str, int]]) -> list[dict[str, int]]:
    """Distinct and smallest first, since those are the cheapest to start from."""
    if not sizes or not sizes[0] or any(point.keys() != sizes[0].keys() for point in sizes):
        raise InputError("sizes: expected one or more problem sizes, all with the same names")
    known = constants_of(problem)
    for name in sizes[0]:
        if name not in known:
            raise InputError(f"sizes: {name!r} is no numeric argument or define{suggestion(name, known)}")
        for point in sizes:
            if not 0 <= point[name] < 1 << 63 or point[name] % 1:
                raise InputError(f"sizes: {name} is {point[name]}, not a whole number from 0 up")
    distinct = {tuple(int(point[name]) for name in sizes[0]) for point in sizes}
    return [dict(zip(sizes[0], values, strict=True)) for values in sorted(distinct)]
