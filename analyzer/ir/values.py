"""Pure values: one interned expression graph, shared by all kernels and variants.

Equal expressions are the same object, so they compare and hash by identity. Brackets hold the payload,
under the name of the property that gives it, and parentheses the operands.

    leaf    const[number] | param[name] | arg[name] | work_dim | warp_size | phi[serial]
            local_id | group_id | global_id | local_size | num_groups | global_size    each [dimension]
            global_offset[dimension], which global_id includes
            enqueued_size[dimension], which the passes take as local_size
    binary  add sub mul div rem shl shr and or xor min max    both operands have the result's type
    test    lt le eq ne                                       bool, of two operands of one type
    other   not(bool) | select(bool, a, b) | cast(a) | bitcast(a)
            call[name](operands)           a built-in, on one component
            load[read](offset)             one scalar at a byte offset (long)
            unknown[origin](what it depends on)

The passes replace phis, and add:

    counter[loop]                          the number of the iteration
    carried[variable]                      a variable that is bound inside one of the next two
    recur[system](k, inits, updates)       one variable after k rounds of the updates
    search[iteration](test, limits)        the first iteration in which the test fails, up to the limits

`param` is a tuning macro and `arg` a scalar kernel argument. Ids and sizes are ints.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum, auto
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from .types import Scalar

if TYPE_CHECKING:
    from .kernel import Buffer


class Op(StrEnum):
    CONST, PARAM, ARG, WORK_DIM, WARP_SIZE, PHI = auto(), auto(), auto(), auto(), auto(), auto()
    LOCAL_ID, GROUP_ID, GLOBAL_ID, GLOBAL_OFFSET = auto(), auto(), auto(), auto()
    LOCAL_SIZE, ENQUEUED_SIZE, NUM_GROUPS, GLOBAL_SIZE = auto(), auto(), auto(), auto()
    ADD, SUB, MUL, DIV, REM, MIN, MAX = auto(), auto(), auto(), auto(), auto(), auto(), auto()
    SHL, SHR, AND, OR, XOR = auto(), auto(), auto(), auto(), auto()
    LT, LE, EQ, NE, NOT, SELECT = auto(), auto(), auto(), auto(), auto(), auto()
    CAST, BITCAST, CALL, LOAD, UNKNOWN = auto(), auto(), auto(), auto(), auto()
    COUNTER, CARRIED, RECUR, SEARCH = auto(), auto(), auto(), auto()


class Read(NamedTuple):
    buffer: Buffer
    epoch: Hashable
    """Changes wherever the buffer may have been written. The passes make it None where nothing writes it."""


class Origin(NamedTuple):
    """Where an unknown value comes from."""

    reason: str
    serial: Hashable
    loop: LoopName | None = None


class LoopName(NamedTuple):
    site: Hashable
    line: int

    def __str__(self) -> str:
        return f"k{self.line}"


class Variable(NamedTuple):
    counter: Value
    place: int
    """In its recurrence, or -1 for the iteration of a search."""


class System(NamedTuple):
    """The variables of a recurrence, with the iteration last."""

    chosen: int
    variables: tuple[Value, ...]


_NOTHING: frozenset[Value] = frozenset()
_NO_KINDS: frozenset[Op] = frozenset()
_united = cache(frozenset[Op].union)
"""All values share a few sets of kinds."""
_interned: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()
_serials = count()
_ceiling = ContextVar("ceiling", default=sys.maxsize)
# Values that count among their own `reads`, beside the leaves.
_SOURCES = frozenset({Op.LOAD, Op.UNKNOWN, Op.RECUR, Op.SEARCH})
_MOST_IN_GIST = 64


class Value:
    """A node of the graph. Make one with `node`, or with ir/build.py, which also simplifies."""

    __slots__ = (
        "__weakref__",
        "_reads",
        "abridged",
        "args",
        "attr",
        "gist",
        "height",
        "is_source",
        "kinds",
        "memo",
        "op",
        "serial",
        "type",
    )

    op: Op
    type: Scalar
    args: tuple[Value, ...]
    attr: Payload
    is_source: bool
    """Whether it counts among its own `reads`."""
    gist: frozenset[Value]
    """`reads`, but of very many loads, unknowns or phis only one of each kind. It is always cheap."""
    kinds: frozenset[Op]
    """The operations of its `reads`."""
    abridged: bool
    """Whether `gist` may lack some. `reads` then takes a walk, and is kept only where it was asked for."""
    height: int
    """The longest chain of operations below it."""
    serial: int
    """Gives values an order that is the same in every run."""
    memo: dict[tuple[Value, ...], int] | None
    """Its polynomial, once that has been asked for."""
    _reads: frozenset[Value] | None

    def __repr__(self) -> str:
        return str(self.op) if self.attr is None else f"{self.op}[{self.attr}]"

    @property
    def reads(self) -> frozenset[Value]:
        """The leaves below this value, constants aside, and the loads and unknowns."""
        if self._reads is None:
            below = list(walk([self], lambda part: part.abridged))
            self._reads = _NOTHING.union(*{part.gist for part in below}, (p for p in below if p.is_source))
        return self._reads

    @property
    def number(self) -> float:
        assert isinstance(self.attr, int | float)
        return self.attr

    @property
    def integer(self) -> int:
        assert isinstance(self.attr, int)
        return self.attr

    @property
    def dimension(self) -> int:
        assert isinstance(self.attr, int)
        return self.attr

    @property
    def name(self) -> str:
        assert isinstance(self.attr, str)
        return self.attr

    @property
    def read(self) -> Read:
        assert isinstance(self.attr, Read)
        return self.attr

    @property
    def origin(self) -> Origin:
        assert isinstance(self.attr, Origin)
        return self.attr

    @property
    def loop(self) -> LoopName:
        assert isinstance(self.attr, LoopName)
        return self.attr

    @property
    def variable(self) -> Variable:
        assert isinstance(self.attr, Variable)
        return self.attr

    @property
    def system(self) -> System:
        assert isinstance(self.attr, System)
        return self.attr

    @property
    def iteration(self) -> Value:
        assert isinstance(self.attr, Value)
        return self.attr


Payload = float | str | Read | Origin | LoopName | Variable | System | Value | None


class TooManyValuesError(Exception):
    pass


@contextmanager
def at_most(values: int) -> Iterator[None]:
    """Within it, `node` refuses to keep more values than this beyond those that there are now."""
    token = _ceiling.set(len(_interned) + values)
    try:
        yield
    finally:
        _ceiling.reset(token)


def node(op: Op, type_: Scalar, args: tuple[Value, ...] = (), attr: Payload = None) -> Value:
    key = (op, type_, args, attr)
    value = _interned.get(key)
    if value is None:
        if len(_interned) > _ceiling.get():
            raise TooManyValuesError
        value = _interned[key] = Value()
        value.op, value.type, value.args, value.attr, value.memo = op, type_, args, attr, None
        value.serial = next(_serials)
        value.is_source = op in _SOURCES if args else op is not Op.CONST
        gist, kinds, abridged, value.height = _NOTHING, _NO_KINDS, False, 0
        for arg in args:
            if arg.height >= value.height:
                value.height = arg.height + 1
            abridged |= arg.abridged
            if not arg.gist <= gist:
                gist = arg.gist if gist <= arg.gist else gist | arg.gist
                if not arg.kinds <= kinds:
                    kinds = _united(kinds, arg.kinds)
        if value.is_source:
            gist, kinds = gist | {value}, _united(kinds, frozenset({op}))
        if len(gist) > _MOST_IN_GIST and all(gist is not arg.gist for arg in args):
            # A set for each partial sum of n loads would take n * n entries.
            oldest = {_kind(source): source for source in sorted(gist, key=lambda source: -source.serial)}
            gist, abridged = frozenset(oldest.values()), abridged or len(oldest) < len(gist)
        value.gist, value.kinds, value.abridged = gist, kinds, abridged
        value._reads = None if abridged else gist
    return value


def _kind(source: Value) -> Hashable:
    if source.op is Op.LOAD:
        buffer, epoch = source.read
        is_scratch = buffer.space == "private" and buffer.data is None
        return None if is_scratch else buffer, epoch is None, source.type
    return source.op if source.op in _SOURCES or source.op is Op.PHI else source


def walk(roots: Iterable[Value], enter: Callable[[Value], bool] = lambda _: True) -> Iterator[Value]:
    """Each value below `roots` once, operands first. `enter` says whose operands to visit."""
    seen: set[Value] = set()
    stack: list[Value | None] = [*reversed(list(roots))]
    entered: list[Value] = []
    while stack:
        if (value := stack.pop()) is None:
            yield entered.pop()
        elif value not in seen:
            seen.add(value)
            if enter(value) and value.args:
                entered.append(value)
                stack.append(None)
                stack += value.args[::-1]
            else:
                yield value
