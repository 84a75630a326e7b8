"""The state of one round of lowering one kernel: names, call frames, memory epochs and assumptions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ..errors import Position
from ..ir.kernel import Assumption, Buffer
from ..ir.types import Scalar
from ..ir.values import Op, Origin, Value, node
from .datatypes import Fault, Operand, Record, Storage, Type
from .flow import BlockBuilder, Edge, Lesson

MAX_STATEMENTS = 200_000
MAX_EXPRESSIONS = 2_000_000

Node = Any
"""A node of pycparser's tree."""
Qualified = tuple[Type, frozenset[str]]
Handlers = Mapping[type, Callable[[Any, Node], Any]]
"""Each takes the language's context."""


@dataclass
class Unit:
    """What a variant declares at program scope."""

    expressions: Handlers
    statements: Handlers
    buffers: Callable[..., Buffer]
    """Makes a Buffer, or gives the equal one that another variant has."""
    tables: dict[tuple[Node, Type], Storage]
    """Shared with the other variants."""
    names: dict[str, Storage | Operand] = field(default_factory=dict)
    types: dict[str, Qualified] = field(default_factory=dict)
    """Typedefs, and tags as `struct name`."""
    records: dict[Node, Record] = field(default_factory=dict)
    functions: dict[str, list[Node]] = field(default_factory=dict)
    prototypes: dict[str, Node] = field(default_factory=dict)
    signatures: dict[Node, Any] = field(default_factory=dict)


@dataclass
class Experience:
    """What passes from one round to the next."""

    storages: dict[Hashable, Storage] = field(default_factory=dict)
    loops: dict[Hashable, Lesson] = field(default_factory=dict)


@dataclass(slots=True)
class Frame:
    """One inlined function."""

    calls: tuple[Node, ...] = ()
    functions: tuple[Node, ...] = ()
    result: Storage | None = None
    returns: list[Edge] = field(default_factory=list)
    breaks: list[Edge] | None = None
    continues: list[Edge] | None = None
    jumps: dict[Hashable, list[Edge]] = field(default_factory=dict)
    """Edges that wait for a label, by its name, or for a `case`, by its node."""
    has_goto: bool = False


class Context(BlockBuilder):
    def __init__(self, unit: Unit, position: Position, experience: Experience) -> None:
        super().__init__(position, experience.loops)
        self.unit, self.storages = unit, experience.storages
        self.frame = Frame()
        self.names: dict[str, Storage | Operand] = {}
        self.types = unit.types
        self.owned: list[Storage] = []
        """The variables of the innermost scope."""
        self.arrays: dict[Buffer, None] = {}
        self.assumptions: set[Assumption] = set()
        self.costly: dict[Value, Position] = {}
        self.required_size: tuple[Value, Value, Value] | None = None
        self.named_dimensions: set[int] = set()
        self.sub_group_size: Value | None = None
        self.flat_sizes: tuple[Value, Value] | None = None
        self.unroll: Value | Literal["full"] | None = None
        """The hint for the loop that comes next."""
        self.loop_depth = self.inlined_calls = 0
        self.sites: Counter[Hashable] = Counter()
        self.exposed: list[tuple[Storage, ...]] = []
        """The targets of the pointers that were turned into integers."""
        self.held_pointers: dict[Storage, tuple[Storage | None, ...]] = {}
        """The targets of the pointers that were stored in each piece of memory."""
        self._expressions, self._statements = unit.expressions, unit.statements
        self._budget, self.expressions_left = MAX_STATEMENTS, MAX_EXPRESSIONS
        self._serial = self._epoch_of_all = 0
        self._epochs: dict[Buffer, int] = {}

    def evaluate(self, expression: Node) -> Any:
        """What the language's handler gives: in C always the value."""
        self.expressions_left -= 1
        try:
            if self.expressions_left < 0:
                raise Fault(
                    f"the kernel has more than {MAX_EXPRESSIONS:,} expressions once its calls are inlined"
                )
            return self._expressions[type(expression)](self, expression)
        except Fault as fault:
            fault.position = fault.position or self.position(expression)
            raise

    if TYPE_CHECKING:

        def value(self, expression: Node) -> Operand: ...

    else:
        value = evaluate

    def run(self, statement: Node) -> None:
        self._budget -= 1
        try:
            if self._budget < 0:
                raise Fault(
                    f"the kernel has more than {MAX_STATEMENTS:,} statements once its calls are inlined"
                )
            self._statements[type(statement)](self, statement)
        except Fault as fault:
            fault.position = fault.position or self.position(statement)
            raise

    def position(self, at: Node) -> Position:
        position: Position = at.coord or self.block.position
        return position

    def other_type(self, declarator: Node) -> Qualified:
        """One that C does not have. This and the next are where C++ enters the lowering of C."""
        raise Fault("OpenCL C has no such type")

    def made(self, type_: Type, source: Node | Operand) -> Operand:
        """An object from an initialiser or from a value of another type, where either is a class."""
        raise Fault(f"cannot convert {source[0]} to {type_}")

    def open_scope(self) -> tuple[Any, ...]:
        outer = self.names, self.types, self.owned
        self.names, self.owned = self.names.copy(), []
        return outer

    def close_scope(self, outer: tuple[Any, ...]) -> None:
        for storage in self.owned:
            storage.in_scope = False
        # The last declared are the last in the dictionary, with any whose scope was left by a jump.
        while self.variables and not next(reversed(self.variables)).in_scope:
            self.variables.popitem()
        self.names, self.types, self.owned = outer

    def storage(
        self, at: Hashable, name: str, type_: Type, qualifiers: frozenset[str] = frozenset()
    ) -> Storage:
        """The variable that a node declares in this frame; the same object in every round."""
        key = self.frame.calls, at
        storage = self.storages.get(key)
        if storage is None:
            storage = self.storages[key] = Storage(name, type_, qualifiers)
        storage.type, storage.born, storage.in_scope = type_, len(self.blocks), True
        self.owned.append(storage)
        return storage

    def assume(self, id_: str, at: Node, text: str) -> None:
        if self.is_live:
            self.assumptions.add(Assumption(id_, self.position(at), text))

    def noted(self, operand: Operand, at: Node) -> Operand:
        """The result of a built-in or a division, whose place findings name."""
        for part in operand[1] if self.is_live else ():
            if isinstance(part, Value) and part.op in (Op.CALL, Op.DIV, Op.REM) and part not in self.costly:
                self.costly[part] = self.position(at)
        return operand

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def unknown(self, type_: Type, reason: str, operands: Iterable[Value]) -> Operand:
        operands = tuple(operands)
        return type_, tuple(
            node(Op.UNKNOWN, zero.type, operands, Origin(reason, self.serial()))
            if isinstance(zero, Value)
            else zero
            for zero in type_.zero
        )

    def epoch(self, buffer: Buffer) -> int:
        return max(self._epochs.get(buffer, 0), self._epoch_of_all)

    def clobber(self, buffer: Buffer | None = None) -> None:
        """From here on a load from the buffer, or from any, may give another value than before."""
        if buffer is None:
            self._epoch_of_all = self.serial()
        else:
            self._epochs[buffer] = self.serial()

    def buffer(
        self,
        name: str,
        space: str,
        type_: Type,
        at: Node,
        size: Value | None = None,
        data: bytes | None = None,
    ) -> Buffer:
        element = Scalar.UCHAR if type_.element is Scalar.BOOL else type_.element
        return self.unit.buffers(name, space, element, self.position(at), size, data)
