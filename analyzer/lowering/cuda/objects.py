"""Making objects and passing them to functions. Each needs the other, by way of constructors."""

from collections.abc import Sequence
from typing import Any

from pycparser import c_ast

from ...frontend.cuda.declarations import CONSTRUCTOR, DESTRUCTOR
from ...frontend.cuda.nodes import Arguments, Function, Node
from ...ir.values import Op, Value
from ..calls import in_frame, recursive_call, unknown_call
from ..datatypes import (
    NOTHING,
    VOID,
    Array,
    Fault,
    Operand,
    Pointer,
    Record,
    Reference,
    Storage,
    Type,
    long,
    pointer_to,
    single,
)
from ..declarations import allocate, initialise
from ..expressions import member
from ..loops import count
from ..memory import Place, load, pointee, store, whole
from ..pointers import advanced, convert, shifted
from ..specifiers import resolve
from ..statements import function_body
from .context import CudaContext, Given
from .deduction import same
from .entities import (
    AUTO,
    FUNCTION,
    Class,
    Instance,
    Item,
    Overloads,
    Pack,
    Ref,
    Stateless,
    innermost,
    is_constant,
    key_of,
    spelled,
)
from .lookup import bases_of, expanded, lookup
from .overloads import Choice, constructor, converter, definition_of, is_derived, members

_UNROLLED_CONSTRUCTORS = 16


def items_of(context: CudaContext, nodes: Sequence[Node]) -> list[Item]:
    return expanded(context, nodes, CudaContext.evaluate)


def referent(context: CudaContext, item: Item, at: Node) -> Item:
    """What a field or a result refers to, if it is a reference."""
    return pointee(context.loaded(item, at)) if isinstance(item[0], Ref) else item


def as_base(place: Place, base: Type) -> Place:
    offset = place.type.offset_of(base) if is_derived(place.type, base) else None  # type: ignore[attr-defined]
    return Place(base, place.address.at(shifted(place.address.offset, offset or long(0))), place.qualifiers)


# Conversions


def converted(context: CudaContext, item: Item, to: Type, at: Node, is_explicit: bool = False) -> Operand:
    type_ = item[0]
    if isinstance(to, Ref):
        return to, (referred(context, item, to, at).address,)
    if to is VOID:
        return NOTHING
    if isinstance(type_, Stateless) and not isinstance(type_.meaning, Overloads):
        return made(context, to, type_.meaning)
    if isinstance(to, Pointer) and to.target is FUNCTION and isinstance(type_, Stateless | Class):
        function = context.unit.addressed.setdefault(key_of(type_), Storage(type_.name, type_))
        return to, (Reference((function,), long(0)),)
    if isinstance(type_, Class) or isinstance(to, Class):
        return _by_class(context, item, to, at, is_explicit)
    operand = context.loaded(item, at)
    if isinstance(operand[0], Pointer) and isinstance(to, Pointer) and operand[0].target is not to.target:
        target, address = operand[0].target, operand[1][0]
        if is_derived(target, to.target):
            return to, (as_base(pointee(operand), to.target).address,)
        if is_derived(to.target, target):
            return to, (advanced(address, single(to.target.offset_of(target)), long(-1)),)  # type: ignore[attr-defined]
    if (isinstance(type_, Stateless) and not same(context, type_, to)) or type_ is VOID:
        raise Fault(f"cannot convert {spelled(type_)} to {spelled(to)}")
    return (to, ()) if isinstance(type_, Stateless) else convert(context, operand, to)


def _by_class(context: CudaContext, item: Item, to: Type, at: Node, is_explicit: bool) -> Operand:
    type_ = item[0]
    is_copy = same(context, type_, to) or is_derived(type_, to)
    if isinstance(to, Class) and to.has_constructors and (isinstance(item, Place) or not is_copy):
        choice = constructor(
            context, to, [item], is_explicit or is_copy, by_class=is_explicit and not is_copy
        )
        is_used = choice and (not is_copy or _copies(choice.instance))
        if choice and is_used and (choice.cost < 10 or not converter(context, item, to)):
            place = context.temporary(to, at)
            _run_constructor(context, choice, place, [item], at)
            return load(context, place, at)
    if is_copy:
        return context.loaded(item if type_ is to else as_base(context.placed(item, at), to), at)
    if choice := converter(context, item, to):
        return converted(context, through(context, choice, item, at), to, at)
    raise Fault(f"cannot convert {spelled(type_)} to {spelled(to)}")


def _copies(instance: Instance) -> bool:
    """Whether it is a copy constructor of the user's own."""
    function = instance.candidate.function
    return function.template is None and function.specifiers.isdisjoint({"default", "delete"})


