"""Variables of blocks and of the program, and the arguments through which the host sets them."""

from dataclasses import replace

from pycparser import c_ast

from ...frontend.cuda.nodes import Arguments, Bindings, Node, RefDecl, Variable
from ...ir.kernel import Argument
from ...ir.values import Op, Value
from ..arguments import named_cells, pointer_argument, value_argument
from ..datatypes import VOID, Array, Fault, Number, Operand, Pointer, Record, Storage, Type, long, single
from ..declarations import MAX_SSA_CELLS, allocate
from ..expressions import indexed, member
from ..memory import Place, load, whole
from ..specifiers import resolve
from .context import CudaContext, Given
from .deduction import Deduction
from .entities import CV, Class, Entity, Item, Ref, Scope, Symbol, Typed, innermost, is_constant, spelled
from .expressions import lvalue
from .objects import define, made, referent, referred
from .overloads import auto_in

_STATIC = frozenset({"static", "extern", "__shared__", "__constant__", "__device__"})
_IN_GLOBAL_MEMORY = frozenset({"__device__", "__managed__"})
_ITEMS_OF_AN_ARRAY = "__items"
"""The field of `std::array` in the library."""


def deduced(context: CudaContext, pattern: Node, item: Item) -> Typed:
    """The type that a declarator with `auto` has, given this initialiser."""
    deduction, is_place = Deduction(context, (), context.scope), isinstance(item, Place)
    deduction.from_call(
        pattern, Typed(item[0], item.qualifiers if isinstance(item, Place) else frozenset()), is_place
    )
    inner = context.aside()
    inner.scope = Scope(context.scope, bound=dict(deduction.found))
    return Typed(*resolve(inner, pattern))


def _typed(context: CudaContext, node: Variable) -> tuple[Typed, Node]:
    """Its type and its initialiser, which is evaluated already if the type depends on it."""
    init = only = node.init
    if isinstance(init, c_ast.InitList | Arguments) and len(init.exprs) == 1:
        only = init.exprs[0]
    if only and auto_in(node.type):
        init = Given(
            lvalue(context, only) if isinstance(node.type, RefDecl) else context.evaluate(only), only.coord
        )
        typed = deduced(context, node.type, init.item)
    else:
        typed = Typed(*resolve(context, node.type))
        init = only if isinstance(typed.type, Ref) else init
    return Typed(
        typed.type, typed.qualifiers & CV | ({"const"} if "constexpr" in node.specifiers else set())
    ), init


def variable(context: CudaContext, node: Variable) -> None:
    if not node.specifiers.isdisjoint(_STATIC):
        context.names[node.name] = _static(context, node)
        return
    typed, init = _typed(context, node)
    type_ = typed.type
    if isinstance(type_, Ref):
        if init is None:
            raise Fault(f"the reference '{node.name}' needs an initialiser")
        item = context.evaluate(init) if "const" in type_.qualifiers else lvalue(context, init)
        context.names[node.name] = referred(context, item, type_, node)
        return
    if init and isinstance(type_, Number | Pointer) and getattr(type_, "width", 1) == 1:
        init = Given(operand := made(context, type_, init))
        if "const" in typed.qualifiers and is_constant(operand):
            context.names[node.name] = operand
            return
    storage = context.storage(node, node.name, type_, typed.qualifiers)
    define(context, storage, init, node)
    context.names[node.name] = storage
    if not node.name and isinstance(type_, Record):
        context.names |= {name: member(whole(storage), name) for name in type_.members}


def bindings(context: CudaContext, node: Bindings) -> None:
    variable(context, node.whole)
    found = context.names[node.whole.name]
    place = whole(found) if isinstance(found, Storage) else found
    if isinstance(place.type, Record) and _ITEMS_OF_AN_ARRAY in place.type.members:
        place = member(place, _ITEMS_OF_AN_ARRAY)
    if isinstance(place.type, Record) and len(place.type.members) < len(node.names):
        raise Fault(f"{spelled(place.type)} has fewer members than these {len(node.names)} names", node.coord)
    for index, name in enumerate(node.names):
        if isinstance(place.type, Record):
            context.names[name] = referent(context, member(place, list(place.type.members)[index]), node)
        else:
            context.names[name] = indexed(load(context, place, node), single(long(index)))


def _static(context: CudaContext, node: Variable) -> Entity:
    """A variable of a function that all calls of one instance share."""
    is_dynamic = {"extern", "__shared__"} <= node.specifiers
    key = node, context.frame.functions[-1:]
    if key not in context.statics or is_dynamic:
        earlier = sum(other is node for other, _ in context.statics)
        named = node if not earlier or is_dynamic else replace(node, name=f"{node.name}#{earlier + 1}")
        if node.specifiers.isdisjoint({"__shared__", "__constant__", "extern"}):
            named = replace(named, specifiers=node.specifiers | {"__device__"})
        context.statics[key] = symbol(context, named)
    return context.statics[key]


