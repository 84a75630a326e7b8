"""Expressions of C++. Each gives a place or a value, and built-in operators are left to the lowering of C."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from pycparser import c_ast

from ...frontend.cuda.nodes import (
    Arguments,
    Auto,
    ClassDef,
    Construct,
    Decltype,
    Expansion,
    Lambda,
    Member,
    Name,
    Node,
    RefDecl,
    Signature,
    VectorOf,
)
from ...frontend.cuda.units import LIBRARY
from ...ir.build import FALSE, TRUE, cast, const
from ...ir.types import Scalar
from ...ir.values import Op
from ..arithmetic import number
from ..conditions import either, logical, ternary
from ..context import Handlers, Qualified
from ..datatypes import (
    NOTHING,
    NULL,
    NUMBERS,
    Array,
    Fault,
    Number,
    Operand,
    Pointer,
    Storage,
    Type,
    long,
    pointer_to,
    single,
)
from ..expressions import element, indexed, member, member_value, place, prefixed
from ..memory import Place, load, pointee, store, whole
from ..pointers import apply
from ..specifiers import constant, resolve
from ..statements import statement_expression
from ..syntax import STEPS, literal
from .calls import call, member_entity, overloaded, owner_of, plain, refuse
from .context import CudaContext, Given
from .deduction import auto_name, same
from .entities import (
    CV,
    FUNCTION,
    NULLPTR,
    TEXTURE,
    Class,
    Entity,
    FieldName,
    Item,
    Overloads,
    Pack,
    Ref,
    Scope,
    Stateless,
    Symbol,
    Template,
    Typed,
    function_value,
    is_constant,
    spelled,
)
from .intrinsics import BUILT_IN_VARIABLES, with_global_ids
from .lookup import TYPE_NODES, applied, expanded, lookup, required, unqualified
from .objects import array_value, as_base, converted, items_of, made, referent, referred
from .overloads import converter, cost, is_derived

_WORDS: dict[str, Operand] = {"true": single(TRUE), "false": single(FALSE), "nullptr": (NULLPTR, (NULL,))}
_ONE, _ZERO = single(const(1)), single(const(0))


def _name(context: CudaContext, node: Node) -> Item:
    if type(node) is c_ast.ID:
        if type(found := context.names.get(node.name)) is Storage:
            return whole(found)
        if node.name in _WORDS:
            return _WORDS[node.name]
        if node.name in BUILT_IN_VARIABLES and not unqualified(context, node.name):
            return _built_in_variable(context, node)
    return _item(context, required(context, node), node)


def _built_in_variable(context: CudaContext, node: Node) -> Operand:
    type_name, parts = BUILT_IN_VARIABLES[node.name]
    if not parts:
        return single(const(context.unit.source.warp_size))
    return resolve(context.aside(context.unit.root), c_ast.ID(type_name))[0], parts


def _item(context: CudaContext, found: Entity | Storage, at: Node) -> Item:
    match found:
        case Storage():
            return whole(found)
        case Symbol():
            return context.use(found)
        case tuple():
            return found
        case Overloads():
            return function_value(found)
        case FieldName() if "this" in context.names:
            return _field(context, as_base(pointee(context.names["this"]), found.owner), found.name, at)
        case FieldName():
            # As in `sizeof(Class::field)`.
            return member(Place(found.owner, NULL), found.name)
    raise Fault(f"expected a value, not {'a pack' if isinstance(found, Pack) else spelled(found)}")


def _field(context: CudaContext, owner: Item, name: str, at: Node) -> Item:
    if isinstance(owner, Place):
        return referent(context, member(owner, name), at)
    if isinstance(member(Place(owner[0], NULL), name).type, Array):
        return member(context.placed(owner, at), name)
    return referent(context, member_value(context, owner, name, at), at)


def _member(context: CudaContext, node: Node) -> Item:
    owner = owner_of(context, node)
    type_, name = owner[0], node.name.last.name if isinstance(node, Member) else node.field.name
    if isinstance(type_, Class) and (isinstance(node, Member) or name not in type_.members):
        found = member_entity(context, type_, node)
        if isinstance(found, FieldName):
            owner = as_base(context.placed(owner, node), found.owner)
        elif found is not None:
            return _item(context, found, node)
    if getattr(type_, "width", 0) == 1:
        raise Fault(f"{spelled(type_)} has no member '{name}'")
    item = _field(context, owner, name, node)
    if not isinstance(item, Place) and isinstance(item[0], Number) and node.coord.file != LIBRARY:
        ids = (source for source in item[1][0].gist if source.op in (Op.LOCAL_ID, Op.GROUP_ID))
        context.named_dimensions |= {source.dimension for source in ids if context.is_live}
    return item


def _subscript(context: CudaContext, node: Node) -> Item:
    outer = context.evaluate(node.name)
    if isinstance(outer[0], Class):
        index = context.evaluate(node.subscript)
        if found := overloaded(context, "[]", [outer, index], node):
            return found
        return indexed(plain(context, outer, node, "[]"), plain(context, index, node, "[]"))
    if isinstance(outer[0], Pointer):
        pointer = context.loaded(outer, node)
        return indexed(pointer, plain(context, context.evaluate(node.subscript), node.subscript, "[]"))
    index = plain(context, context.evaluate(node.subscript), node.subscript, "[]")
    return element(context, context.placed(outer, node), c_ast.ArrayRef(node.name, Given(index), node.coord))


def _operand(context: CudaContext, node: Node) -> Item:
    """An object stays where it is; anything else is read now."""
    item = context.evaluate(node)
    return item if isinstance(item[0], Class) else context.loaded(item, node)


def _operation(context: CudaContext, op: str, left: Item, right: Item, at: Node) -> Item:
    if isinstance(left[0], Class) or isinstance(right[0], Class):
        if (found := overloaded(context, op, [left, right], at)) is not None:
            return found
        if not all(converter(context, each, None) for each in (left, right) if isinstance(each[0], Class)):
            refuse(op, [left, right])
    result = apply(context, op, plain(context, left, at, op), plain(context, right, at, op))
    return with_global_ids(result) if op in ("+", "*") else context.noted(result, at)


def _binary(context: CudaContext, node: Node) -> Item:
    if node.op in ("&&", "||"):
        return logical(context, node)
    return _operation(context, node.op, _operand(context, node.left), _operand(context, node.right), node)


def _update(context: CudaContext, target: Item, op: str, operand: Item, at: Node) -> tuple[Item, Operand]:
    """Assigns, by way of an operator if there is one. Gives the old value, if it was read, and the new."""
    if not isinstance(target, Place):
        raise Fault("this cannot be assigned to")
    old = operand
    if op:
        old = load(context, target, at)
        operand = _operation(context, op, old, operand, at)
    if isinstance(target.type, Class) and same(context, operand[0], target.type):
        new = context.loaded(operand, at)
    else:
        new = converted(context, operand, target.type, at)
    store(context, target, new[1], at)
    return old, new


def _assignment(context: CudaContext, node: Node, as_place: bool = False) -> Item:
    operand, target = _operand(context, node.rvalue), lvalue(context, node.lvalue)
    is_object = isinstance(target[0], Class)
    is_copy = node.op == "=" and is_object and same(context, operand[0], target[0])
    may_be_own = not is_copy or _has_copy_assignment(context, target[0])
    has_objects = is_object or isinstance(operand[0], Class)
    if has_objects and may_be_own and (found := overloaded(context, node.op, [target, operand], node)):
        return found
    new = _update(context, target, node.op[:-1], operand, node.lvalue)[1]
    return target if as_place or is_object else new


def _has_copy_assignment(context: CudaContext, class_: Type) -> bool:
    """Otherwise the compiler's own hides any other `operator=`."""
    assert isinstance(class_, Class)
    for each in class_.scope.entries.get("operator=", ()):
        if getattr(each, "body", None) and each.template is None:
            taken = resolve(context.aside(class_.scope), each.parameters[0].type)[0]
            if getattr(taken, "target", taken) is class_:
                return True
    return False