def through(context: CudaContext, conversion: Choice, item: Item, at: Node) -> Item:
    name = conversion.instance.candidate.function.name
    return invoke(context, conversion.instance, members(context, item[0], name), [], at, item)


def referred(context: CudaContext, item: Item, to: Ref, at: Node) -> Place:
    """What a reference is bound to: the item itself, or a temporary of the reference's type."""
    type_, target = item[0], to.target
    is_alike = same(context, type_, target) or is_derived(type_, target)
    if not is_alike and isinstance(type_, Class) and (choice := converter(context, item, to)):
        return referred(context, through(context, choice, item, at), to, at)
    if not is_alike and not (isinstance(type_, Pointer) and isinstance(target, Pointer)):
        item = converted(context, item, target, at)
    place = as_base(context.placed(item, at), target)
    return place._replace(qualifiers=to.qualifiers)


# Initialisation


def made(context: CudaContext, type_: Type, source: Any) -> Operand:
    """From an initialiser or an operand."""
    if isinstance(source, tuple) and not isinstance(source, Given):
        return converted(context, source, type_, Given(NOTHING))
    if not isinstance(source, c_ast.InitList | Arguments):
        return converted(context, context.evaluate(source), type_, source)
    if not isinstance(type_, Class | Array) and getattr(type_, "width", 1) == 1:
        items = items_of(context, source.exprs)
        if len(items) > 1:
            raise Fault(f"{spelled(type_)} takes one initialiser, not {len(items)}")
        return converted(context, items[0], type_, source, True) if items else (type_, type_.zero)
    storage = context.storage(context.once(source), "(temporary)", type_)
    return load(context, define(context, storage, source, source), source)


def define(context: CudaContext, storage: Any, init: Node, at: Node) -> Place:
    """Gives a variable its room and its first value."""
    type_ = storage.type
    _assume_destructors(context, type_, at)
    is_text = isinstance(init, c_ast.Constant) and isinstance(type_, Array)
    is_listed = isinstance(init, c_ast.InitList) and (type_.is_plain or isinstance(type_, Array))
    if is_text or (is_listed and (init.exprs or innermost(type_).is_plain)):
        if is_listed:
            init = c_ast.InitList(expanded(context, init.exprs, _listed), init.coord)
        if isinstance(type_, Array) and not type_.item.is_plain and type_.count and type_.length:
            init.exprs += [c_ast.InitList([], at.coord)] * (type_.length.integer - len(init.exprs))
        # `T copy{original}` is no list of members.
        if (
            is_listed
            and isinstance(type_, Class)
            and len(init.exprs) == 1
            and isinstance(init.exprs[0], Given)
        ):
            init = init.exprs[0] if init.exprs[0].item[0] is type_ else init
        initialise(context, storage, init, at)
    elif init is None or (isinstance(init, c_ast.InitList | Arguments) and isinstance(type_, Class | Array)):
        is_zeroed = init is not None and not init.exprs and not getattr(type_, "has_constructors", False)
        allocate(context, storage, [] if is_zeroed else None, at)
        construct(context, whole(storage)._replace(qualifiers=storage.qualifiers - {"const"}), init, at)
    else:
        allocate(context, storage, [(long(0), made(context, type_, init))], at)
    return whole(storage)


def _listed(context: CudaContext, node: Node) -> Node:
    """An initialiser's item, evaluated while the members of any pack are bound."""
    is_kept = isinstance(node, c_ast.InitList | c_ast.NamedInitializer | c_ast.Constant)
    return node if is_kept else Given(context.evaluate(node), node.coord)


def construct(context: CudaContext, place: Place, init: Node, at: Node) -> None:
    """Initialises an object where it lies."""
    type_ = place.type
    has_list = isinstance(init, c_ast.InitList | Arguments)
    if (init is None and innermost(type_).is_plain) or (init is None and isinstance(type_, Ref)):
        return
    if isinstance(type_, Array) and (
        init is None or (has_list and not init.exprs and not innermost(type_).is_plain)
    ):
        _construct_each(context, place, type_, at)
    elif isinstance(type_, Array):
        init = c_ast.InitList(init.exprs, init.coord) if has_list else init
        source = define(context, context.storage(context.once(at), "(temporary)", type_), init, at)
        store(context, place, array_value(context, source, at)[1], at)
    elif isinstance(type_, Class) and (init is None or has_list):
        _construct_class(context, place, type_, init, at)
    else:
        store(context, place, made(context, type_, init)[1], at)


