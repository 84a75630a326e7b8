"""Names, places, operators and assignments."""

from pycparser import c_ast

from ..ir.build import cast, const
from ..ir.types import Scalar
from .arithmetic import converted, number, operate, promoted, scalar_of
from .conditions import inverted, logical, ternary
from .context import Context, Handlers, Node
from .datatypes import (
    NUMBERS,
    Array,
    Fault,
    Number,
    Operand,
    Pointer,
    Record,
    Reference,
    Storage,
    array_of,
    long,
    pointer_to,
    single,
)
from .declarations import allocate, initialise, vector_literal
from .memory import Place, extract, load, pointee, store, whole
from .pointers import advanced, apply, convert, shifted
from .specifiers import resolve, type_of
from .syntax import STEPS, lanes, literal

_ONE = single(const(1))


def _lookup(context: Context, node: Node) -> Storage | Operand:
    entry = context.names.get(node.name) or context.unit.names.get(node.name)
    if entry is None:
        advice = "; if it is a macro, give it with -D or --param" if node.name.isupper() else ""
        raise Fault(f"'{node.name}' is not declared{advice}", context.position(node))
    return entry


def _in_cells(context: Context, node: Node) -> Storage | None:
    """The variable that the node names, if it is held in SSA cells and is no array."""
    entry = context.names.get(node.name) if type(node) is c_ast.ID else None
    return entry if type(entry) is Storage and not entry.buffer and type(entry.type) is not Array else None


def _name(context: Context, node: Node) -> Operand:
    entry = context.names.get(node.name) or _lookup(context, node)
    if not isinstance(entry, Storage):
        return entry
    if entry.buffer or type(entry.type) is Array:
        return load(context, whole(entry), node)
    return entry.type, context.variables.get(entry) or entry.type.zero


def place(context: Context, node: Node) -> Place:
    """Where an expression's value lies; in a temporary, if it is no lvalue."""
    kind = type(node)
    if kind is c_ast.ArrayRef:
        return _element(context, node)
    if kind is c_ast.ID and isinstance(entry := _lookup(context, node), Storage):
        return whole(entry)
    if kind is c_ast.StructRef:
        base = pointee(context.value(node.name)) if node.type == "->" else place(context, node.name)
        return member(base, node.field.name)
    if kind is c_ast.UnaryOp and node.op == "*":
        return pointee(context.value(node.expr))
    if kind is c_ast.CompoundLiteral:
        storage = context.storage(node, "(literal)", *resolve(context, node.type))
        initialise(context, storage, node.init, node)
    elif kind is c_ast.Constant and node.type == "string":
        text = array_of(NUMBERS[Scalar.CHAR, 1], None)
        storage = context.storage(node, "(string)", text, frozenset({"__constant"}))
        initialise(context, storage, node, node)
    else:
        return temporary(context, context.value(node), node)
    return whole(storage)


def temporary(context: Context, operand: Operand, at: Node) -> Place:
    storage = context.storage(at, "(temporary)", operand[0])
    allocate(context, storage, [(long(0), operand)], at)
    return whole(storage)


def _is_lvalue(node: Node) -> bool:
    kind = type(node)
    if kind is c_ast.StructRef:
        return node.type == "->" or _is_lvalue(node.name)
    return kind is c_ast.ID or kind is c_ast.ArrayRef or (kind is c_ast.UnaryOp and node.op == "*")


def _element(context: Context, node: Node) -> Place:
    if _is_lvalue(node.name) and not ((held := _in_cells(context, node.name)) and type(held.type) is Pointer):
        outer = place(context, node.name)
    else:
        base = context.value(node.name)
        if isinstance(base[0], Pointer):
            return indexed(base, context.value(node.subscript))
        outer = temporary(context, base, node.name)
    return element(context, outer, node)


def element(context: Context, outer: Place, node: Node) -> Place:
    """What the node's subscript selects of an array, a vector or a pointer that lies in `outer`."""
    type_ = outer.type
    if isinstance(type_, Array) or (isinstance(type_, Number) and type_.width > 1 and not outer.swizzle):
        item = type_.item if isinstance(type_, Array) else NUMBERS[type_.element, 1]
        index, target = context.value(node.subscript), next(iter(outer.address.targets), None)
        length = type_.length if isinstance(type_, Array) and type(node.name) is c_ast.ArrayRef else None
        if length and target and target.buffer and target.buffer.space == "local":
            bounds = scalar_of(index, Scalar.LONG), cast(length, Scalar.LONG)
            context.block.subscripts.append((*bounds, context.position(node)))
        return Place(item, advanced(outer.address, index, item.size), outer.qualifiers)
    base, index = load(context, outer, node), context.value(node.subscript)
    return indexed(index, base) if isinstance(index[0], Pointer) else indexed(base, index)


def indexed(pointer: Operand, index: Operand) -> Place:
    first = pointee(pointer)
    return Place(first.type, advanced(first.address, index, first.type.size), first.qualifiers)