def _step(context: CudaContext, node: Node, as_place: bool = False) -> Item:
    target, is_after = context.evaluate(node.expr), node.op[0] == "p"
    if isinstance(target[0], Class):
        return overloaded(context, node.op[is_after:], [target, _ZERO][: 1 + is_after], node) or refuse(
            node.op, [target]
        )
    old, new = _update(context, target, STEPS[node.op], _ONE, node.expr)
    return old if is_after else target if as_place else new


def _unary(context: CudaContext, node: Node) -> Item:
    op = node.op
    if op in STEPS:
        return _step(context, node)
    if op == "sizeof...":
        pack = lookup(context, node.expr)
        return single(const(len(pack.items) if isinstance(pack, Pack) else 1, Scalar.ULONG))
    if op in ("sizeof", "alignof"):
        type_ = _type_of(context, node.expr).type
        type_ = type_.target if isinstance(type_, Ref) else type_
        return single(cast(type_.size if op == "sizeof" else long(type_.align), Scalar.ULONG))
    item = lvalue(context, node.expr) if op == "&" else context.evaluate(node.expr)
    if isinstance(item[0], Stateless):
        return item
    if op == "*" and getattr(item[0], "target", None) is FUNCTION:
        return item
    if op == "&":
        where = context.placed(item, node)
        return pointer_to(where.type, where.qualifiers), (where.address,)
    if isinstance(item[0], Class) and (found := overloaded(context, op, [item], node)) is not None:
        return found
    operand = plain(context, item, node.expr, op)
    return (
        pointee(operand)
        if op == "*"
        else operand
        if op == "+" and isinstance(operand[0], Pointer)
        else prefixed(op, operand)
    )


