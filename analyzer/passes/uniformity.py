"""Who agrees on a value: the compiler, the whole launch, a work-group or nobody."""

from ..ir.build import LOCAL_IDS as LOCAL_IDS
from ..ir.build import leaf
from ..ir.values import Op, Value

GROUP_IDS = tuple(leaf(Op.GROUP_ID, d) for d in range(3))
GLOBAL_IDS = tuple(leaf(Op.GLOBAL_ID, d) for d in range(3))
LOCAL_SIZES = tuple(leaf(Op.LOCAL_SIZE, d) for d in range(3))
GROUP_COUNTS = tuple(leaf(Op.NUM_GROUPS, d) for d in range(3))
GLOBAL_SIZES = tuple(leaf(Op.GLOBAL_SIZE, d) for d in range(3))
GLOBAL_OFFSETS = tuple(leaf(Op.GLOBAL_OFFSET, d) for d in range(3))

LANE_IDS = frozenset(LOCAL_IDS + GLOBAL_IDS)
_MOVING = frozenset({Op.LOCAL_ID, Op.GROUP_ID, Op.GLOBAL_ID, Op.COUNTER, Op.LOAD, Op.UNKNOWN, Op.PHI})
_COMPILED = frozenset({Op.PARAM, Op.WARP_SIZE, Op.COUNTER, Op.CARRIED, Op.RECUR, Op.SEARCH})
_COMPILED_OR_LOADED = _COMPILED | {Op.LOAD}


def varies_by_lane(value: Value) -> bool:
    return not value.gist.isdisjoint(LANE_IDS)


def varies_in_launch(value: Value) -> bool:
    """False if it follows from the parameters, the scalar arguments and the launch's sizes alone."""
    return not value.kinds.isdisjoint(_MOVING)


def known_to_compiler(value: Value) -> bool:
    """Whether it is a constant once the loops whose counters it reads are unrolled."""
    return value.kinds <= _COMPILED or (
        value.kinds <= _COMPILED_OR_LOADED
        and all(source.op in _COMPILED or source.read.buffer.data is not None for source in value.gist)
    )


def counters_in(value: Value) -> frozenset[Value]:
    counter = Op.COUNTER
    return frozenset(
        [source for source in value.gist if source.op is counter] if counter in value.kinds else ()
    )


def reads_group(value: Value, dimension: int) -> bool:
    return GROUP_IDS[dimension] in value.gist or GLOBAL_IDS[dimension] in value.gist