def symbol(context: CudaContext, node: Variable) -> Entity:
    """A variable that outlives a call."""
    typed, init = _typed(context, node)
    type_, words = typed.type, node.specifiers
    if {"extern", "__shared__"} <= words:
        return _dynamic(context, node, typed)
    if "__shared__" in words:
        storage = _storage(context, node, type_, typed.qualifiers | {"__local"})
        allocate(context, storage, None, node)
        return Symbol(whole(storage))
    if isinstance(type_, Class) and type_.origin and type_.origin.name in ("texture", "surface"):
        return _host_variable(context, node, typed, "__constant")
    is_fixed = "const" in typed.qualifiers or words.isdisjoint(_IN_GLOBAL_MEMORY)
    is_set_by_host = "const" not in typed.qualifiers and node.name in context.unit.source.set_by_host
    if is_fixed and not is_set_by_host and (init or ("const" in typed.qualifiers and type_.count == 0)):
        return _constant(context, node, type_, init)
    return _host_variable(context, node, typed, "__constant" if is_fixed else "__global")


def _dynamic(context: CudaContext, node: Variable, typed: Typed) -> Symbol:
    """All `extern __shared__` arrays of a kernel are one piece of memory, which the first of them names."""
    if context.unit.dynamic is None:
        pointer = Pointer(innermost(typed.type), frozenset({"__local"}))
        argument, address = pointer_argument(context.aside(), node.name, pointer, node)
        type_name = f"extern __shared__ {spelled(pointer.target)}[]"
        context.unit.dynamic = replace(argument, type_name=type_name, is_passed=False), address
    argument, address = context.unit.dynamic
    return Symbol(Place(typed.type, address, typed.qualifiers), (argument,))


def _storage(context: CudaContext, node: Variable, type_: Type, qualifiers: frozenset[str]) -> Storage:
    """The same object in every round."""
    storage = context.storages.setdefault((node.coord, node.name), Storage(node.name, type_, qualifiers))
    storage.type = type_
    return storage


def _constant(outer: CudaContext, node: Variable, type_: Type, init: Node) -> Entity:
    context = outer.aside()
    context.is_folding = True
    storage = Storage(node.name, type_, frozenset({"__constant", "const"}))
    if isinstance(type_, Array) and isinstance(init, c_ast.InitList | c_ast.Constant):
        return Symbol(define(context, storage, init, node))
    operand = made(context, type_, init or Arguments((), node.coord))
    values = (part if isinstance(part, Value) else part.offset for part in operand[1])
    if any(source.op is not Op.PARAM for value in values for source in value.reads):
        raise Fault(f"the value of '{node.name}' is not constant", node.coord)
    if not isinstance(type_, Record) or not type_.count:
        return referent(context, operand, node)
    allocate(context, storage, [(long(0), operand)], node)
    return Symbol(whole(storage))


def _host_variable(context: CudaContext, node: Variable, typed: Typed, space: str) -> Symbol:
    """A small one is given as a value, like a kernel's argument, and any other as a buffer."""
    type_, name = typed.type, node.name
    is_small = not isinstance(type_, Array) and (type_.count or MAX_SSA_CELLS + 1) <= MAX_SSA_CELLS
    if is_small and (space == "__constant" or isinstance(type_, Pointer)):
        operand, arguments = host_value(context, name, type_, node)
        storage = Storage(name, type_, frozenset({"__constant"}))
        allocate(context, storage, [(long(0), operand)], node)
        return Symbol(whole(storage), tuple(replace(each, is_passed=False) for each in arguments))
    pointer = Pointer(innermost(type_), frozenset({space}))
    argument, address = pointer_argument(context, name, pointer, node)
    argument = replace(argument, type_name=spelled(pointer), is_passed=False)
    return Symbol(Place(type_, address, typed.qualifiers), (argument,))


def host_value(context: CudaContext, name: str, type_: Type, at: Node) -> tuple[Operand, list[Argument]]:
    """What the host passes. Each pointer in it has a buffer of its own."""

    def pointed(label: str, pointer: Pointer, declarator: Node = None) -> tuple[Argument, object]:
        is_opaque = getattr(getattr(pointer.target, "definition", None), "members", ()) is None
        target = VOID if is_opaque else pointer.target
        in_memory = pointer if pointer.image else Pointer(target, frozenset({"__global"}))
        argument, address = pointer_argument(context, label, in_memory, at, declarator)
        return replace(argument, type_name=spelled(pointer), is_passed=label == name), address

    if isinstance(type_, Pointer):
        argument, address = pointed(name, type_, at.type)
        return (type_, (address,)), [argument]
    argument, parts = value_argument(context, name, type_, at)
    arguments, cells = [replace(argument, type_name=spelled(type_))], list(parts)
    for index, (label, cell) in enumerate(named_cells(type_, name)):
        if isinstance(cell, Pointer):
            argument, cells[index] = pointed(label, cell)
            arguments.append(argument)
    return (type_, tuple(cells)), arguments
