"""Times kernels before and after the change that a finding asks for, and prints promised against measured.

    python benchmarks/advice_pairs.py [--on DEVICE] [--device MODEL] [--only PATTERN] [--small]

The pairs are in pairs/. `promised` is the finding's gain, `predicted` the model's for the changed source, and
`measured` the ratio of the shortest times on the live device, which says nothing of any other device.
"""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import wgprune
from wgprune.reports.tables import text_table

FOLDER = Path(__file__).parent / "pairs"
ROUNDS = 7
SIDES = ("before", "after")


@dataclass(frozen=True)
class Pair:
    finding: str
    says: str
    """Part of the finding's action."""
    n: int
    small_n: int
    launches: Callable[[int], tuple]
    """For a value of n: the global and the local size before, and then after."""
    elements: Callable[[int], int] = lambda n: n
    """That suffice for each buffer."""
    dtype: type = np.float32
    rearranged: Callable = lambda a, n: a
    """The first input as the changed kernel wants it."""
    device: str = "rtx-3090"
    """One on which the fault matters."""


def line(finding, says, fewer=1, before=256, **rest):
    return Pair(finding, says, 1 << 22, 1 << 14, lambda n: ((n,), (before,), (n // fewer,), (256,)), **rest)


def square(finding, says, n=2048, fewer=(1, 1), after=(32, 8), **rest):
    def launches(n):
        return (n, n), (32, 8), (n // fewer[0], n // fewer[1]), after

    return Pair(finding, says, n, 128, launches, lambda n: (n + 8) ** 2, **rest)


def by_rows(finding, says, **rest):
    return Pair(finding, says, 8192, 256, lambda n: ((n,), (64,)) * 2, lambda n: n * n, **rest)


PAIRS = {
    "sum_in_memory": square("global-accumulator", "private variable", 1024),
    "restrict": by_rows("missing-restrict", "declare a, b and out restrict"),
    "one_counter": line("contended-atomic", "16 inputs in a private variable, reduce", 16, dtype=np.int32),
    "histogram": line("contended-atomic", "16 inputs, update a copy of the 256 cells", 16, dtype=np.uint8),
    "divergent_tree": line("scattered-tree", "halve it"),
    "strided_tree": line("scattered-tree", "halve it", device="mi50"),
    "serial_sum": Pair(
        "idle-lanes", "share the iterations", 1 << 24, 1 << 14, lambda n: ((n // 16,), (256,)) * 2
    ),
    "every_fourth": line("idle-lanes", "launch only the work-items that pass", 4),
    "odd_and_even": line("idle-lanes", "each run of 32"),
    "small_group": line("idle-lanes", "launch it in work-groups of", before=8),
    "product_blocks": square("missed-reuse", "16 results", fewer=(4, 4)),
    "window_tile": square("missed-reuse", "copy tiles of a", after=(16, 16), device="gtx-titan"),
    "structs": line(
        "uncoalesced-access",
        "a struct of arrays",
        elements=lambda n: 8 * n,
        rearranged=lambda a, n: a.reshape(n, 8).T,
    ),
    "transpose": square("uncoalesced-access", "32x32 tiles", fewer=(1, 4)),
    "swapped_ids": square("uncoalesced-access", "swap the roles of the ids in x and y"),
    "own_rows": by_rows(
        "uncoalesced-access", "transposed copy of a", rearranged=lambda a, n: a.reshape(n, n).T
    ),
    "square": line("slow-function", "write x * x"),
    "over_root": line("slow-function", "multiply by rsqrt"),
    "reciprocal": line("slow-function", "reciprocal"),
    "compared_root": line("slow-function", "square of the bound"),
    "precise_sine": line("slow-function", "native_sin"),
    "remainder": line("slow-function", "make n known", dtype=np.int32),
    "own_cell": line("needless-local-memory", "private variable"),
    "plain_copy": line("needless-local-memory", "read b itself"),
}


def explained(name, side, device, n=None, source=None, language=None):
    pair = PAIRS[name]
    n = n or pair.n
    whole, local = pair.launches(n)[2 * SIDES.index(side) :][:2]
    problem = wgprune.make_problem(
        source or FOLDER / f"{name}.cl",
        language=language,
        kernel=side,
        global_size=whole,
        args={"n": n},
        defines={"N": n},
        baseline=dict(zip(("local_x", "local_y"), local, strict=False)),
        restrictions=[f"local_{axis} in (1, {side}, 256)" for axis, side in zip("xy", local, strict=False)],
    )
    return wgprune.explain(problem, device, at=local)


def finding_in(explanation, pair):
    return next((f for f in explanation.findings if f.id == pair.finding and pair.says in f.action), None)


def run(name, context, n, rounds=1):
    """For each side: its output, and its shortest time in ms."""
    import pyopencl as cl

    pair, random = PAIRS[name], np.random.default_rng(0)
    scale = 1 if pair.dtype is np.float32 else 256
    a, b = (random.random((2, pair.elements(n)), np.float32) * scale).astype(pair.dtype)
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    program = cl.Program(context, (FOLDER / f"{name}.cl").read_text()).build([f"-DN={n}"])
    results, launches = [], pair.launches(n)
    for side, first, sizes in zip(
        SIDES, (a, pair.rearranged(a, n)), (launches[:2], launches[2:]), strict=True
    ):
        out = np.zeros(len(a), np.float32 if pair.dtype is np.float32 else np.int32)
        flags = cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=np.ascontiguousarray(each)) for each in (first, b, out)]
        kernel, times = cl.Kernel(program, side), []
        for _ in range(rounds):
            event = kernel(queue, *sizes, *buffers, np.int32(n))
            event.wait()
            if not times:
                cl.enqueue_copy(queue, out, buffers[2])
            times.append((event.profile.end - event.profile.start) / 1e6)
        results.append((out, min(times)))
    return results


def agree(before, after):
    """Sums of floats in another order round otherwise."""
    return before.any() and np.allclose(before, after, rtol=1e-4 * (before.dtype.kind == "f"), atol=0)


def main():
    import pyopencl as cl

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--on", default="", help="part of the live device's name (default: a GPU if any)")
    parser.add_argument("--device", help="the model (default: this machine's only GPU)")
    parser.add_argument("--only", default="", help="a pattern for the names of the pairs")
    parser.add_argument("--small", action="store_true", help="tiny problems, to try the script")
    options = parser.parse_args()
    devices = [d for p in cl.get_platforms() for d in p.get_devices() if options.on.lower() in d.name.lower()]
    if not devices:
        parser.error(f"no OpenCL device has {options.on!r} in its name")
    live = max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))
    context, rows = cl.Context([live]), []
    for name, pair in PAIRS.items():
        if re.search(options.only, name):
            n = pair.small_n if options.small else pair.n
            before, after = (explained(name, side, options.device, n) for side in SIDES)
            (old, old_ms), (new, new_ms) = run(name, context, n, ROUNDS)
            found = finding_in(before, pair)
            gains = found and found.gain, before.at.time_ms / after.at.time_ms, old_ms / new_ms
            rows.append(
                [
                    name,
                    pair.finding,
                    *(g and f"{g:.2f}" for g in gains),
                    "same" if agree(old, new) else "DIFFERS",
                ]
            )
    print(f"measured on {live.name}; promised and predicted for {options.device or 'the same'}")
    print(*text_table(["pair", "finding", "promised", "predicted", "measured", "output"], rows), sep="\n")
    return any(row[-1] != "same" for row in rows)


if __name__ == "__main__":
    raise SystemExit(main())
