"""Which unit serves an access."""

from typing import Any, Literal

import numpy as np

from ...hardware.device import Device
from ...passes.aliasing import Fences
from ...passes.facts import Facts, Site
from ...passes.uniformity import counters_in, known_to_compiler, varies_by_lane
from .unrolling import Unrolling

Route = Literal["operand", "scalar", "constant", "local", "global", "image"]
"""The unit that serves an access; an operand needs no instruction of its own."""


def route_of(site: Site, facts: Facts, device: Device) -> Route:
    buffer = site.access.buffer
    if buffer.space == "local" or buffer.space == "image":
        return buffer.space
    if buffer.space == "constant" and device.constant_operands:
        return "operand" if known_to_compiler(site.offset) and not counters_in(site.offset) else "constant"
    is_uniform = buffer not in facts.written and not varies_by_lane(site.offset)
    return "scalar" if device.scalar_unit and is_uniform else "global"


def share_before_stores(fences: Fences, unrolling: Unrolling) -> Any:
    """Of a load's executions: the first copy, if the loops that also store are unrolled."""
    loops = [unrolling.loops[counter] for counter in fences.loops]
    return 0.0 if fences.before else np.prod([loop.full / loop.trips for loop in loops], axis=0)
