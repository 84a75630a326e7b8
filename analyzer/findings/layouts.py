"""What accesses would cost if their buffers were laid out in another way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..arrays import ceil_div
from ..hardware.device import Device
from ..ir.build import binary, cast
from ..ir.kernel import Buffer
from ..ir.types import Scalar
from ..ir.values import Op, Value
from ..lowering.datatypes import long
from ..passes.addresses import Term
from ..passes.domains import values_of
from ..passes.facts import Facts, Site
from ..passes.uniformity import GLOBAL_IDS, LOCAL_IDS
from ..trace.evaluation.launches import Launches
from ..trace.measuring.requests import WIDTHS, Request, RequestQuery
from ..trace.measuring.tables import Tables

_POINTS = 1 << 11
_PADS = (1, 2, 3, 4, 8)
_LEAST_CONFLICT, _MILD_CONFLICT = 1.9, 2.5


class Conflict(NamedTuple):
    """The worst bank conflict on one array, and the padding that does most against it."""

    site: Site
    ways: float
    pitch_bytes: int
    pad_bytes: int
    """0 if no padding helps."""
    ways_left: float
    padded: dict[Site, Site]
    in_index: bool = False
    """Whether the gaps follow the banks and not the rows, so that each index must allow for them."""

    @property
    def is_mild(self) -> bool:
        return self.ways <= _MILD_CONFLICT

    @property
    def evidence(self) -> str:
        access = self.site.access
        return f"the {access.kind} of {access.buffer.name} has {self.ways:.0f}-way bank conflicts"

    @property
    def action(self) -> str:
        buffer = self.site.access.buffer
        if not self.pad_bytes:
            return f"let neighbouring work-items use adjacent elements of {buffer.name}"
        pitch, pad = (size // buffer.element.bytes for size in (self.pitch_bytes, self.pad_bytes))
        outcome = "ends them" if self.ways_left < 1.05 else f"leaves {self.ways_left:.2g} ways"
        return f"pad each {pitch} elements of {buffer.name} to {pitch + pad}, which {outcome}"


def at_address(site: Site, base: Value, terms: Iterable[Term]) -> Site:
    parts = (binary(Op.MUL, cast(index, Scalar.LONG), stride) for index, stride in terms)
    return replace(site, offset=reduce(lambda a, b: binary(Op.ADD, a, b), parts, base))


def adjacent(site: Site, start: int = 0) -> Site:
    """With adjacent elements along x, and the same steps from one iteration to the next."""
    steps = [term for term in site.address.terms if term.index.op is Op.COUNTER]
    return at_address(site, long(start), [Term(GLOBAL_IDS[0], long(site.access.bytes)), *steps])


def moved(site: Site, place: Callable[[Value], Value]) -> Site:
    """The access where `place` maps each offset, and so each stride, to a new one."""
    base, terms = site.address
    return at_address(site, place(base), (Term(index, place(stride)) for index, stride in terms))


def transposed(site: Site, pitch_bytes: int, rows: int) -> Site:
    """The access once the `rows` rows of its buffer have become columns."""

    def place(offset: Value) -> Value:
        row, column = (binary(op, offset, long(pitch_bytes)) for op in (Op.DIV, Op.REM))
        return binary(
            Op.ADD, binary(Op.MUL, row, long(site.access.bytes)), binary(Op.MUL, column, long(rows))
        )

    return moved(site, place)


def conflict_ways(site: Site, request: Request, device: Device) -> float:
    """How many times the passes that a warp takes when its addresses are adjacent."""
    width = np.clip(site.access.bytes, WIDTHS[0], WIDTHS[-1])
    least = ceil_div(device.warp_size * width, device.local_banks * device.bank_bytes)
    return max(float(request.passes(width)[0] / least), 1.0)


def conflicts_in(facts: Facts, launch: Launches, device: Device) -> Iterator[Conflict]:
    """`launch` has one candidate."""
    if device.is_cpu:
        return

    def ways(site: Site) -> float:
        query, rows = RequestQuery.of(site), np.arange(1)
        request = Tables(launch, device, [(rows, [query])], _POINTS).ask(query, rows)
        return conflict_ways(site, request, device)

    scope = launch.scope(np.arange(1))
    arrays: dict[Buffer, list[Site]] = defaultdict(list)
    for site in facts.sites:
        is_local = site.access.buffer.space == "local" and site.emitted
        if is_local and not any(map(scope.data.is_guess, (*values_of(site.domain), site.offset))):
            arrays[site.access.buffer].append(site)
    for sites in arrays.values():
        patterns = list({site.address.terms: site for site in reversed(sites)}.values())
        worst = max(reversed(patterns), key=ways)
        if (most := ways(worst)) < _LEAST_CONFLICT:
            continue
        best = Conflict(worst, most, 0, 0, most, {})
        for pitch, pad, padded, in_index in _paddings(worst, sites, launch, device):
            if (left := max(ways(padded[site]) for site in patterns)) < best.ways_left - 0.05:
                best = Conflict(worst, most, pitch, pad, left, padded, in_index)
            if best.ways_left == 1:
                break
        yield best


def _paddings(
    worst: Site, sites: Sequence[Site], launch: Launches, device: Device
) -> Iterator[tuple[int, int, dict[Site, Site], bool]]:
    """Longer rows, where work-items step by rows; then a gap after each round of the banks."""
    scope, width = launch.scope(np.arange(1)), max(site.access.bytes for site in sites)
    strides = {
        abs(int(scope.column(stride)[0])) for index, stride in worst.address.terms if index in LOCAL_IDS
    }
    for pitch in sorted(stride for stride in strides if stride > 4 * width):
        for pad in _PADS:
            place = _with_gaps(pitch, pad * width)
            yield pitch, pad * width, {site: moved(site, place) for site in sites}, False
    pitch, pad = device.local_banks * device.bank_bytes, max(width, device.bank_bytes)
    yield (
        pitch,
        pad,
        {site: replace(site, offset=_with_gaps(pitch, pad)(site.offset)) for site in sites},
        True,
    )


def _with_gaps(pitch: int, pad: int) -> Callable[[Value], Value]:
    return lambda offset: binary(
        Op.ADD, offset, binary(Op.MUL, binary(Op.DIV, offset, long(pitch)), long(pad))
    )