def member(base: Place, name: str) -> Place:
    type_, offset = base.type, base.address.offset
    if isinstance(type_, Number):
        scalar, chosen = type_.element, lanes(name, type_.width)
        starts = [offset for offset, _ in base.cells] + [3 * scalar.bytes]
        if len(chosen) > 1:
            cells = tuple([(starts[lane], scalar) for lane in chosen])
            return Place(NUMBERS[scalar, len(chosen)], base.address, base.qualifiers, cells)
        return Place(
            NUMBERS[scalar, 1], base.address.at(shifted(offset, long(starts[chosen[0]]))), base.qualifiers
        )
    if not isinstance(type_, Record) or name not in type_.members:
        raise Fault(f"{type_} has no member '{name}'")
    field = type_.members[name]
    return Place(field.type, base.address.at(shifted(offset, field.offset)), base.qualifiers)


def _read(context: Context, node: Node) -> Operand:
    return load(context, place(context, node), node)


def _read_member(context: Context, node: Node) -> Operand:
    held = _in_cells(context, node.name)
    if _is_lvalue(node) and not (held and type(held.type) is Number):
        return _read(context, node)
    return member_value(context, context.value(node.name), node.field.name, node)


def member_value(context: Context, operand: Operand, name: str, at: Node) -> Operand:
    type_, parts = operand
    if isinstance(type_, Number):
        chosen = lanes(name, type_.width)
        return NUMBERS[type_.element, len(chosen)], tuple([parts[lane % type_.width] for lane in chosen])
    inner = member(Place(type_, Reference((), long(0))), name)
    if isinstance(inner.type, Array) or type_.count is None:
        return load(context, member(temporary(context, operand, at), name), at)
    return inner.type, extract(context, type_, parts, inner.address.offset.integer, inner.cells)


def _update(context: Context, target: Node, op: str, operand: Operand) -> tuple[Operand, Operand]:
    """Assigns, by way of an operator if there is one. Gives the old value, if it was read, and the new."""
    old = operand
    if storage := _in_cells(context, target):
        if op:
            old = storage.type, context.parts(storage)
            operand = context.noted(apply(context, op, old, operand), target)
        new = convert(context, operand, storage.type)
        context.variables[storage], storage.is_written = new[1], True
        return old, new
    if not _is_lvalue(target) or (
        type(target) is c_ast.ID and not isinstance(_lookup(context, target), Storage)
    ):
        raise Fault("this cannot be assigned to")
    where = place(context, target)
    if op:
        old = load(context, where, target)
        operand = context.noted(apply(context, op, old, operand), target)
    new = convert(context, operand, where.type)
    store(context, where, new[1], target)
    return old, new


def _assignment(context: Context, node: Node) -> Operand:
    return _update(context, node.lvalue, node.op[:-1], context.value(node.rvalue))[1]


def _binary(context: Context, node: Node) -> Operand:
    op = node.op
    if op == "&&" or op == "||":
        return logical(context, node)
    left, right = context.value(node.left), context.value(node.right)
    if type(left[0]) is Number is type(right[0]):
        result = operate(op, left, right)
        return context.noted(result, node) if op in "/%" else result
    return apply(context, op, left, right)


def _unary(context: Context, node: Node) -> Operand:
    op = node.op
    if op in STEPS:
        return _update(context, node.expr, STEPS[op], _ONE)[op[0] != "p"]
    if op == "*":
        return _read(context, node)
    if op == "&":
        where = place(context, node.expr)
        return pointer_to(where.type, where.qualifiers), (where.address,)
    if op in ("sizeof", "_Alignof", "vec_step"):
        return _measure(context, node)
    return prefixed(op, context.value(node.expr))


def prefixed(op: str, operand: Operand) -> Operand:
    """`!`, `-`, `~` or `+`."""
    if op == "!":
        return inverted(operand)
    type_ = promoted(number(operand[0]))
    if op == "-":
        return operate("-", (type_, type_.zero), operand)
    return operate("^", operand, single(const(-1))) if op == "~" else (type_, converted(operand, type_))


def _measure(context: Context, node: Node) -> Operand:
    type_ = type_of(context, node.expr)
    if node.op == "vec_step":
        return single(const(number(type_).align // type_.element.bytes))
    return single(cast(type_.size if node.op == "sizeof" else long(type_.align), Scalar.ULONG))


def _constant(context: Context, node: Node) -> Operand:
    return _read(context, node) if node.type == "string" else literal(node.type, node.value)


def _cast(context: Context, node: Node) -> Operand:
    return convert(context, context.value(node.expr), resolve(context, node.to_type)[0])


def _compound_literal(context: Context, node: Node) -> Operand:
    type_ = resolve(context, node.type)[0]
    return (
        vector_literal(context, type_, node.init.exprs) if isinstance(type_, Number) else _read(context, node)
    )


def _comma(context: Context, node: Node) -> Operand:
    return [context.value(expression) for expression in node.exprs][-1]


EXPRESSIONS: Handlers = {
    c_ast.ID: _name,
    c_ast.Constant: _constant,
    c_ast.ArrayRef: _read,
    c_ast.StructRef: _read_member,
    c_ast.Assignment: _assignment,
    c_ast.BinaryOp: _binary,
    c_ast.UnaryOp: _unary,
    c_ast.TernaryOp: ternary,
    c_ast.Cast: _cast,
    c_ast.CompoundLiteral: _compound_literal,
    c_ast.ExprList: _comma,
}
