"""An interpreter of the IR and a check of its form, for the other lowering tests, and tests of both."""

import networkx as nx
import numpy as np

from wgprune.frontend.source import Program, Source
from wgprune.frontend.variants import parse_variants
from wgprune.ir.build import TRUE, negate
from wgprune.ir.built_ins import CALLS
from wgprune.ir.kernel import Access, Sync
from wgprune.ir.semantics import OPERATIONS, convert
from wgprune.ir.types import Scalar
from wgprune.ir.values import walk
from wgprune.lowering.program import Lowerer
from wgprune.passes.flow import _immediate_dominators


def variants_of(text, **settings):
    columns = {name: np.array(values) for name, values in settings.items()}
    return parse_variants(Program((Source("k.cl", text),)), columns)


def lower(text, name="k", **settings):
    kernel = Lowerer().lower(variants_of(text, **settings)[0], name)
    check_form(kernel)
    return kernel


def blocks(kernel):
    return sorted(kernel.graph, key=lambda block: block.index)


def effects(kernel, kind=Access):
    return [effect for block in blocks(kernel) for effect in block.effects if isinstance(effect, kind)]


def check_form(kernel):
    """What the passes rely on."""
    graph = kernel.graph
    assert len({block.index for block in graph}) == len(graph)
    assert nx.descendants(graph, kernel.entry) | {kernel.entry} == set(graph)
    sites = [block.site for block in graph if block.site is not None]
    assert len(set(sites)) == len(sites)
    dominators = nx.immediate_dominators(graph, kernel.entry)
    assert _immediate_dominators(list(kernel.blocks)).items() <= dominators.items()
    home = {phi: block for block in graph for phi in block.phis}

    def dominates(a, b):
        while b is not a and b is not kernel.entry:
            b = dominators[b]
        return a is b

    def check_use(value, block):
        assert all(dominates(home[source], block) for source in value.reads if source.op == "phi")
        roots.append(value)

    roots = []
    for block in graph:
        conditions = [edge["condition"] for edge in graph[block].values()]
        assert conditions in ([], [TRUE]) or (
            conditions[0].reads and conditions[1:] == [negate(conditions[0])]
        )
        back = [source for source in graph.pred[block] if source.index >= block.index]
        assert (len(back), block.site is not None) in ((0, False), (1, True))
        assert not back or (len(graph.pred[block]) == 2 and dominates(block, back[0]))
        for phi, incoming in block.phis.items():
            assert set(incoming) == set(graph.pred[block])
            assert len(set(incoming.values()) - {phi}) > 1
            for source, value in incoming.items():
                assert value.type is phi.type
                check_use(value, source)
        for effect in block.effects:
            is_sync = isinstance(effect, Sync)
            assert is_sync or effect.offset.type is Scalar.LONG
            conditions += effect.operands if is_sync else (effect.offset, *effect.values)
        for value in conditions:
            check_use(value, block)
    for value in walk(roots):
        assert value.op != "call" or value.attr in CALLS
        if value.op in OPERATIONS and len(value.args) > 1:
            assert value.args[-1].type is value.args[-2].type


def evaluate(value, known):
    results = {}
    for each in walk([value], lambda each: each not in known):
        if each in known:
            result = known[each]
        else:
            operands = [results[arg] for arg in each.args]
            match each.op:
                case "const":
                    result = each.attr
                case "global_offset":
                    result = 0
                case "cast":
                    result = convert(operands[0], each.type)
                case "bitcast":
                    result = operands[0].view(each.type.dtype)
                case "call":
                    result = CALLS[each.attr](*operands)
                case op if op in OPERATIONS:
                    result = OPERATIONS[op](*operands)
                case "param" | "arg":
                    result = known[each.attr]
                case op:
                    result = known[op, each.attr]
        results[each] = np.asarray(result).astype(each.type.dtype)[()]
    return results[value]


def _work_item(kernel, known, memory):
    """A generator that pauses at each barrier."""
    block, previous = kernel.entry, None
    for _ in range(100_000):
        known |= {phi: evaluate(incoming[previous], known) for phi, incoming in block.phis.items()}
        for effect in block.effects:
            if isinstance(effect, Sync):
                yield
                continue
            assert not effect.aliases
            at = int(evaluate(effect.offset, known))
            data = memory[effect.buffer if effect.buffer.bytes else effect.buffer.name]
            assert 0 <= at <= len(data) - effect.bytes
            for value in effect.values:
                cell = data[at : at + value.type.bytes].view(value.type.dtype)
                if effect.kind == "load":
                    assert evaluate(value.args[0], known) == at
                    known[value] = cell[0]
                else:
                    cell[0] = evaluate(value, known)
                at += value.type.bytes
        taken = [target for target, edge in kernel.graph[block].items() if evaluate(edge["condition"], known)]
        if not taken:
            return
        previous, (block,) = block, taken
    raise AssertionError("the kernel does not end")


def interpret(kernel, buffers, items, group, **scalars):
    """Runs a launch in one dimension, changing the arrays of `buffers` in place."""

    def arrays(*spaces):
        chosen = [array for array in kernel.arrays if array.space in spaces]
        return {
            array: np.frombuffer(bytearray(array.data or b"\x55" * int(evaluate(array.bytes, scalars))), "u1")
            for array in chosen
        }

    shared = {name: array.reshape(-1).view("u1") for name, array in buffers.items()} | arrays("constant")
    with np.errstate(all="ignore"):
        for start in range(0, items, group):
            local, running = arrays("local"), []
            for lane in range(group):
                ids = {"local_id": lane, "group_id": start // group, "global_id": start + lane}
                sizes = {"local_size": group, "num_groups": items // group, "global_size": items}
                known = {
                    (op, d): x if d == 0 else int(op in sizes)
                    for op, x in (ids | sizes).items()
                    for d in range(3)
                }
                known |= {("work_dim", None): 1, ("warp_size", None): 4} | scalars
                running.append(_work_item(kernel, known, shared | local | arrays("private")))
            while running:
                running = [item for item in running if next(item, "done") is None]


def test_a_reversal_through_local_memory():
    kernel = lower(
        """
        kernel void k(global int *a) {
            local int t[N];
            t[get_local_id(0)] = a[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            a[get_global_id(0)] = t[N - 1 - get_local_id(0)];
        }""",
        N=[3, 4],
    )
    a = np.arange(6, dtype=np.int32)
    interpret(kernel, {"a": a}, 6, 3, N=3)
    assert a.tolist() == [2, 1, 0, 5, 4, 3]
