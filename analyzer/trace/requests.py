"""What one warp's access asks of the memory system: sectors, lines and bank conflicts."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..ir.values import Value
from ..passes.addresses import Address, Term
from ..passes.domains import Domain, values_of
from ..passes.uniformity import LOCAL_IDS, varies_by_lane
from .sampling import Points, Sampler


class Request(NamedTuple):
    """Means over a site's executions."""

    addresses: Array
    """Distinct ones."""
    sectors: Array
    lines: Array
    """For local memory: the passes that bank conflicts force."""


@dataclass(frozen=True)
class RequestQuery:
    domain: Domain
    by_lane: tuple[Term, ...]
    shifts: frozenset[Value]
    """The base and the strides that move all lanes alike: they decide only the alignment."""
    is_local: bool

    @staticmethod
    def of(domain: Domain, address: Address, is_local: bool) -> "RequestQuery":
        by_lane = tuple(term for term in address.terms if varies_by_lane(term.index))
        shifts = [address.base, *(term.stride for term in address.terms if term not in by_lane)]
        return RequestQuery(domain, by_lane, frozenset(() if is_local else shifts), is_local)

    def values(self) -> list[Value]:
        return [*values_of(self.domain), *(v for term in self.by_lane for v in term), *self.shifts]

    def measure(self, sampler: Sampler, device: Device) -> Request:
        needs = frozenset(LOCAL_IDS).union(*(term.index.reads for term in self.by_lane))
        points = sampler.points(self.domain, needs)
        offsets = self._offsets(points)
        if self.is_local:
            addresses, passes = _bank_passes(offsets, device)
            figures = [addresses, addresses, passes]
        else:
            offsets.sort(axis=1)
            shift = reduce(np.bitwise_or, (points.scope(value) for value in self.shifts))
            figures = [_blocks(offsets, shift, size) for size in (1, device.sector_bytes, device.line_bytes)]
        weight, length = points.warps * points.repeats, sampler.scope.length
        total = np.maximum(np.bincount(points.launch, weight, length), 1e-30)
        return Request(*(np.bincount(points.launch, weight * f, length) / total for f in figures))

    def _offsets(self, points: Points) -> Array:
        """Idle lanes repeat an active one's address, which adds no traffic."""
        assert points.active is not None
        offsets = np.zeros(points.active.shape, np.int32)
        for index, stride in self.by_lane:
            offsets += points.scope(index).astype(np.int32) * points.scope(stride).astype(np.int32)
        first = offsets[np.arange(len(offsets)), points.active.argmax(axis=1)]
        return np.where(points.active, offsets, first[:, None])


def _blocks(ordered: Array, shift: Any, block_bytes: int) -> Array:
    """The blocks touched, on average over all shifts that are multiples of `shift`'s lowest bit."""
    shift = shift | block_bytes
    grain = (shift & -shift).astype(np.int32)
    steps = np.diff(ordered & -grain, axis=1).view(np.uint32)
    return np.asarray(1 + np.minimum(steps, block_bytes).sum(axis=1, dtype=np.int32) / block_bytes)


def _bank_passes(offsets: Array, device: Device) -> tuple[Array, Array]:
    """A warp wider than the banks is served in parts; within a part, equal words are broadcast."""
    rows, lanes = offsets.shape
    banks = device.local_banks
    part = min(lanes, max(banks, 32))
    words = np.sort(offsets.reshape(-1, part) // device.bank_bytes, axis=1)
    new = np.ones(words.shape, bool)
    new[:, 1:] = words[:, 1:] != words[:, :-1]
    cells = (words % banks + np.arange(len(words), dtype=np.int32)[:, None] * banks)[new]
    load = np.bincount(cells, minlength=len(words) * banks).reshape(-1, banks)
    parts = (rows, lanes // part)
    return new.sum(axis=1).reshape(parts).sum(axis=1), load.max(axis=1).reshape(parts).sum(axis=1)