def lvalue(context: CudaContext, node: Node) -> Item:
    """As `evaluate`, but for the operators that give a place only to those who need one."""
    if isinstance(node, c_ast.Assignment):
        return _assignment(context, node, as_place=True)
    if isinstance(node, c_ast.UnaryOp) and node.op in STEPS:
        return _step(context, node, as_place=True)
    if isinstance(node, c_ast.TernaryOp) and node.iftrue:
        aside = context.aside()
        a, b = lvalue(aside, node.iftrue), lvalue(aside, node.iffalse)
        if isinstance(a, Place) and isinstance(b, Place) and same(context, a.type, b.type):
            arms = (c_ast.UnaryOp("&", arm, node.coord) for arm in (node.iftrue, node.iffalse))
            return pointee(ternary(context, c_ast.TernaryOp(node.cond, *arms, node.coord)))
    return context.evaluate(node)


def _cast(context: CudaContext, node: Node) -> Item:
    to = resolve(context, node.to_type)[0]
    item = context.evaluate(node.expr)
    if not isinstance(to, Ref):
        return converted(context, item, to, node.expr, is_explicit=True)
    if is_derived(item[0], to.target) or (
        not isinstance(item, Place) and not same(context, item[0], to.target)
    ):
        return referred(context, item, to, node)
    where = context.placed(item, node)
    pointer = pointer_to(where.type, where.qualifiers), (where.address,)
    return pointee(converted(context, pointer, pointer_to(to.target, to.qualifiers), node))


def _construct(context: CudaContext, node: Construct) -> Item:
    type_ = resolve(context, node.type)[0]
    return referent(context, made(context, type_, node.init), node)


def _constant(context: CudaContext, node: Node) -> Item:
    if node.type == "string":
        return place(context, node)
    if node.type == "double" and node.coord.file != LIBRARY:
        context.double_literals[node.coord] = node.value
    operand = literal(node.type, node.value)
    return converted(context, operand, NUMBERS[Scalar.CHAR, 1], node) if node.type == "char" else operand


def _ternary(context: CudaContext, node: Node) -> Item:
    def common_type(a: Type, b: Type) -> Type:
        if a is b:
            return a
        if isinstance(a, Stateless) or isinstance(b, Stateless):
            return pointer_to(FUNCTION, frozenset())
        if isinstance(a, Class) or isinstance(b, Class):
            return b if cost(context, (b, b.zero), a) is None else a
        return b if a is NULLPTR else either(a, b)

    return ternary(context, node, common_type)


def _comma(context: CudaContext, node: Node) -> Item:
    return [context.evaluate(each) for each in node.exprs][-1]


def _braces(context: CudaContext, node: Node) -> Item:
    """Its items are evaluated now; what they initialise is known only later."""
    items = expanded(context, node.exprs, _given)
    return Stateless("a list in braces", c_ast.InitList(items, node.coord)), ()


def _given(context: CudaContext, node: Node) -> Node:
    if isinstance(node, c_ast.InitList | c_ast.NamedInitializer):
        return node
    return Given(context.evaluate(node), node.coord)


def _fold(context: CudaContext, node: Expansion) -> Item:
    items = items_of(context, [*filter(None, [node.start]), replace(node, op="")])
    if not items or node.op == ",":
        return items[-1] if items else {"&&": _WORDS["true"], "||": _WORDS["false"]}.get(node.op, NOTHING)

    def joined(a: Item, b: Item) -> Item:
        left, right = (Given(each, node.coord) for each in ((a, b) if node.from_left else (b, a)))
        return _binary(context, c_ast.BinaryOp(node.op, left, right, node.coord))

    return reduce(joined, items if node.from_left else items[::-1])


def local_scope(context: CudaContext) -> Scope:
    """For a class or lambda of a block, which sees that block's constants."""
    constants = {name: each for name, each in context.names.items() if type(each) in (tuple, Symbol, Pack)}
    return Scope(context.scope, bound={name: each for name, each in constants.items() if name != "this"})


def _lambda(context: CudaContext, node: Lambda) -> Item:
    """An object whose fields are the captures."""
    captured = {}
    for name in sorted(node.words | {"this"}) if node.default else ():
        if (name == "this" and name in context.names) or isinstance(context.names.get(name), Storage | Place):
            captured[name] = _capture(context, c_ast.ID(name, node.coord), node.default == "&")
    for name, (is_reference, bound) in node.captures.items():
        is_known = (
            isinstance(bound, c_ast.ID)
            and bound.name == name != "this"
            and type(context.names.get(name)) is tuple
        )
        if not is_known:
            captured[name] = _capture(context, bound, is_reference)
    definition = ClassDef(name="(lambda)", coord=node.coord, is_union=False, members=[node.function])
    scope = Scope(local_scope(context))
    scope.add([node.function])
    closure = Class("a lambda", scope, definition, lambda _: None)
    closure.fill([(name, type_, type_.align) for name, (type_, _) in captured.items()], 1)
    closure.captures, closure.bases = tuple(captured), []
    return closure, tuple(part for _, parts in captured.values() for part in parts)


