"""The result of `rank` and `prune`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..arrays import Array
from ..hardware.device import Device
from ..ir.kernel import Assumption, Kernel
from ..problem.model import Candidates, Problem


@dataclass(frozen=True, eq=False)
class KernelUse:
    """What a host needs to know to run one candidate."""

    kernel: Kernel
    sizes: Mapping[str, int | None]
    """Scalar components of each pointer argument: given, or else bounded by analysis, or else None."""
    written: frozenset[str]
    """The global buffers and images that it writes."""
    steering: frozenset[str]
    """Buffers whose integer contents decide an address or a loop bound, so that random data will not do."""
    uncomparable: frozenset[str]
    """Outputs that rightly depend on the number of groups or on the order of atomics."""
    any_size: bool
    """Whether the kernel is right at any group size, so that the driver may choose one."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Candidates, best predicted first and refused ones last. Every array has one entry a candidate."""

    problem: Problem
    device: Device
    candidates: Candidates
    """With the global size as launched, that is, padded."""
    predicted_ms: Array
    """NaN where refused."""
    low_ms: Array
    high_ms: Array
    bottleneck: Array
    kept: Array
    reason: Array
    safety: Array
    terms: Mapping[str, Array]
    """The time in ms that each resource would take alone."""
    figures: Mapping[str, Array]
    """`occupancy` (a fraction), `registers`, `local_bytes`, `resident_groups`, `waves` and others."""
    assumptions: tuple[Assumption, ...]
    notes: tuple[str, ...]
    use: Callable[[int], KernelUse] = field(repr=False)
    hazard: Callable[[int], str] = field(repr=False)
    """Why a row would compute a wrong result, or "". Survivors have passed; ask before running another."""

    def __len__(self) -> int:
        return len(self.candidates)
