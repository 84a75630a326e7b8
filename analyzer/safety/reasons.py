"""Why a candidate is not recommended, as data, and the one place that puts that into words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, distinct_rows
from ..errors import Position
from ..execution.faults import Fault
from ..words import worded

_NO_GUARD = "no bounds test guards the {} of {} at line {}"
_RULES = {
    "no-build": "does not compile: {}",
    "restriction": "breaks the restriction {}",
    "required-size": "reqd_work_group_size allows only {}x{}x{}",
    "flat-size": "amdgpu_flat_work_group_size allows only {} to {} work-items",
    "sub-group-size": "intel_reqd_sub_group_size asks for {}, which the device does not have",
    "assertion": "the assertion at line {} fails",
    "side-limit": "local_{} is {}, over the device's limit of {}",
    "group-limit": "{} work-items, over the device's limit of {}",
    "default-limit": "over {} work-items, which this device allows only with "
    "__attribute__((reqd_work_group_size(...))) on the kernel",
    "local-memory": "{} bytes of local memory, over the device's limit of {}",
    "constant-memory": "{} bytes in the __constant buffer {}, over the device's limit of {}",
    "doubles": "the kernel uses double, which the device does not have",
    "registers": "{} work-items with {} registers each, over the device's limit of {} each",
    "remainder": "local_{} does not divide the global size, and {}",
    "padding": "local_{} does not divide the global size, and padding is not shown to be harmless: {}",
    "unguarded": "local_{} does not divide the global size, and " + _NO_GUARD,
}
_EVIDENCE = {
    "overrun": "the {} goes outside {}: {}",
    "unwritten-read": "{} is read but never written, and {}",
    "race": "{} race for {}",
    "missing-barrier": "a barrier is missing before the {} of {}",
    "divergent-barrier": "only {} of {} work-items reach the {}",
    "differs": "{} is {}, where {} {}",
    "reach": "the {} reaches {}, where other sizes stop at {}, and the buffer's size is not given",
    "unfilled": "data may index {} cells of {} that are unwritten or outside it; other sizes leave {}",
    "lost-value": "{} cells of {} are written and never read when it is combined; {} leaves {}",
    "lost-at-times": "on some data {} cells of {} are written and never read; other sizes leave {}",
    "long-row": "an index goes {} past the end of its row",
    "total": "the parts in {} add up to {:.9g}, where those of size {} add up to {:.9g}",
    "order": "{} depends on the order of atomics; if that does not matter, pass --may-differ {}",
    "disagreement": "sizes without a fault disagree: at size {}, {}",
    "own-fault": "the kernel has a fault of its own: {}",
    "made-up": "with made-up indices, {}; give the buffers that hold them",
    "no-guard": _NO_GUARD,
    "obstacle": "what {} does is not known",
    "unreached": "no trial data reach the {}, which may depend on the size",
    "rounded": "a group's id reaches the access to {} through a float, which may round amiss in any group",
    "skips": "it never reads {}, which size {} does",
    "vacuous": "on trial data it shows no result that could have differed",
    "incomparable": "it shares out the work in a way that cannot be compared with {} in part",
    "alone": "no other size could be followed to its end to compare it with",
    "budget": "it could not be followed within the budget of the checks",
}
_DROPS = {
    "slower": "predicted {:.1f} times as slow as the best",
    "slower-range": "predicted {:.1f} to {:.1f} times as slow as the best",
    "near": "close to a survivor, and unlikely to beat them all",
    "dominated": "no better than a survivor on any resource",
    "copy": "the same workload as a survivor",
    "unexamined": "not executed, so not shown to be right",
}
_SUMMARIES = {
    "overrun": "the {} goes outside {}",
    "unwritten-read": "a cell of {array} is read but never written",
    "race": "{} store to one cell",
    "missing-barrier": "the {} races with another work-item's access",
    "divergent-barrier": "only part of a work-group reaches the {2}",
    "long-row": "the index goes past the end of its row",
    "lost-value": "part of {1} is left out when it is combined",
}
_TEMPLATES = _RULES | _EVIDENCE | _DROPS


@dataclass(frozen=True, slots=True)
class Reason:
    id: str
    evidence: tuple[Any, ...] = ()
    """What its words need: numbers, names, and other reasons."""
    position: Position | None = None

    @property
    def text(self) -> str:
        return _TEMPLATES[self.id].format(*self.evidence)

    @property
    def summary(self) -> str:
        """Its words without the numbers of one size."""
        return _SUMMARIES[self.id].format(*self.evidence, array=str(self.evidence[0]).split("[")[0])

    @property
    def is_launch_rule(self) -> bool:
        return self.id in _RULES

    @property
    def kind(self) -> tuple[str, Position | None]:
        """Reasons of one kind differ only in their numbers."""
        return self.id, self.position

    def __str__(self) -> str:
        return f"{self.text} (line {self.position.line}) [{self.id}]" if self.position else self.text


def words_of(reasons: Array, language: str = "opencl") -> Array:
    """'' for None. Many rows share one object."""
    first, places = distinct_rows([np.fromiter(map(id, reasons.tolist()), np.intp)], len(reasons))
    return np.array([worded(str(reason or ""), language) for reason in reasons[first]], object)[places]


def number_text(value: Any) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def reason_for(fault: Fault) -> Reason:
    name = fault.buffer.name if fault.buffer else ""
    cell, values = f"{name}[{fault.cell}]", [number_text(value) for value in fault.values]
    both = f", which can hold {values[0]} or {values[1]}" if len(values) == 2 else ""
    evidence: tuple[Any, ...]
    match fault.id:
        case "overrun":
            evidence = fault.action, name, " of ".join([cell, *values])
        case "unwritten-read":
            evidence = cell if name else f"a lane in {fault.action}", "{} is then {} or {}".format(*values)
        case "race":
            evidence = "work-groups" if fault.across_groups else "work-items", cell + both
        case "missing-barrier":
            evidence = fault.action, cell + both
        case "divergent-barrier":
            evidence = *values, fault.action
    return Reason(fault.id, evidence, fault.position)
