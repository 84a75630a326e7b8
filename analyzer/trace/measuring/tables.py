"""Answers each question about a launch once for each distinct combination of what it reads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from ...arrays import Array, ceil_div
from ...hardware.device import Device
from ...ir.values import Value
from ...passes.domains import Domain, loops_of, values_of
from ..budget import BUDGET_BYTES, OverBudgetError
from ..evaluation.effort import Shortfalls
from ..evaluation.launches import Classes, Launches
from .sampling import MAX_POINTS, Counts, Sampler

Answer = TypeVar("Answer", bound=tuple[Array, ...], covariant=True)

_POINTS_PER_QUERY = (1 << 11, 1 << 17)
_POINTS_PER_LAUNCH = (4, 1 << 12)
_POINTS_AT_ONCE = 1 << 13
_ANSWER_BYTES = 64
_DOUBLINGS = 6
"""Each loop of a nest doubles the points, until they reach their cap."""
_USUAL_HEIGHT = 256
"""Longer chains of operations get fewer points."""
_HEIGHT = attrgetter("height")


class Query(Protocol[Answer]):
    samples_lanes: ClassVar[bool]

    @property
    def depth(self) -> int:
        """How many loops it samples."""

    def values(self) -> list[Value]: ...

    def measure(self, sampler: Sampler, device: Device) -> Answer: ...


@dataclass(frozen=True)
class CountQuery:
    domain: Domain
    samples_lanes: ClassVar[bool] = True

    @property
    def depth(self) -> int:
        return len(loops_of(self.domain))

    def values(self) -> list[Value]:
        return values_of(self.domain)

    def measure(self, sampler: Sampler, device: Device) -> Counts:
        return sampler.counts(self.domain)


class _Asked(NamedTuple):
    classes: Classes
    present: Array
    """Those that will ask, ascending."""
    places: Array
    """Of each class among those."""


class _Portion(NamedTuple):
    """What one sampler takes on."""

    launches: int
    detail: int
    most_points: int

    def halved(self, launches: int) -> "_Portion":
        """Of a portion that had so many launches. A single one gets fewer points."""
        detail = self.detail if launches > 1 else max(self.detail // 2, _POINTS_PER_LAUNCH[0])
        return _Portion(ceil_div(launches, 2), detail, self.most_points // 2)

    @property
    def is_least(self) -> bool:
        return self.launches == 1 and self.most_points <= _POINTS_PER_LAUNCH[0]


class Tables:
    """Variants share most of their queries, so each is measured once, for all that will ask."""

    def __init__(
        self,
        launches: Launches,
        device: Device,
        askers: Sequence[tuple[Array, Iterable[Query[Any]]]],
        points: int,
        share: float = 1.0,
    ) -> None:
        """`askers` has each variant's rows and queries. They get this `share` of the `points`."""
        self._launches, self._device = launches, device
        numbers_of: dict[Query[Any], list[int]] = defaultdict(list)
        for number, (_, queries) in enumerate(askers):
            for query in dict.fromkeys(queries):
                numbers_of[query].append(number)

        @cache
        def asked(classes: Classes, *numbers: int) -> _Asked:
            present = np.zeros(len(classes.first), bool)
            for number in numbers:
                present[classes.of[askers[number][0]]] = True
            return _Asked(classes, np.flatnonzero(present), np.cumsum(present, dtype=np.int32) - 1)

        self._asked: dict[Query[Any], _Asked] = {}
        self._height = 1
        for query, numbers in numbers_of.items():
            values = query.values()
            self._asked[query] = asked(launches.classes_of(values), *numbers)
            self._height = max(self._height, max(map(_HEIGHT, values), default=0))
        each = share * np.clip(points // max(len(numbers_of), 1), *_POINTS_PER_QUERY)
        self._points_each = int(each // ceil_div(self._height, _USUAL_HEIGHT))
        self._answers: dict[Query[Any], tuple[Any, Array]] = {}
        self._rows: Array | None = None
        self._classes: dict[Classes, Array] = {}
        """Of the rows that asked last."""
        self.shortfalls = Shortfalls()
        """Complete once a query has been asked."""

    @property
    def size_bytes(self) -> int:
        return _ANSWER_BYTES * sum(len(asked.present) for asked in self._asked.values())

    @property
    def least_work(self) -> int:
        """In proportion to the points that it takes if each launch gets as few as can be."""
        counts = [len(asked.present) for asked in self._asked.values()]
        chains = max(counts, default=0) * self._height * (self._height > _USUAL_HEIGHT)
        return chains + sum(
            count << min(query.depth, _DOUBLINGS) for query, count in zip(self._asked, counts, strict=True)
        )

    def ask(self, query: Query[Answer], rows: Array) -> Answer:
        if not self._answers:
            self._measure_all()
        if rows is not self._rows:
            self._rows, self._classes = rows, {}
        (kind, table), (classes, _, places) = self._answers[query], self._asked[query]
        if classes not in self._classes:
            self._classes[classes] = classes.of.take(rows).astype(np.intp)
        return cast(Answer, kind(*table.take(places.take(self._classes[classes]), axis=1)))

    def _measure_all(self) -> None:
        # Queries about the same launches share their samples.
        together: dict[tuple[bytes, bool], list[Query[Any]]] = defaultdict(list)
        rows_of: dict[int, bytes] = {}
        for query, asked in self._asked.items():
            if id(asked) not in rows_of:
                rows_of[id(asked)] = asked.classes.first[asked.present].tobytes()
            together[rows_of[id(asked)], query.samples_lanes].append(query)
        for (row_bytes, samples_lanes), queries in together.items():
            rows = np.frombuffer(row_bytes, np.intp)
            detail = int(np.clip(self._points_each // len(rows), *_POINTS_PER_LAUNCH))
            # The samples of a part fit in the processor's cache.
            at_once = _POINTS_AT_ONCE // detail if samples_lanes else _POINTS_AT_ONCE
            self._measure(queries, rows, _Portion(at_once, detail, MAX_POINTS))

    def _measure(self, queries: list[Query[Any]], rows: Array, portion: _Portion) -> None:
        """Whenever the budget does not hold a query, the portion halves for all that is left."""
        pending = [(np.arange(len(rows)), 0)]
        while pending:
            part, done = pending.pop()
            if len(part) > portion.launches:
                parts = np.array_split(part, ceil_div(len(part), portion.launches))
                pending += [(each, done) for each in reversed(parts)]
            elif done < len(queries):
                answered = self._answer(queries[done:], rows, part, portion)
                portion = portion if answered else portion.halved(len(part))
                pending.append((part, done + answered))

    def _answer(self, queries: list[Query[Any]], rows: Array, part: Array, portion: _Portion) -> int:
        """How many queries one sampler answers. The first gets half the budget, so that others can follow."""
        scope = self._launches.scope(rows[part])
        sampler = Sampler(scope, self._launches.warp_size, portion.detail, portion.most_points)
        scope.effort.most_bytes = inf if portion.is_least else BUDGET_BYTES // 2
        for done, query in enumerate(queries):
            try:
                answer = query.measure(sampler, self._device)
            except OverBudgetError:
                return done
            self.shortfalls |= scope.effort.shortfalls()
            if not done:
                scope.effort.most_bytes = max(BUDGET_BYTES, 2 * scope.effort.held_bytes)
            if query not in self._answers:
                self._answers[query] = type(answer), np.empty((len(answer), len(rows)))
            self._answers[query][1][:, part] = answer
        return len(queries)
