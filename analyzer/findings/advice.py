"""The findings about one launch. Each gain comes from estimating the changed workload again."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import Position
from ..estimate.residency import residency_of
from ..hardware.occupancy import compiled_local_bytes, occupancy
from ..ir.build import binary, cast, const
from ..ir.kernel import Buffer
from ..ir.types import Scalar
from ..ir.values import Op
from ..lowering.datatypes import long
from ..passes.uniformity import known_to_compiler
from ..trace.evaluation.arguments import reached_bytes
from .constraints import unguarded_site
from .doubles import accidental_doubles
from .drafts import Draft
from .faults.atomics import contended_atomics
from .faults.coalescing import uncoalesced
from .faults.functions import precise_functions, slow_arithmetic, slow_powers
from .faults.lanes import idle_lanes
from .faults.reuse import missed_reuse
from .faults.staging import needless_copies, unshared_arrays
from .faults.sums import global_accumulators, missing_restrict
from .faults.trees import outside_trees, scattered_trees
from .finding import LEAST_GAIN, NO_LOSS, WORTH_A_REWRITE, Finding, one_for_each_place
from .layouts import Conflict, adjacent, conflicts_in
from .reading import Reading
from .static import array_in_memory, missing_bounds_test
from .subject import Subject
from .suppression import unsuppressed

_WORTH_PRECISION = 1.25
_LARGEST_CUT = 0.25
"""Of registers or local memory, that still counts as standing at a cliff."""


def findings_at(subject: Subject, reading: Reading) -> list[Finding]:
    """Largest gain first."""
    by_least_gain = {
        # A fault in the code is worth knowing of even while another limit hides its cost.
        NO_LOSS: [
            *uncoalesced(subject),
            *scattered_trees(subject),
            *_bank_conflicts(subject),
            *_spills(subject),
            *_doubles(subject, reading),
            *global_accumulators(subject),
            *slow_powers(subject),
            *unshared_arrays(subject),
        ],
        LEAST_GAIN: [*_cliffs(subject), *_waves(subject), *_bounds_test(subject, reading)],
        WORTH_A_REWRITE: [
            *contended_atomics(subject),
            *missing_restrict(subject),
            *missed_reuse(subject),
            *slow_arithmetic(subject),
            *needless_copies(subject),
            *idle_lanes(subject),
        ],
        _WORTH_PRECISION: [*precise_functions(subject)],
    }
    # What is a fault on any GPU need not be one on a CPU.
    floor = LEAST_GAIN * subject.space.device.is_cpu
    worthwhile = (
        f for least, found in by_least_gain.items() for f in found if (f.gain or 0) >= max(least, floor)
    )
    shown = one_for_each_place(unsuppressed(worthwhile, reading.variant.files))
    # The fields of one struct, say, would each repeat the same words.
    shown = tuple({(f.position[:2], f.message): f for f in reversed(shown)}.values())[::-1]
    return sorted(shown, key=lambda finding: -(finding.gain or 0))


def _bank_conflicts(subject: Subject) -> Iterator[Finding]:
    space = subject.space
    for conflict in conflicts_in(outside_trees(subject.facts), space.launches, space.device):
        buffer = conflict.site.access.buffer
        if conflict.pad_bytes:
            size_bytes = reached_bytes(subject.facts, buffer, subject.scope)[0]
            size_bytes = min(size_bytes, space.local_bytes[0])
            more_bytes = int(size_bytes // conflict.pitch_bytes * conflict.pad_bytes)
            gain = (
                _with_gaps(subject, conflict, more_bytes)
                if conflict.in_index
                else subject.gain_with(conflict.padded, more_bytes)
            )
        else:
            alike = [s for s in subject.facts.sites if s.address.terms == conflict.site.address.terms]
            gain = subject.gain_with({s: adjacent(s) for s in alike if s.access.buffer is buffer})
        least = WORTH_A_REWRITE if not conflict.pad_bytes else LEAST_GAIN
        if not conflict.is_mild or gain >= least:
            position = conflict.site.access.position
            yield Finding("bank-conflict", position, conflict.evidence, conflict.action, gain)


def _with_gaps(subject: Subject, conflict: Conflict, more_bytes: int) -> float:
    """Each access pays for the quotient that finds its gap."""
    draft = Draft(subject.facts)
    draft.declare("gaps", conflict.site.access, more_bytes)
    for access in (site.access for site in conflict.padded):
        gaps = binary(Op.DIV, cast(access.offset, Scalar.UINT), const(conflict.pitch_bytes, Scalar.UINT))
        shift = binary(Op.MUL, cast(gaps, Scalar.LONG), long(conflict.pad_bytes))
        draft.move(access, access.buffer, binary(Op.ADD, access.offset, shift))
    return subject.gain_of(draft.finished())


def _spills(subject: Subject) -> Iterator[Finding]:
    w, residency, none = subject.workload, subject.residency, np.zeros(1)
    if subject.spilled_words:
        fitting = replace(w, array_words=np.minimum(w.array_words, residency.registers / 2))
        arrays = [buffer for buffer in subject.facts.kernel.arrays if buffer.space == "private"]
        yield Finding(
            "register-spill",
            _largest(subject, arrays),
            f"a work-item needs about {residency.registers[0] + subject.spilled_words:.0f} registers "
            f"and gets {residency.registers[0]:.0f}",
            "keep fewer values in each work-item, unroll less, or use a smaller work-group",
            subject.gain(fitting, replace(residency, spilled=none, spare=residency.registers)),
        )
    promoted = subject.trace.unrolling.in_registers()
    sites = [site for site in subject.facts.sites if not promoted.get(site.access.buffer, [True])[0]]
    if sites:
        site = next((site for site in sites if not known_to_compiler(site.offset)), sites[0])
        kept = replace(
            w, scratch_requests=none, scratch_words=none, array_words=w.array_words + w.scratch_words
        )
        yield replace(array_in_memory(site), gain=subject.gain(kept))


def _largest(subject: Subject, arrays: list[Buffer]) -> Position:
    def size(buffer: Buffer) -> float:
        return subject.scope.column(buffer.bytes)[0] if buffer.bytes else np.inf

    return (max(arrays, key=size) if arrays else subject.facts.kernel).position


def _cliffs(subject: Subject) -> Iterator[Finding]:
    w, device, kernel = subject.workload, subject.space.device, subject.facts.kernel
    held, limit = subject.residency.occupancy.groups[0], subject.residency.occupancy.limit[0]
    if limit not in ("registers", "local memory") or subject.spilled_words:
        return
    by_registers, registers = limit == "registers", subject.residency.registers
    used = int(registers[0] if by_registers else w.local_bytes[0])
    less = np.arange(used - 1, used * (1 - _LARGEST_CUT), -1).astype(int)
    words, local_bytes = (less, w.local_bytes) if by_registers else (registers, less)
    groups = occupancy(device, w.group_size, words, compiled_local_bytes(device, local_bytes)).groups
    if not (groups > held).any():
        return
    step = (groups > held).argmax()
    if by_registers:
        gain = subject.gain(w, residency_of(w, device, less[step]))
        position, what = kernel.position, "registers a work-item"
    else:
        gain = subject.gain(replace(w, local_bytes=less[step : step + 1].astype(float)))
        buffers = (*kernel.arrays, *(argument.buffer for argument in kernel.arguments))
        position, what = (
            _largest(subject, [b for b in buffers if b and b.space == "local"]),
            "bytes of local memory",
        )
    evidence = f"with {used:,} {what}, a compute unit holds {held} of these work-groups"
    yield Finding(
        "occupancy-cliff", position, evidence, f"at {less[step]:,} it would hold {groups[step]}", gain
    )


def _waves(subject: Subject) -> Iterator[Finding]:
    w, device, position = subject.workload, subject.space.device, subject.facts.kernel.position
    groups, wave = int(w.groups[0]), subject.wave
    full, rest = divmod(groups, wave)
    if not 0 < rest <= wave / 2 and groups >= device.compute_units:
        return
    # The same work, at the rate of a launch of whole waves.
    scale = max(full, 1) * wave / groups
    whole = replace(
        w,
        groups=np.array([max(full, 1.0) * wave]),
        load_launch=w.load_launch * scale,
        store_launch=w.store_launch * scale,
        atomic_chain=w.atomic_chain * scale,
    )
    launch_ms = subject.estimate.terms.get("launch", [0.0])[0]
    even_ms = launch_ms + (subject.estimate_of(whole).time_ms[0] - launch_ms) / scale
    gain = float(subject.estimate.time_ms[0] / even_ms)
    if not full:
        evidence = f"the launch has {groups:,} of the {wave:,} work-groups that the device can hold at once"
        action = "give each work-item less work, or split a loop across work-groups"
        yield Finding("too-few-groups", position, evidence, action, gain)
    else:
        evidence = f"{groups:,} work-groups run in waves of {wave:,}, and the last wave has only {rest:,}"
        action = f"divide the work among a multiple of {wave:,} work-groups, or among many more"
        yield Finding("last-wave", position, evidence, action, gain)


def _doubles(subject: Subject, reading: Reading) -> Iterator[Finding]:
    """The gain is that of mending them all."""
    w = subject.workload
    for finding in accidental_doubles(reading):
        yield replace(finding, gain=subject.gain(replace(w, fp32=w.fp32 + w.fp64, fp64=0 * w.fp64)))


def _bounds_test(subject: Subject, reading: Reading) -> Iterator[Finding]:
    """The gain is over the best size that needs no padding."""
    shapes, device = subject.shapes, subject.space.device
    sizes, wanted = shapes.launches.candidates.local_size, subject.space.launches.candidates.global_size[0]
    items = sizes.prod(axis=1)
    usual = (
        (items & (items - 1) == 0) & (device.warp_size <= items) & (items <= device.default_max_group_size)
    )
    usual &= ~subject.launchable & (shapes.local_bytes <= device.max_local_bytes)
    for d in range(0 if reading.required_size else reading.dimensions):
        if (padded := usual & (wanted[d] % sizes[:, d] != 0)).any() and (site := unguarded_site(reading, d)):
            gain = subject.gain_among(padded) / max(subject.gain_among(subject.launchable), 1)
            yield replace(missing_bounds_test(site, d), gain=gain)
