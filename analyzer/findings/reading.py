"""One kernel at one setting of its parameters, and made-up launches to try it on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..frontend.variants import Variant
from ..hardware.device import Device
from ..ir.values import Op, Value
from ..passes.facts import Facts
from ..problem.model import Candidates, Setting
from ..problem.space import as_column
from ..safety.space import Space
from ..trace.evaluation.data import Data
from ..trace.evaluation.launches import Batch, Launches

LARGE_ARGUMENT = 4096
"""Stands for every scalar argument: the guards of a few work-groups all hold, and loops run."""
_GROUPS = 2
_BY_DIMENSION = frozenset({Op.LOCAL_ID, Op.GROUP_ID, Op.GLOBAL_ID, Op.LOCAL_SIZE})


@dataclass(frozen=True, eq=False)
class Reading:
    facts: Facts
    variant: Variant
    setting: Mapping[str, Setting]
    device: Device

    @cached_property
    def dimensions(self) -> int:
        """Those that the kernel can tell apart."""
        joins_lanes = any(sync.scope == "warp" for sync, _ in self.facts.syncs)
        if joins_lanes or any(source.op is Op.WARP_SIZE for source in self.facts.sources):
            # A lane's number is made of the ids of all three.
            return 1 + max(self.facts.kernel.named_dimensions, default=0)
        return 1 + max((s.dimension for s in self.facts.sources if s.op in _BY_DIMENSION), default=0)

    @cached_property
    def required_size(self) -> tuple[int, ...] | None:
        sizes = self.facts.kernel.required_size
        return tuple(self.number(size) or 0 for size in sizes) if sizes else None

    def launches(
        self, shapes: Array, argument: int = LARGE_ARGUMENT, global_size: int | None = None
    ) -> Launches:
        """A few groups of each shape, with `argument` for each scalar and each side of an image."""
        settings = {name: as_column([value]).repeat(len(shapes)) for name, value in self.setting.items()}
        sizes = shapes * _GROUPS if global_size is None else np.full(shapes.shape, global_size)
        sizes[:, self.dimensions :] = shapes[:, self.dimensions :]
        arguments = {source.name: argument for source in self.facts.sources if source.op is Op.ARG}
        candidates = Candidates(settings, shapes, sizes)
        return Launches(candidates, 3, self.device.warp_size, arguments, Data({}), np.zeros_like(shapes))

    def space(self, shapes: Array, argument: int = LARGE_ARGUMENT) -> Space:
        launches, rows = self.launches(shapes, argument), np.arange(len(shapes))
        wanted = launches.candidates.global_size
        return Space(self.device, [Batch(self.facts, rows)], launches, {}, np.zeros(len(rows)), wanted)

    def number(self, value: Value) -> int | None:
        """Of a value that follows from the parameters alone."""
        if value.op is Op.CONST:
            return int(value.number)
        if any(source.op not in (Op.PARAM, Op.WARP_SIZE) for source in value.reads):
            return None
        return int(self.launches(np.ones((1, 3), np.int64)).scope(np.arange(1)).column(value)[0])


def names_read(values: Iterable[Value], op: Op) -> tuple[str, ...]:
    """The arguments (`arg`) or tuning macros (`param`) that the values depend on."""
    return tuple(sorted({source.name for value in values for source in value.reads if source.op == op}))