def _capture(context: CudaContext, node: Node, is_reference: bool) -> Operand:
    item = context.evaluate(node)
    if not isinstance(item, Place):
        return item
    if is_reference or item.type.count is None:
        return Ref(item.type, item.qualifiers), (item.address,)
    return array_value(context, item, node) if isinstance(item.type, Array) else load(context, item, node)


def _unsupported(context: CudaContext, node: Node) -> Item:
    raise Fault("expected a value here")


EXPRESSIONS: dict[type, Callable[[CudaContext, Node], Item]] = {
    c_ast.ID: _name,
    Name: _name,
    Given: lambda _, node: node.item,
    c_ast.Constant: _constant,
    c_ast.StructRef: _member,
    Member: _member,
    c_ast.ArrayRef: _subscript,
    c_ast.FuncCall: call,
    c_ast.BinaryOp: _binary,
    c_ast.UnaryOp: _unary,
    c_ast.Assignment: _assignment,
    c_ast.TernaryOp: _ternary,
    c_ast.Cast: _cast,
    c_ast.ExprList: _comma,
    c_ast.InitList: _braces,
    c_ast.Compound: statement_expression,
    Construct: _construct,
    Expansion: _fold,
    Lambda: _lambda,
    **dict.fromkeys((*TYPE_NODES, c_ast.NamedInitializer, Arguments), _unsupported),
}


# Types


def _type_of(context: CudaContext, node: Node) -> Typed:
    """Of a type, or of an expression that is not evaluated, as `decltype` gives it."""
    if isinstance(node, TYPE_NODES):
        return Typed(*resolve(context, node))
    is_named = isinstance(node, c_ast.ID | Name)
    if is_named and isinstance(found := lookup(context, node), Typed):
        return found
    item = context.aside().evaluate(node)
    if not isinstance(item, Place):
        return Typed(item[0], frozenset({"const"} if is_named and is_constant(item) else ()))
    if is_named or isinstance(node, c_ast.StructRef | Member):
        return Typed(item.type, item.qualifiers & CV)
    return Typed(Ref(item.type, item.qualifiers & CV))


def _named_type(context: CudaContext, node: Node) -> Qualified:
    if isinstance(node, Name) and node.is_plain and node.last.name == "__texture":
        return TEXTURE, frozenset()
    # A variable may hide a struct of the same name, which `struct name` still reaches.
    names = context.names
    word = node.name if isinstance(node, c_ast.ID) else node.parts[0].name
    context.names = names if not isinstance(names.get(word), Storage) else names | {word: None}
    try:
        found = required(context, node, "type")
    finally:
        context.names = names
    found = applied(context, found, ()) if isinstance(found, Template) else found
    if not isinstance(found, Typed):
        raise Fault(f"'{word if isinstance(node, c_ast.ID) else node}' is no type")
    return found.type, found.qualifiers


def _reference(context: CudaContext, node: RefDecl) -> Qualified:
    target, qualifiers = resolve(context, node.type)
    if isinstance(target, Ref):
        return Ref(target.target, target.qualifiers, node.is_rvalue and target.is_rvalue), frozenset()
    return Ref(target, qualifiers, node.is_rvalue), frozenset()


def _deduced(context: CudaContext, node: Auto) -> Qualified:
    if not isinstance(found := unqualified(context, auto_name(node)), Typed):
        raise Fault("the type of this 'auto' cannot be deduced")
    return found.type, found.qualifiers


def _declared_type(context: CudaContext, node: Decltype) -> Qualified:
    found = _type_of(context, node.expr)
    return found.type, found.qualifiers


def _vector(context: CudaContext, node: VectorOf) -> Qualified:
    item, qualifiers = resolve(context, node.type)
    size = context.decided(constant(context, node.size, Scalar.INT)).integer
    vector: Number | None = NUMBERS.get(
        (number(item).element, size // item.align if node.counts_bytes else size)
    )
    if vector is None:
        raise Fault("a vector has 2, 3, 4, 8 or 16 components")
    return vector, qualifiers


TYPES: Handlers = {
    Name: _named_type,
    c_ast.ID: _named_type,
    RefDecl: _reference,
    Auto: _deduced,
    Decltype: _declared_type,
    VectorOf: _vector,
    Signature: lambda *_: (FUNCTION, frozenset()),
}
