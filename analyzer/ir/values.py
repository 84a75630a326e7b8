"""Pure values: one interned expression graph, shared by all kernels and variants.

Equal expressions are the same object, so they compare and hash by identity.

    leaf    const(number) | param(name) | arg(name) | work_dim | warp_size | phi(serial)
            local_id(d) | group_id(d) | global_id(d) | local_size(d) | num_groups(d) | global_size(d)
            enqueued_size(d), which the passes take as local_size(d)
    binary  add sub mul div rem shl shr and or xor min max    both operands have the result's type
    test    lt le eq ne                                       bool, of two operands of one type
    other   not(bool) | select(bool, a, b) | cast(a) | bitcast(a)
            call[name](operands)          a built-in, on one component
            load[buffer, epoch](offset)   one scalar at a byte offset (long)
            unknown[reason, serial](what it depends on)

`param` is a tuning macro and `arg` a scalar kernel argument. Ids and sizes are ints. A load's epoch
changes wherever the buffer may have been written. The passes add `counter`, `carried`, `recur` and
`search`: see passes/induction.py.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from .types import Scalar

_NOTHING: frozenset[Value] = frozenset()
_interned: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()
_serials = count()
# Values that count among their own `reads`, beside the leaves.
_SOURCES = frozenset({"load", "unknown", "recur", "search"})


class Value:
    """A node of the graph. Make one with `node`, or with ir/build.py, which also simplifies."""

    __slots__ = ("__weakref__", "args", "attr", "memo", "op", "reads", "serial", "type")

    op: str
    type: Scalar
    args: tuple[Value, ...]
    attr: Any
    reads: frozenset[Value]
    """The leaves below this value, constants aside, and the loads and unknowns."""
    serial: int
    """Gives values an order that is the same in every run."""
    memo: Any
    """Its polynomial, once that has been asked for."""

    def __repr__(self) -> str:
        return self.op if self.attr is None else f"{self.op}[{self.attr}]"


def node(op: str, type_: Scalar, args: tuple[Value, ...] = (), attr: Hashable = None) -> Value:
    key = (op, type_, args, attr)
    value = _interned.get(key)
    if value is None:
        value = _interned[key] = Value()
        value.op, value.type, value.args, value.attr, value.memo = op, type_, args, attr, None
        value.serial = next(_serials)
        reads = _NOTHING
        for arg in args:
            if not arg.reads <= reads:
                reads = arg.reads if reads <= arg.reads else reads | arg.reads
        is_source = op in _SOURCES or not (args or op == "const")
        value.reads = reads | {value} if is_source else reads
    return value


def walk(roots: Iterable[Value], enter: Callable[[Value], bool] = lambda _: True) -> Iterator[Value]:
    """Each value below `roots` once, operands first. `enter` says whose operands to visit."""
    seen: set[Value] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        value, done = stack.pop()
        if done:
            yield value
        elif value not in seen:
            seen.add(value)
            stack.append((value, True))
            if enter(value):
                stack.extend((arg, False) for arg in reversed(value.args))
