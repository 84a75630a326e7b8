"""Answers each question about a launch once for each distinct combination of what it reads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..ir.values import Value
from ..passes.domains import Domain, values_of
from .launches import Launches
from .sampling import Counts, Sampler

Answer = TypeVar("Answer", bound=tuple[Array, ...], covariant=True)

_POINTS_PER_QUERY = (1 << 11, 1 << 17)
_POINTS_PER_LAUNCH = (4, 1 << 12)


class Query(Protocol[Answer]):
    def values(self) -> list[Value]: ...

    def measure(self, sampler: Sampler, device: Device) -> Answer: ...


@dataclass(frozen=True)
class CountQuery:
    domain: Domain

    def values(self) -> list[Value]:
        return values_of(self.domain)

    def measure(self, sampler: Sampler, device: Device) -> Counts:
        return sampler.counts(self.domain)


class Tables:
    """Variants share most of their queries, so each is measured for all that will ask, on the first call."""

    def __init__(
        self,
        launches: Launches,
        device: Device,
        askers: Sequence[tuple[Array, Iterable[Query[Any]]]],
        points: int,
    ) -> None:
        """`askers` has each variant's rows and queries; `points` is the budget for all queries."""
        self._launches, self._device = launches, device
        self._askers: dict[Query[Any], list[Array]] = defaultdict(list)
        for rows, queries in askers:
            for query in set(queries):
                self._askers[query].append(rows)
        self._points = int(np.clip(points // max(len(self._askers), 1), *_POINTS_PER_QUERY))
        self._answers: dict[Query[Any], tuple[Any, Array, Array]] = {}
        self._sampler_for = lru_cache(maxsize=3)(self._new_sampler)

    def ask(self, query: Query[Answer], rows: Array) -> Answer:
        found = self._answers.get(query)
        if found is None:
            found = self._answers[query] = self._measure(query)
        kind, table, class_of = found
        return cast(Answer, kind(*table[:, class_of[rows]]))

    def _measure(self, query: Query[Any]) -> tuple[Any, Array, Array]:
        first, class_of, present = self._launches.classes(query.values(), self._askers[query])
        answer = query.measure(self._sampler_for(first[present].tobytes()), self._device)
        table = np.zeros((len(answer), len(first)))
        table[:, present] = answer
        return type(answer), table, class_of

    def _new_sampler(self, row_bytes: bytes) -> Sampler:
        rows = np.frombuffer(row_bytes, np.intp)
        detail = int(np.clip(self._points // len(rows), *_POINTS_PER_LAUNCH))
        return Sampler(self._launches.scope(rows), self._launches.warp_size, detail)
