"""What a call or an overloaded operator calls: a function, a method, an object, a type or an intrinsic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pycparser import c_ast

from ...frontend.cuda.nodes import Arguments, Member, Name, Node, Unread
from ...ir.build import FALSE, cast
from ...ir.types import Scalar
from ...ir.values import Value
from ..calls import assembly, unknown_call, unroll
from ..datatypes import INT, NOTHING, Fault, Number, Operand, Pointer, Storage
from ..memory import pointee
from .assertions import TRAPS, assertion, trap
from .context import CudaContext, Given
from .deduction import flattened
from .entities import Class, Entity, Enumeration, Item, Overloads, Scope, Stateless, Template, Typed, spelled
from .intrinsics import intrinsic
from .lookup import applied, find, lookup, merged, template_arguments, unqualified, within
from .objects import invoke, items_of, made, through
from .overloads import PROMOTED, bound, choose, converter, members

_STANDARD = ((), ("std",), ("cuda", "std"), ("cuda",), ("hip", "std"))


def call(context: CudaContext, node: Node) -> Item:
    callee, nodes = node.name, node.args.exprs if node.args else []
    if isinstance(callee, c_ast.StructRef | Member):
        return _method(context, node, nodes)
    if not isinstance(callee, c_ast.ID | Name):
        return _object(context, context.evaluate(callee), items_of(context, nodes), node)
    name = callee.name if isinstance(callee, c_ast.ID) else callee.last.name
    if name == "__unroll__":
        unroll(context, node, nodes)
        # nvcc ignores a factor of 0, and Kernel Tuner removes the pragma for it.
        factor = context.unroll
        if isinstance(factor, Value) and context.decided(cast(factor, Scalar.BOOL)) is FALSE:
            context.unroll = None
        return NOTHING
    if name == "__assert":
        assertion(context, node, nodes[0])
        return NOTHING
    if name in TRAPS and not nodes:
        trap(context, node)
        return NOTHING
    if name == "__asm__":
        assembly(context, node, [context.placed(item, node) for item in items_of(context, nodes)])
        return NOTHING
    found = lookup(context, callee)
    if isinstance(found, Typed | Template):
        type_ = found if isinstance(found, Typed) else applied(context, found, ())
        return made(context, type_.type, Arguments(nodes, node.coord))  # type: ignore[union-attr]
    if found is not None and not isinstance(found, Overloads):
        return _object(context, context.evaluate(callee), items_of(context, nodes), node)
    path = tuple(part.name for part in callee.parts[:-1]) if isinstance(callee, Name) else ()
    if found is None:
        owner = lookup(context, replace(callee, parts=callee.parts[:-1])) if path else None
        if isinstance(owner, Typed):
            raise Fault(f"{spelled(owner)} has no member '{name}'")
        # Only the namespace of an argument may have it.
        arguments = callee.last.arguments if isinstance(callee, Name) and not path else None
        found = Overloads(name, (), arguments and tuple(template_arguments(context, arguments)))
    return _function(context, node, path, found, items_of(context, nodes))


def _function(
    context: CudaContext, node: Node, path: tuple[str, ...], found: Overloads, given: list[Item]
) -> Item:
    name, overloads = found.name, found if path else _with_associated(context, found, given)
    this = pointee(context.names["this"]) if "this" in context.names else None
    choice = choose(context, overloads, given, this)
    built_in = intrinsic(name, context.unit.source.has_fast_math) if path in _STANDARD else None
    is_own = (
        choice and choice.instance.candidate.function.body and not choice.order[0] and choice.cost < PROMOTED
    )
    is_plain = not any(isinstance(item[0], Class) for item in given) or name.startswith("__")
    if built_in and not is_own and (is_plain or not choice) and len(given) in built_in[0]:
        values = (
            context.loaded(item, node) if name.startswith("__") else plain(context, item, node, name)
            for item in given
        )
        return context.noted(built_in[1](context, node, *values), node)
    if choice:
        return invoke(context, choice.instance, overloads, given, node, this)
    if overloads.candidates or built_in:
        raise no_fit(context, overloads, given)
    for unread in _unread(context, name):
        raise Fault(unread.error.cause, unread.error.position)
    operands = [context.loaded(item, node) for item in given]
    result = next((type_ for type_, _ in operands if isinstance(type_, Number)), INT)
    return unknown_call(context, node, "::".join((*path, name)), result, operands)


def _unread(context: CudaContext, name: str) -> Iterator[Unread]:
    scope: Scope | None = context.scope
    while scope:
        entries = scope.entries.get(name, ())
        yield from (each for each in entries if isinstance(each, Unread) and "__device__" in each.words)
        scope = scope.parent


def no_fit(context: CudaContext, overloads: Overloads, given: Sequence[Item]) -> Fault:
    """If the only candidate has a fault in its heading, that is the cause."""
    if len(overloads.candidates) == 1 and overloads.candidates[0].function.template is None:
        bound(context, overloads.candidates[0], {})
    return Fault(f"no function '{overloads.name}' takes ({', '.join(spelled(item[0]) for item in given)})")


def _with_associated(context: CudaContext, overloads: Overloads, given: Sequence[Item]) -> Overloads:
    """With the friends of the arguments' classes, and the functions of the namespaces around these."""
    types = [getattr(item[0], "target", item[0]) for item in given]
    types += [a.type for t in types for a in flattened(getattr(t, "arguments", ())) if isinstance(a, Typed)]
    for type_ in types:
        scope = type_.scope if isinstance(type_, Class | Enumeration) else None
        while scope:
            if isinstance(found := find(context, scope, overloads.name), Overloads):
                free = (each for each in found.candidates if _is_free(each.function, scope))
                overloads = merged(overloads, replace(found, candidates=tuple(free)))  # type: ignore[assignment]
            scope = scope.parent
    return overloads


