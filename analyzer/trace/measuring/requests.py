"""What one warp's access asks of the memory system: sectors, lines and bank conflicts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...arrays import Array
from ...hardware.device import Device
from ...ir.values import Op, Value
from ...passes.addresses import Term
from ...passes.domains import Domain, loops_of, values_of
from ...passes.facts import Site
from ...passes.polynomial import polynomial, value_of
from ...passes.uniformity import LOCAL_IDS, varies_by_lane
from .sampling import Points, Sampler

WIDTHS = (4, 8, 16)
_CHANNEL_BYTES = 256
_CHANNELS = 8
"""Memory is taken to go round so many channels in pieces of that size, unless the device hashes it."""


class Request(NamedTuple):
    """Means over a site's executions."""

    addresses: Array
    """Distinct ones."""
    sectors: Array
    lines: Array
    scattered_quads: Array
    """Groups of four lanes whose addresses spread over more than four elements."""
    aliased_lines: Array
    """Lines that share a memory channel or cache set with the one before."""
    passes_4: Array
    passes_8: Array
    passes_16: Array
    """Through the banks, or the L1's tags, if each lane moves so many bytes."""

    def passes(self, width: Any) -> Array:
        return np.where(width <= 4, self.passes_4, np.where(width <= 8, self.passes_8, self.passes_16))


@dataclass(frozen=True)
class RequestQuery:
    domain: Domain
    by_lane: tuple[Term, ...]
    shifts: frozenset[Value]
    """The base and the strides that move all lanes alike: they decide only the alignment."""
    is_local: bool
    bytes: int
    widths: tuple[int, ...]
    """Those that the compiler may choose."""
    samples_lanes: ClassVar[bool] = True

    @staticmethod
    def of(site: Site) -> "RequestQuery":
        (base, terms), access = site.address, site.access
        by_lane = tuple(term for term in terms if varies_by_lane(term.index))
        is_local = access.buffer.space == "local"
        shifts = () if is_local else (base, *(term.stride for term in terms if term not in by_lane))
        may_change = not access.aligned or any(term.index.op is Op.COUNTER for term in terms)
        own = next((width for width in WIDTHS if width >= access.bytes), WIDTHS[-1])
        widths = tuple(w for w in WIDTHS if w == own or (may_change and (w > own or not access.aligned)))
        return RequestQuery(
            site.domain, by_lane, frozenset(map(_alignment_of, shifts)), is_local, access.bytes, widths
        )

    @property
    def depth(self) -> int:
        return len(loops_of(self.domain))

    def values(self) -> list[Value]:
        return [*values_of(self.domain), *(v for term in self.by_lane for v in term), *self.shifts]

    def measure(self, sampler: Sampler, device: Device) -> Request:
        needs = frozenset(LOCAL_IDS).union(*(term.index.gist for term in self.by_lane))
        points = sampler.thinned(sampler.points(self.domain, needs))
        offsets = self._offsets(points)
        ordered = np.sort(offsets, axis=1)
        addresses = _blocks(ordered, 1, 1)
        if self.is_local:
            figures = [addresses, *[np.zeros(len(points))] * 4]
            passes = partial(_bank_passes, device=device)
        else:
            shift = reduce(np.bitwise_or, (points.scope(value) for value in self.shifts))
            blocks = [_blocks(ordered, shift, size) for size in (device.sector_bytes, device.line_bytes)]
            figures = [addresses, *blocks, _scattered_quads(offsets, self.bytes), _aliased_lines(ordered)]
            passes = partial(_line_passes, shift=shift, line_bytes=device.line_bytes, whole=blocks[1])
        by_width = {width: _in_phases(offsets, width, passes, device) for width in self.widths}
        figures += [by_width.get(width, by_width[self.widths[0]]) for width in WIDTHS]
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


@lru_cache(maxsize=4096)
def _alignment_of(shift: Value) -> Value:
    """A simpler value with the same lowest bit, or nearly, so that neighbouring accesses share a query."""
    terms = polynomial(shift)
    return value_of({monomial: min(factor & -factor, _CHANNEL_BYTES) for monomial, factor in terms.items()})


def _blocks(ordered: Array, shift: Any, block_bytes: int) -> Array:
    """The blocks touched, on average over all shifts that are multiples of `shift`'s lowest bit."""
    shift = np.int64(block_bytes) | shift
    grain = (shift & -shift).astype(np.int32)
    steps = _steps(ordered & -grain).view(np.uint32)
    return 1 + _row_sums(np.minimum(steps, block_bytes, out=steps)) / block_bytes


def _steps(rows: Array) -> Array:
    """To each entry from the one before, and 0 for the first. Flat arrays are faster than columns."""
    steps = np.empty_like(rows)
    np.subtract(rows.ravel()[1:], rows.ravel()[:-1], out=steps.ravel()[1:])
    steps[:, 0] = 0
    return steps


def _row_sums(rows: Array) -> Array:
    return np.asarray(rows.astype(np.float32) @ np.ones(rows.shape[1], np.float32))


def _aliased_lines(ordered: Array) -> Array:
    steps = _steps(ordered // _CHANNEL_BYTES)
    return _row_sums((steps != 0) & (steps & (_CHANNELS - 1) == 0))


def _scattered_quads(offsets: Array, item_bytes: int) -> Array:
    lanes = [offsets[:, lane : offsets.shape[1] // 4 * 4 : 4] for lane in range(4)]
    return _row_sums(reduce(np.maximum, lanes) - reduce(np.minimum, lanes) >= 4 * item_bytes)


def _in_phases(offsets: Array, width: int, passes: Callable[[Array], Array], device: Device) -> Array:
    """A request wider than the banks is served a few lanes at a time; `passes` prices those phases."""
    rows, lanes = offsets.shape

    def served(at_once: int) -> Array:
        return passes(offsets.reshape(rows, lanes // at_once, at_once))

    at_once = int(np.gcd(lanes, max(device.local_banks * device.bank_bytes // width, 1)))
    if at_once == lanes or not device.pairs_share_phases:
        return served(at_once)
    quads = offsets.reshape(rows, lanes // 4, 4)
    paired = (quads[..., ::2] == quads[..., 1::2]).all(axis=(1, 2)) | (quads[..., :2] == quads[..., 2:]).all(
        axis=(1, 2)
    )
    return np.where(paired, served(2 * at_once), served(at_once)) if paired.any() else served(at_once)


def _line_passes(phases: Array, shift: Any, line_bytes: int, whole: Array) -> Array:
    rows, count, lanes = phases.shape
    if count == 1:
        return whole
    shifts = np.repeat(shift, count, axis=0) if np.ndim(shift) else shift
    return np.asarray(
        _blocks(np.sort(phases.reshape(-1, lanes), axis=1), shifts, line_bytes)
        .reshape(rows, count)
        .sum(axis=1)
    )


def _bank_passes(phases: Array, device: Device) -> Array:
    """Equal words are broadcast; distinct words of one bank take turns."""
    (rows, count, lanes), banks = phases.shape, device.local_banks
    words = np.sort(phases.reshape(-1, lanes) // device.bank_bytes, axis=1)
    new = np.ones(words.shape, bool)
    new[:, 1:] = words[:, 1:] != words[:, :-1]
    bank = words - words // banks * banks  # numpy vectorises a quotient, but not a remainder.
    cells = (bank * len(words) + np.arange(len(words), dtype=np.int32)[:, None])[new]
    load = np.bincount(cells, minlength=len(words) * banks).reshape(banks, rows, count)
    return np.asarray(load.max(axis=0).sum(axis=1))
