"""Lowers a variant's kernels from their syntax trees to the IR."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from pycparser import c_ast

from ..arrays import Array as Rows
from ..errors import InputError, Position
from ..frontend.files import source_error
from ..frontend.variants import Variant
from ..ir.build import leaf
from ..ir.kernel import Aim, Argument, Buffer, Kernel
from ..ir.values import Op
from ..runtime import deep_work
from .arguments import pointer_argument, value_argument
from .calls import bind, call, signature
from .context import Context, Experience, Frame, Node, Unit
from .datatypes import (
    NULL,
    VOID,
    Fault,
    Pointer,
    Reference,
    Storage,
    Type,
    long,
    single,
)
from .expressions import EXPRESSIONS
from .statements import STATEMENTS, function_body, statement_expression

MAX_ROUNDS = 100

AnyContext = TypeVar("AnyContext", bound=Context)


def _unsupported(context: Context, node: Node) -> None:
    raise Fault("this is not an expression that OpenCL C has")


def with_default(handlers: dict[type, Any], default: Callable[[Any, Node], Any]) -> dict[type, Any]:
    return defaultdict(lambda: default, handlers)


_EXPRESSIONS = with_default(
    {**EXPRESSIONS, c_ast.FuncCall: call, c_ast.Compound: statement_expression}, _unsupported
)
_STATEMENTS = with_default(dict(STATEMENTS), Context.value)


class Undecided(Exception):
    """The rows of a variant need different kernels, as when a tuning macro chooses a template's instance."""

    def __init__(self, rows: Sequence[Rows]) -> None:
        self.rows = rows


class Lowerer:
    """Use one for all variants of a program, so that they share their buffers."""

    def __init__(self, aims: Mapping[str, Aim] | None = None) -> None:
        self._aims = aims or {}
        self._buffers = cache(Buffer)
        self._tables: dict[tuple[Node, Type], Storage] = {}
        self._last: tuple[Variant, Unit] | None = None

    def kernel_names(self, variant: Variant) -> list[str]:
        return list(_kernels(variant))

    def lower(self, variant: Variant, name: str) -> Kernel:
        """Raises SourceError for a fault in the source, or past a limit on inlining or nesting."""
        kernels = _kernels(variant)
        if name not in kernels:
            raise InputError(f"there is no kernel '{name}'; the source has: {', '.join(kernels) or 'none'}")
        function = kernels[name]
        position = function.decl.coord
        with deep_work(), reported(variant, position):
            if self._last is None or self._last[0] is not variant:
                self._last = variant, self._declare(variant, position)
            return _lower(self._last[1], function, position, self._aims)

    def _declare(self, variant: Variant, position: Position) -> Unit:
        unit = Unit(_EXPRESSIONS, _STATEMENTS, self._buffers, self._tables)
        unit.names.update({name: single(leaf(Op.PARAM, name)) for name in variant.symbols})
        context = Context(unit, position, Experience())
        context.names = unit.names
        for node in variant.declarations:
            if isinstance(node, c_ast.FuncDef):
                unit.functions.setdefault(node.decl.name, []).append(node)
            else:
                context.run(node)
        return unit


def _kernels(variant: Variant) -> dict[str, Node]:
    if variant.error:
        raise variant.error
    headings = (node.decl if isinstance(node, c_ast.FuncDef) else node for node in variant.declarations)
    names = {node.name for node in headings if isinstance(node, c_ast.Decl) and "__kernel" in node.funcspec}
    functions = (node for node in variant.declarations if isinstance(node, c_ast.FuncDef))
    return {node.decl.name: node for node in functions if node.decl.name in names}


@contextmanager
def reported(variant: Variant, position: Position) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise source_error(str(fault), fault.position or position, variant.files) from None
    except RecursionError:
        raise source_error("the kernel is nested too deeply", position, variant.files) from None


def _lower(unit: Unit, function: Node, position: Position, aims: Mapping[str, Aim]) -> Kernel:
    def read(context: Context) -> Sequence[Argument]:
        arguments = tuple(_argument(context, *each) for each in signature(context, function)[1])
        if aims:
            arguments = _aimed(context, signature(context, function)[1], arguments, aims)
        function_body(context, function.body)
        return arguments

    return in_rounds(function.decl.name, function, partial(Context, unit, position), read)


def in_rounds(
    name: str,
    function: Node,
    start: Callable[[Experience], AnyContext],
    read: Callable[[AnyContext], Sequence[Argument]],
) -> Kernel:
    """Lowers a kernel until a round learns nothing new."""
    experience = Experience()
    for _ in range(MAX_ROUNDS):
        context = start(experience)
        context.frame = Frame(functions=(function,))
        arguments = tuple(read(context))
        if not context.must_repeat:
            return Kernel(
                name,
                context.blocks[0].position,
                arguments,
                context.linked_blocks(),
                tuple(context.arrays),
                context.required_size,
                tuple(sorted(context.assumptions)),
                frozenset(context.named_dimensions),
                context.sub_group_size,
                context.flat_sizes,
                costly=context.costly,
            )
    raise Fault(f"what the kernel's loops change is not settled after {MAX_ROUNDS} readings")


def _argument(context: Context, parameter: Node, type_: Type) -> Argument:
    name = parameter.name or ""
    if isinstance(type_, Pointer):
        argument, address = pointer_argument(context, name, type_, parameter, parameter.type)
        bind(context, parameter, (type_, (address,)))
    else:
        argument, parts = value_argument(context, name, type_, parameter)
        bind(context, parameter, (type_, parts))
    return argument


def _aimed(
    context: Context, parameters: Any, arguments: tuple[Argument, ...], aims: Mapping[str, Aim]
) -> tuple[Argument, ...]:
    """Points arguments into the memory of others, so that every later stage sees the overlap."""
    pointers = {node.name: (node, type_) for node, type_ in parameters if isinstance(type_, Pointer)}
    changed = {argument.name: argument for argument in arguments}
    for name, (owner, offset) in aims.items():
        if name in pointers and owner is None:
            bind(context, pointers[name][0], (pointers[name][1], (NULL,)))
        elif name in pointers and owner and owner in pointers:
            (parameter, type_), (holder, held) = pointers[name], pointers[owner]
            memory = context.storage((holder, owner), owner, VOID)
            if "__constant" in held.qualifiers - type_.qualifiers:
                memory.buffer = context.buffer(owner, "global", held.target, holder)
            bind(context, parameter, (type_, (Reference((memory,), long(offset)),)))
            changed[owner] = replace(changed[owner], buffer=memory.buffer)
    return tuple(changed[argument.name] if argument.name else argument for argument in arguments)