def _is_free(function: Node, scope: Scope) -> bool:
    return scope.owner is None or "friend" in function.specifiers


def owner_of(context: CudaContext, node: Node) -> Item:
    """What stands before the `.` or `->`."""
    is_member = isinstance(node, Member)
    item = context.evaluate(node.owner if is_member else node.name)
    if not (node.through_pointer if is_member else node.type == "->"):
        return item
    while isinstance(item[0], Class):
        item = overloaded(context, "->", [item], node) or refuse("->", [item])
    return pointee(context.loaded(item, node))


def member_entity(context: CudaContext, class_: Class, node: Node) -> Entity | Storage | None:
    if not isinstance(node, Member):
        return find(context, class_.scope, node.field.name)
    if len(node.name.parts) > 1:
        return lookup(context, node.name) or lookup(context.aside(class_.scope), node.name)
    found = within(context, class_.scope, node.name.last.name)
    return found and applied(context, found, template_arguments(context, node.name.last.arguments or ()))


def _method(context: CudaContext, node: Node, nodes: Sequence[Node]) -> Item:
    callee, owner = node.name, owner_of(context, node.name)
    found = member_entity(context, owner[0], callee) if isinstance(owner[0], Class) else None
    given = items_of(context, nodes)
    if not isinstance(found, Overloads):
        field = callee.field if isinstance(callee, c_ast.StructRef) else c_ast.ID(callee.name.last.name)
        if field.name.startswith("~"):
            return NOTHING
        return _object(
            context, context.evaluate(c_ast.StructRef(Given(owner), ".", field, node.coord)), given, node
        )
    if (choice := choose(context, found, given, owner)) is None:
        raise no_fit(context, found, given)
    return invoke(context, choice.instance, found, given, node, owner)


def _object(context: CudaContext, callee: Item, given: list[Item], at: Node) -> Item:
    type_ = callee[0]
    if isinstance(type_, Stateless) and isinstance(type_.meaning, Overloads):
        return _function(context, at, (), type_.meaning, given)
    if isinstance(type_, Pointer):
        targets = [each for each in context.loaded(callee, at)[1][0].targets if each]
        if len(targets) == 1 and targets[0].type.count == 0 and not targets[0].buffer:
            return _object(context, (targets[0].type, ()), given, at)
        operands = [context.loaded(item, at) for item in given]
        result = next((each for each, _ in operands if isinstance(each, Number)), INT)
        return unknown_call(context, at, "a function's pointer", result, operands)
    overloads = members(context, type_, "operator()")
    if (choice := choose(context, overloads, given, callee)) is None:
        raise (
            no_fit(context, overloads, given)
            if overloads.candidates
            else Fault(f"{spelled(type_)} cannot be called")
        )
    return invoke(context, choice.instance, overloads, given, at, callee)


def overloaded(context: CudaContext, op: str, given: Sequence[Item], at: Node) -> Item | None:
    """The result of the user's operator, if there is one for these operands."""
    name, (first, *rest) = "operator" + op, given
    own = members(context, first[0], name)
    own = replace(own, candidates=tuple(c for c in own.candidates if "friend" not in c.function.specifiers))
    outer = context.scope
    while context.scope.parent and any(scope.owner for scope in _enclosing(context.scope)):
        context.scope = context.scope.parent
    visible = unqualified(context, name)
    context.scope = outer
    free = _with_associated(
        context, visible if isinstance(visible, Overloads) else Overloads(name, ()), given
    )
    method, function = choose(context, own, rest, first), choose(context, free, given)
    if method and (not function or method[:2] <= function[:2]):
        return invoke(context, method.instance, own, rest, at, first)
    return function and invoke(context, function.instance, free, given, at)


def _enclosing(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


def refuse(op: str, given: Sequence[Item]) -> Item:
    raise Fault(f"'{op}' does not apply to {' and '.join(spelled(item[0]) for item in given)}")


def plain(context: CudaContext, item: Item, at: Node, op: str) -> Operand:
    """As an operand of something built in, by way of a conversion function if it is an object."""
    if isinstance(item[0], Class):
        choice = converter(context, item, None)
        item = through(context, choice, item, at) if choice else refuse(op, [item])
    return context.loaded(item, at)
