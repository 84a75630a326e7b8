"""Something that a kernel's author could change, and why."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import Position

NO_LOSS, LEAST_GAIN = 0.995, 1.03
"""Between these, the model cannot tell a change from none."""
WORTH_A_REWRITE = 1.1

KINDS = {
    "uncoalesced-access": "Neighbouring work-items touch global memory far apart",
    "bank-conflict": "Work-items of a warp queue for one bank of local memory",
    "register-spill": "Private values live in memory and not in registers",
    "occupancy-cliff": "A few registers or bytes of local memory cost a resident work-group",
    "too-few-groups": "The launch cannot fill the device",
    "last-wave": "The last wave of work-groups leaves most of the device idle",
    "accidental-double": "A constant without the suffix f makes float arithmetic double",
    "missing-bounds-test": "Without a bounds test, the work-group size must divide the global size",
    "global-accumulator": "A loop keeps its sum in global memory",
    "missing-restrict": "Pointers that might overlap keep the compiler from moving loads",
    "contended-atomic": "Many work-items make atomic updates to few cells of global memory",
    "scattered-tree": "The active work-items of a reduction tree lie far apart, or their cells do",
    "missed-reuse": "Many work-items load the same elements of global memory",
    "slow-function": "Cheaper arithmetic could stand in for a slow function or a division",
    "needless-local-memory": "A local array saves no access to global memory",
    "idle-lanes": "Warps do their work with most lanes idle",
    "race": "Work-items that nothing orders touch one cell, and one of them changes it",
    "missing-barrier": "A work-item touches what another of its group wrote, with no barrier between",
    "size-constraint": "The kernel is wrong at some work-group sizes and does not declare the right one",
}


@dataclass(frozen=True)
class Finding:
    id: str
    position: Position
    evidence: str
    action: str = ""
    gain: float | None = None
    """How many times as fast the model predicts the changed kernel to be; None without a launch."""
    cause: str = ""
    """Why the evidence costs time."""
    source: str = ""
    """The text of its line."""

    @property
    def message(self) -> str:
        gain = "" if self.gain is None else f" (predicted gain {self.gain:.2f}x)"
        return "; ".join(filter(None, [self.evidence, self.cause, self.action])) + gain

    def __str__(self) -> str:
        return f"{self.position}: warning: {self.message} [{self.id}]"


def listed(words: Iterable[str]) -> str:
    """Such as `a, b and c`."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def one_for_each_place(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The first of each kind at each place, in the order of the text. Inlining and variants repeat them."""
    first: dict[tuple[Position, str], Finding] = {}
    for finding in findings:
        first.setdefault((finding.position, finding.id), finding)
    return tuple(first[key] for key in sorted(first))