def array_value(context: CudaContext, place: Place, at: Node) -> Operand:
    """Its cells, where loading it would give a pointer."""
    holder = Record("", is_union=False)
    holder.define([(None, place.type, 1)], 1)
    return place.type, load(context, place._replace(type=holder), at)[1]


def _construct_each(context: CudaContext, place: Place, array: Array, at: Node) -> None:
    def one(index: Value) -> None:
        construct(
            context, Place(array.item, advanced(place.address, single(index), array.item.size)), None, at
        )

    length = array.length or long(0)
    if length.op is Op.CONST and length.integer <= _UNROLLED_CONSTRUCTORS:
        for index in range(length.integer):
            one(long(index))
    else:
        count(context, at, (long(0), length, long(1)), one, "full")


def _construct_class(context: CudaContext, place: Place, class_: Class, init: Node, at: Node) -> None:
    nodes = list(init.exprs) if init else []
    if nodes and not class_.has_constructors and isinstance(nodes[0], c_ast.NamedInitializer):
        _construct_members(context, place, class_, {each.name[0].name: each.expr for each in nodes}, at, True)
        return
    items = items_of(context, nodes)
    is_copy = len(items) == 1 and (same(context, items[0][0], class_) or is_derived(items[0][0], class_))
    if class_.has_constructors and not is_copy and (choice := constructor(context, class_, items)):
        _run_constructor(context, choice, place, items, at)
    elif is_copy or (len(items) == 1 and (class_.has_constructors or isinstance(init, Arguments))):
        store(context, place, converted(context, items[0], class_, at, True)[1], at)
    elif class_.has_constructors and items:
        raise Fault(f"no constructor of {class_} takes ({', '.join(spelled(item[0]) for item in items)})")
    else:
        keys = [*bases_of(context, class_), *(each.name for each in class_.variables)]
        given = {key: Given(item, at.coord) for key, item in zip(keys, items, strict=False)}
        _construct_members(context, place, class_, given, at, init is not None)


def _construct_members(
    context: CudaContext, place: Place, class_: Class, given: dict[Any, Node], at: Node, zeroes: bool = False
) -> None:
    """`given` has initialisers by a field's name or by a base. With `zeroes`, the others are as by `{}`."""
    rest = c_ast.InitList([], at.coord) if zeroes else None
    for base in bases_of(context, class_):
        construct(context, as_base(place, base), given.get(base, rest), at)
    is_partial = class_.is_union or not all(each.name for each in class_.variables)
    declared = {each.name: each for each in class_.variables if each.name}
    for name in [*declared, *(key for key in given if isinstance(key, str) and key not in declared)]:
        init = declared[name].init if name in declared else None
        if name in given or not init:
            construct(context, member(place, name), given.get(name, None if is_partial else rest), at)
        elif not (class_.is_union and given):
            outer = context.open_scope()
            context.names, context.scope = {"this": _pointer(place)}, class_.scope
            construct(context, member(place, name), init, at)
            context.close_scope(outer)


def _run_constructor(
    context: CudaContext, choice: Choice, place: Place, items: Sequence[Item], at: Node
) -> None:
    scope = choice.instance.candidate.scope
    class_ = scope.owner or (scope.parent and scope.parent.owner) or place.type
    if class_ is not place.type and isinstance(place.type, Class):
        _construct_members(context, place, place.type, {}, at)
    overloads = members(context, class_, CONSTRUCTOR)
    invoke(context, choice.instance, overloads, items, at, as_base(place, class_))
    _assume_destructors(context, place.type, at)


def _assume_destructors(context: CudaContext, type_: Type, at: Node) -> None:
    """None is run, so each that does anything is an assumption: the object's own, and those of its parts."""
    waiting, seen = [innermost(type_)], set()
    while waiting:
        if not isinstance(class_ := waiting.pop(), Class) or class_ in seen:
            continue
        seen.add(class_)
        waiting += [*bases_of(context, class_), *(innermost(field.type) for field in class_.fields)]
        for destructor in members(context, class_, DESTRUCTOR).candidates:
            if destructor.function.body and destructor.function.body().block_items:
                context.assume("unknown-function", at, f"the destructor of {class_} is left out")


def _pointer(place: Place) -> Operand:
    return pointer_to(place.type, place.qualifiers), (place.address,)


# Calls


