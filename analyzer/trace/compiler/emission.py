"""What the compiler makes of an access: hoisted, shared between iterations, merged or split."""

from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, ceil_div
from ...hardware.device import Device
from ...passes.aliasing import Fences
from ...passes.counting.tally import variation_of
from ...passes.domains import tests_of
from ...passes.facts import Site
from ...passes.polynomial import polynomial
from ...passes.uniformity import counters_in, known_to_compiler
from ...passes.vectorising import WIDEST_BYTES
from ..evaluation.scope import Scope
from ..measuring.lattice import merge
from .unrolling import Unrolling


class Emission(NamedTuple):
    instructions: Any
    """For each execution in the source."""
    bytes: Any
    """That each of them moves for one lane."""
    waits: Any
    """For each execution in the source, if a whole stretch of code waits once."""
    batch_words: Any
    """Loaded in one stretch."""
    reused_words: Any
    pointers: Any
    """Addresses in one stretch that are no constant distance from each other."""

    def part(self, share: Any) -> "Emission":
        return self._replace(instructions=share * self.instructions, waits=share * self.waits)


def emit(site: Site, fences: Fences, unrolling: Unrolling, scope: Scope, device: Device) -> Emission:
    access, (_, terms) = site.access, site.address
    loose = access.buffer.space != "local" and device.scalar_unit
    width = min(access.bytes, WIDEST_BYTES) if access.aligned or loose else access.values[0].type.bytes
    copies = unrolling.straight_copies(site.domain)
    plain = access.kind != "atomic" and not access.volatile
    is_load = plain and access.kind == "load"
    variation = None
    if is_load:
        # Full unrolling turns a load of constant memory into an operand.
        is_operand = device.constant_operands and access.buffer.space == "constant"
        is_operand = is_operand and known_to_compiler(site.offset) and bool(counters_in(site.offset))
        variation = variation_of(site.values()[0])._replace(constant=is_operand)
    if variation and fences.forwarded:
        variation = variation._replace(loops=variation.loops - fences.forwarded)
    share = 1.0 if variation is None else unrolling.share(site.domain, variation)

    # Copies under different tests, or with a store between them, stay apart.
    tests = tests_of(site.domain) if copies else []
    tested = {c for test in tests if not known_to_compiler(test) for c in counters_in(test)}
    apart = tested.union(site.values()[0].args[1:]) if is_load else tested
    strides_of = {term.index: term for term in terms if term.index not in apart and plain}
    steps = [strides_of[counter] for counter in reversed(copies) if counter in strides_of]
    counts = [copies[term.index] for term in steps]
    kept: Any = 1.0
    merged: Any = 1
    reused: Any = 0.0
    if steps:
        strides = [scope.column(term.stride).astype(float) for term in steps]
        lattice = merge(strides, counts, np.full(scope.length, float(access.bytes)))
        if is_load:
            kept = lattice.size() / access.bytes / np.prod(counts, axis=0)
            if np.any(kept < 1):
                reused = _bytes_in_waiting(strides, counts, access.bytes) / 4
        if access.buffer.space == "local" or loose:
            bits = lattice.run.astype(np.int64) | WIDEST_BYTES
            if not loose:
                bits |= _known_alignment(site, steps, counts, lattice.run, scope) | device.local_offset_bytes
            merged = np.maximum((bits & -bits) // width, 1)

    # A store ends a stretch of loads. So does a test, unless the load is predicated.
    ends = fences.loops | tested if is_load and device.branches_around_loads else fences.loops
    together = takewhile(lambda counter: counter not in ends and counter not in unrolling.chasing, copies)
    moving = [copies[counter] for counter in together if variation is None or counter in variation.loops]
    batch = np.prod(moving, axis=0) if moving else 1.0
    words = batch * kept * ceil_div(access.bytes, 4)
    far = [copies[t.index] for t in terms if t.index in copies and not known_to_compiler(t.stride)]
    return Emission(
        instructions=share * kept * ceil_div(access.bytes, width) / merged,
        bytes=width * merged,
        waits=share / batch,
        batch_words=words,
        reused_words=reused,
        pointers=np.prod(far, axis=0) if far else 1.0,
    )


def _bytes_in_waiting(strides: list[Array], counts: list[Array], item_bytes: int) -> Array:
    """The most that half of an unrolled loop loads and the rest uses again. Outer loops come first."""
    run = np.full(len(counts[0]), float(item_bytes))
    most = np.zeros_like(run)
    for outer in range(len(strides) - 1):
        first, *inner = counts[outer:]
        half = np.ceil(first / 2)
        halves, whole = (merge(strides[outer:], [n, *inner], run).size() for n in (half, 2 * half))
        most = np.maximum(most, (2 * halves - whole) * (first > 1))
    return most


def _known_alignment(site: Site, steps: list[Any], counts: list[Any], run: Any, scope: Scope) -> Any:
    """A number whose lowest bit is the alignment that the compiler can prove for the start of a run."""
    copies = {term.index: count for term, count in zip(steps, counts, strict=True)}
    bits: Any = 0
    for index, stride in [(None, site.address.base), *site.address.terms]:
        if known_to_compiler(stride):
            step = scope.column(stride)
            if index is not None and index in copies:
                step = np.where(np.abs(step) < run, step * copies[index].astype(np.int64), step)
            bits = bits | step
        else:
            for coefficient in polynomial(stride).values():
                bits = bits | np.int64(coefficient & 0xFF)
    return bits
