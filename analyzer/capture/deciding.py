"""Which scalar arguments could change what is found of a launch."""

from collections import defaultdict

from ..ir.kernel import Access, Buffer, Kernel
from ..ir.types import Scalar
from ..ir.values import Op, Value, walk
from ..safety.blindness import sees_groups


def deciding_scalars(kernel: Kernel) -> frozenset[str]:
    """Those that reach an address or a comparison, also by way of memory or of another work-item.

    Where the group enters a stored value other than by an address, all that reach a store decide too.
    """
    inputs: dict[Value, list[Value]] = defaultdict(list)
    stored: dict[Buffer, list[Value]] = defaultdict(list)
    held: dict[Value, tuple[Buffer, ...]] = {}
    pending = [test for block in kernel.blocks for test in block.exits.values()]
    for block in kernel.blocks:
        inputs.update({phi: list(incoming.values()) for phi, incoming in block.phis.items()})
        for effect in block.effects:
            if not isinstance(effect, Access):
                pending += effect.operands
                continue
            update = effect.update
            pending += filter(None, (effect.offset, effect.choice, update and update.expected))
            read = [update.old] if update else effect.values if effect.kind == "load" else ()
            held |= dict.fromkeys(read, effect.targets)
            for buffer in effect.targets if effect.kind != "load" else ():
                stored[buffer] += effect.values
    everything = [value for values in (*inputs.values(), *stored.values()) for value in values]
    pending += (value for value in walk(everything) if value.type is Scalar.BOOL)

    computed = walk(everything, lambda value: value.op is not Op.LOAD)
    if any(not value.args and sees_groups(value) for value in computed):
        pending += everything

    seen: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += (*value.args, *inputs.get(value, ()))
            for buffer in held.get(value, ()):
                pending += stored.pop(buffer, ())
    return frozenset(value.name for value in seen if value.op is Op.ARG)