def invoke(
    context: CudaContext,
    chosen: Instance,
    overloads: Overloads,
    given: Sequence[Item],
    at: Node,
    this: Item | None = None,
) -> Item:
    instance = definition_of(context, chosen, overloads)
    function, result = instance.candidate.function, instance.result
    passed = [_passed(context, chosen, index, given, at) for index in range(len(chosen.parameters))]
    owner = _owner(instance)
    place = as_base(context.placed(this, at), owner) if this is not None and owner else None
    if place and function.name != CONSTRUCTOR:
        place = place._replace(qualifiers=place.qualifiers | ({"const"} & function.specifiers))
    if "virtual" in chosen.candidate.function.specifiers:
        context.assume(
            "unknown-function", at, f"'{function.name}' is virtual; it is taken not to be overridden"
        )
    if isinstance(result, Ref) and _may_return_argument(result, passed):
        result = result.target
    if "default" in function.specifiers and place:
        return _by_default(context, function, place, passed, at)
    if function.body is None:
        pointers = [*passed, _pointer(place)] if place else passed
        return referent(context, unknown_call(context, at, function.name, result, pointers), at)
    if not context.is_live and result is not AUTO:
        return referent(context, (result, result.zero), at)
    if not context.is_live:
        context = context.aside()
    if instance in context.frame.functions:
        if not passed or not all(map(is_constant, passed)):
            return referent(context, recursive_call(context, at, function.name, result, passed), at)
        passed = [(type_, tuple(map(context.decided, parts))) for type_, parts in passed]
    was_folding, context.is_folding = context.is_folding, "constexpr" in function.specifiers
    returned = in_frame(context, at, instance, result, lambda: _run(context, instance, passed, place, at))
    context.is_folding = was_folding
    return referent(context, returned if returned[0] is not AUTO else NOTHING, at)


def _owner(instance: Instance) -> Class | None:
    scope, specifiers = instance.candidate.scope, instance.candidate.function.specifiers
    owner = scope.owner or (
        scope.parent.owner if scope.parent and instance.candidate.function.owner else None
    )
    return owner if specifiers.isdisjoint({"static", "friend"}) else None


def _may_return_argument(result: Ref, passed: Sequence[Operand]) -> bool:
    """As `std::max` does. Its value is returned instead, since a choice of variables would need memory."""
    alike = [type_ for type_, _ in passed if isinstance(type_, Ref) and type_.target is result.target]
    return "const" in result.qualifiers and len(alike) > 1


def _passed(context: CudaContext, instance: Instance, index: int, given: Sequence[Item], at: Node) -> Operand:
    parameter, typed = instance.parameters[index]
    if index < len(given):
        item = given[index]
    else:
        outer = context.names, context.scope
        context.names, context.scope = {}, instance.scope
        item = context.evaluate(parameter.default)
        context.names, context.scope = outer
    return converted(context, item, typed.type, at)


def _by_default(
    context: CudaContext, function: Function, place: Place, passed: Sequence[Operand], at: Node
) -> Item:
    if passed:
        store(context, place, context.loaded(referent(context, passed[0], at), at)[1], at)
    elif isinstance(place.type, Class) and function.name == CONSTRUCTOR:
        _construct_members(context, place, place.type, {}, at)
    return place


def _run(
    context: CudaContext, instance: Instance, passed: Sequence[Operand], this: Place | None, at: Node
) -> None:
    function = instance.candidate.function
    assert function.body
    context.scope = instance.scope
    if this and isinstance(this.type, Class):
        context.names["this"] = _pointer(this)
        for name in this.type.captures:
            captured = referent(context, member(this, name), at)
            context.names[name] = context.loaded(captured, at) if name == "this" else captured
    bind_parameters(context, instance, passed)
    if this and isinstance(this.type, Class) and function.name == CONSTRUCTOR:
        _initialise(context, this, this.type, function)
    function_body(context, function.body())


def bind_parameters(context: CudaContext, instance: Instance, passed: Sequence[Operand]) -> None:
    context.names |= {each.name: Pack(()) for each in instance.candidate.function.parameters if each.is_pack}
    for index, ((parameter, typed), operand) in enumerate(zip(instance.parameters, passed, strict=True)):
        if isinstance(operand[0], Ref):
            entry: Any = pointee(operand)
        elif isinstance(operand[0], Stateless):
            entry = operand
        else:
            entry = context.storage(
                (parameter, index), parameter.name, operand[0], typed.qualifiers & {"const"}
            )
            allocate(context, entry, [(long(0), operand)], parameter)
        if parameter.is_pack:
            entry = Pack((*context.names[parameter.name].items, entry))
        context.names[parameter.name] = entry


def _initialise(context: CudaContext, this: Place, class_: Class, function: Function) -> None:
    given: dict[Any, Node] = {}
    for name, init in function.initialisers:
        is_field = name.is_plain and name.last.name in class_.members
        key = name.last.name if is_field else resolve(context, name)[0] if lookup(context, name) else None
        if key is class_:
            return construct(context, this, init, init)
        given[key] = init
    _construct_members(context, this, class_, given, function)
