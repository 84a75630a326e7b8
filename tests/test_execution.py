"""The executor's results against PoCL's, and its group functions against numpy."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wgprune
from wgprune.execution.budget import Budget
from wgprune.execution.bus import Surroundings
from wgprune.execution.cells import Cells
from wgprune.execution.contents import Contents
from wgprune.execution.machine import Execution
from wgprune.execution.program import Program
from wgprune.runtime import analysis
from wgprune.safety.regions import whole
from wgprune.safety.space import open_space
from wgprune.safety.trials import Stage, Trial

HEAD = """#pragma OPENCL EXTENSION cl_khr_subgroups : enable
typedef struct { short key; uchar flag, rest; float weight; } Item;
__kernel void k(__global const int *in, __global int *out) {
    const int i = get_global_id(0), l = get_local_id(0), size = get_local_size(0); __local int s[64], t[64];
"""
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
ITEMS, GROUP = 192, 48
IN = np.random.default_rng(0).integers(-99, 100, 4 * ITEMS, np.int32)
SIZES = Path(__file__).parent / "sizes"


def executed(problem, buffers, device="rtx-3090"):
    """The buffers after the whole launch, and the faults."""
    with analysis():
        space, _ = open_space(problem, wgprune.load_device(device))
        program, nothing = Program(space.batches[0].facts), frozenset()
        given = {name: data.view(np.uint8) for name, data in buffers.items()}
        limits = Trial(program, space, Stage(program, space, space, np.inf)).limits
        contents = Contents(given, nothing, nothing, nothing, np.zeros(1), 0)
        around = Surroundings(contents, limits, np.zeros(1, int), space.device.warp_size, False)
        execution = Execution(program, space.launches, around, {})
        execution.run(whole(space.launches, np.arange(1)), Budget(np.inf))
    results = {name: data.copy() for name, data in buffers.items()}
    for buffer, memory in execution.bus.outputs.items():
        written = memory.written()
        cells = results[buffer.name].view(written.values.dtype)
        cells[written.keys[written.keys < len(cells)]] = written.values[written.keys < len(cells)]
    return results, [fault.id for fault in execution.journal.faults[0].values()]


def on_pocl(context, source, global_size, local_size, args):
    import pyopencl as cl

    queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
    held = [cl.Buffer(context, flags, hostbuf=a) if isinstance(a, np.ndarray) else a for a in args.values()]
    cl.Program(context, source).build("-w").all_kernels()[0](queue, global_size, local_size, *held)
    results = {name: a.copy() for name, a in args.items() if isinstance(a, np.ndarray)}
    for name, buffer in zip(args, held, strict=True):
        if name in results:
            cl.enqueue_copy(queue, results[name], buffer)
    return results


def run_body(body, device="rtx-3090", **fields):
    problem = wgprune.make_problem(f"{HEAD}{body} }}", global_size=ITEMS, local_size=GROUP, **fields)
    results, faults = executed(problem, {"in": IN, "out": np.arange(4 * ITEMS, dtype=np.int32)}, device)
    return results["out"], faults


BODIES = {
    "loops that diverge": """int a = 0; for (int j = 0; j < in[i]; j++) { if (j % 7 == l) break; if (j & 1)
        continue; a += j; } out[i] = a;""",
    "a switch that falls through": """switch (in[i] & 3) { case 0: out[i] = 1; case 1: out[i] += 2; break;
        default: return; } out[i] *= 3;""",
    "a jump": """int a = in[i]; if (a < 0) goto end; while (a > 1) a = a & 1 ? 3 * a + 1 : a / 2, out[i]++;
        end: out[i] += a;""",
    "swapped local arrays": f"""__local int *a = s, *b = t; a[l] = in[i];
        for (int d = 1; d < size; d *= 2) {{ {SYNC} b[l] = a[l] + (l >= d ? a[l - d] : 0);
            __local int *c = a; a = b; b = c; }} {SYNC} out[i] = a[size - 1 - l];""",
    "a pointer into either buffer": "__global const int *p = l & 1 ? in : out; out[i + 400] = p[i];",
    "a private array": "int a[5] = {1, 2}; a[l % 5] += in[i]; out[i] = a[(l + i / 48) % 5] - a[1];",
    "bytes of a word": f"""s[l] = in[i]; {SYNC} ((__global uchar *)out)[2 * i + 1] = ((__local uchar *)s)[3
        * l];""",
    "a struct": """__global Item *p = (__global Item *)out + i; p->key = in[i]; p->flag += l; p->weight =
        p->key / 4.0f;""",
    "vectors": "vstore4(vload4(i, in).wzyx * (int4)(1, 2, 3, l), i, out);",
    "atomics": """atomic_add(out + (in[i] & 3), l); atomic_xor(out + 4, in[i]); atomic_dec(out + 5);
        if (atomic_max(out + 6, in[i]) == 1234) out[700] = 1;""",
    "tickets": f"if (!l) s[0] = 0; {SYNC} t[atomic_inc(s)] = 1; {SYNC} out[i] = t[l] + s[0];",
    "an exchange until it holds": """int old; do old = *(volatile __global int *)out; while
        (atomic_cmpxchg(out, old, old + in[i]) != old);""",
    "a copy": """event_t e = async_work_group_copy(s, in + 9, 60, 0); wait_group_events(1, &e); out[i] =
        s[l + 12];""",
    "wrapping": "out[i] = (uchar)(in[i] * 9) + ((uint)in[i] >> 7) + (short)(i * 999) + in[i] % 7;",
    "an index from floats": "out[i] = in[(int)(l * (1.0f / size) * size)];",
}


@pytest.mark.parametrize("name", BODIES)
def test_results_equal_pocls(pocl, name):
    args = {"in": IN, "out": np.arange(4 * ITEMS, dtype=np.int32)}
    expected = on_pocl(pocl, f"{HEAD}{BODIES[name]} }}", (ITEMS,), (GROUP,), args)["out"]
    out, faults = run_body(BODIES[name])
    assert (faults, out.tolist()) == ([], expected.tolist())


CASES = tomllib.loads((SIZES / "cases.toml").read_text())


@pytest.mark.parametrize("name", ["blelloch", "bitonic_global", "group_as_row", "histogram", "idle_groups"])
def test_whole_kernels_equal_pocls(pocl, name):
    case, random, source = CASES[name], np.random.default_rng(1), (SIZES / f"{name}.cl").read_text()
    args = {}
    for key, value in case["args"].items():
        if not isinstance(value, dict):
            args[key] = np.int32(value)
        elif "below" in value:
            args[key] = random.integers(1, value["below"], value["size"], np.int32)
        else:
            args[key] = np.arange(value["size"], dtype=np.int32) * value.get("step", 0)
    expected = on_pocl(pocl, source, case["global"], case["intended"], args)
    problem = wgprune.make_problem(source, global_size=case["global"], local_size=case["intended"], args=args)
    results, faults = executed(replace(problem, pad=False), {name: args[name] for name in expected})
    assert faults == [] and all(np.array_equal(results[name], expected[name]) for name in expected)


def by_team(function, width):
    teams = [IN[start : start + GROUP] for start in range(0, ITEMS, GROUP)]
    return np.concatenate(
        [function(team[at : at + width]) for team in teams for at in range(0, GROUP, width)]
    )


@pytest.mark.parametrize(
    ("call", "width", "function"),
    [
        ("work_group_reduce_add(in[i])", GROUP, lambda x: x * 0 + x.sum()),
        ("work_group_scan_exclusive_add(in[i])", GROUP, lambda x: np.cumsum(x) - x),
        ("work_group_broadcast(in[i], 5)", GROUP, lambda x: x * 0 + x[5]),
        ("sub_group_scan_inclusive_max(in[i])", 32, np.maximum.accumulate),
        ("sub_group_any(in[i] > 90)", 32, lambda x: x * 0 + (x > 90).any()),
        ("sub_group_shuffle_xor(in[i], 3)", 32, lambda x: x[np.arange(len(x)) ^ 3]),
    ],
)
def test_group_functions(call, width, function):
    out, faults = run_body(f"out[i] = {call};", options="-cl-std=CL2.0")
    assert (faults, out[:ITEMS].tolist()) == ([], by_team(function, width).tolist())


@pytest.mark.parametrize(
    ("body", "faults"),
    [
        ("s[l] = 1; out[i] = s[l ^ 1];", ["missing-barrier"]),
        (f"s[l] = l; {SYNC} out[i] = s[l ^ 1]; s[l] = -1;", ["missing-barrier"]),
        (f"out[i] = -1; {SYNC} out[i + 400] = out[i ^ 1];", ["missing-barrier"]),
        ("out[i] = -1; barrier(CLK_GLOBAL_MEM_FENCE); out[i + 400] = out[i ^ 1];", []),
        ("out[i] = -1; barrier(CLK_GLOBAL_MEM_FENCE); out[i + 400] = out[i ^ 63];", ["race"]),
        ("s[l] = 1; sub_group_barrier(CLK_LOCAL_MEM_FENCE); out[i] = s[l ^ 1];", []),
        ("s[l] = 1; sub_group_barrier(CLK_LOCAL_MEM_FENCE); out[i] = s[47 - l];", ["missing-barrier"]),
        ("out[0] = -7;", []),
        ("out[l] = -1 - i;", ["race"]),
        ("atomic_inc(out); if (i == 100) out[0] = -1;", ["race"]),
        (f"if (l < 40) {SYNC}", ["divergent-barrier"]),
        (f"if (i < 96) {SYNC}", []),
        ("s[l + 17] = 1;", ["overrun"]),
        ("out[i - 1] = -1;", ["overrun"]),
    ],
)
def test_faults(body, faults):
    assert run_body(body, options="-cl-std=CL2.0")[1] == faults


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 1 << 50), max_size=30), max_size=5), st.sampled_from([1, 16, 4096]))
def test_sparse_cells_act_as_a_dictionary(batches, stride):
    cells, expected = Cells(), {}
    for number, batch in enumerate(batches, 1):
        keys = (np.array(batch, np.int64)[:, None] + stride * np.arange(100)).ravel()
        rows = cells.rows(keys)
        assert cells.column("n", int)[rows].tolist() == [expected.get(key, 0) for key in keys.tolist()]
        cells.column("n", int)[rows] = number
        expected |= dict.fromkeys(keys.tolist(), number)
