"""Small kernels that each load one resource of a live device. Importing this module loads pyopencl."""

from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pyopencl as cl

from ...arrays import Array, ceil_div
from ...hardware.live import LiveDevice
from ..driver.discovery import open_device
from ..driver.runtime import build_quietly

CHAINS = 8
ARITHMETIC_ROUNDS = 128
READ_ROUNDS = 296  # No power of two, so that groups start at different places of a small buffer.
LOCAL_BYTES = 8192
_REPEATS = 3
_STREAMS = 9
_MAX_GROUPS = 1 << 20
_MAX_STEPS = 1 << 24
_WARM_STEPS = 1 << 19
_STEPS_PER_S = 25e6
# A chase stays within this many bytes at a time, so that it measures caches and not the page tables.
_CHASE_WINDOW_BYTES = 2 << 20

SOURCE = """
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define EACH_CHAIN(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)

__kernel void empty(void) {}

#define START(n) x##n = seed + n + get_local_id(0);
#define MULTIPLY_ADD(n) x##n = x##n * seed + seed;
#define ROOT(n) x##n = native_rsqrt(x##n);
#define ARITHMETIC(name, T, STEP)                                                     \\
    __kernel void name(__global T* out, float seed) {                                 \\
        T x0, x1, x2, x3, x4, x5, x6, x7;                                             \\
        EACH_CHAIN(START)                                                             \\
        for (int i = 0; i < ARITHMETIC_ROUNDS; i += 4) {                              \\
            EACH_CHAIN(STEP) EACH_CHAIN(STEP) EACH_CHAIN(STEP) EACH_CHAIN(STEP)       \\
        }                                                                             \\
        out[get_local_id(0)] = x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7;                 \\
    }
ARITHMETIC(fp32, FLOATS, MULTIPLY_ADD)
ARITHMETIC(special, FLOATS, ROOT)
#ifdef cl_khr_fp64
ARITHMETIC(fp64, DOUBLES, MULTIPLY_ADD)
#endif

// A GPU's neighbouring work-items read neighbouring words; a CPU's work-item reads a run of its own.
#define READ(n) sum += CPU ? (data + ((at + i) & mask))[n] : data[(at + (i + n) * size) & mask];
#define READ_ALL                                                                      \\
    uint size = get_local_size(0), item = get_local_id(0);                            \\
    uint at = get_group_id(0) * size * READ_ROUNDS + item * (CPU ? READ_ROUNDS : 1);  \\
    WORDS sum = 0;                                                                    \\
    for (uint i = 0; i < READ_ROUNDS; i += 8) { EACH_CHAIN(READ) }                    \\
    out[item] = sum;
#define COPY_TO_LOCAL(T)                                                              \\
    __local T data[LOCAL_BYTES / sizeof(T)];                                          \\
    for (uint i = get_local_id(0); i < LOCAL_BYTES / sizeof(T); i += get_local_size(0)) data[i] = in[i];\\
    barrier(CLK_LOCAL_MEM_FENCE);
__kernel void read_global(__global WORDS* out, __global WORDS* data, uint mask) { READ_ALL }
__kernel void read_local(__global WORDS* out, __global WORDS* in, uint mask) { COPY_TO_LOCAL(WORDS) READ_ALL }

// The local id is 0, but it keeps the chain off AMD's scalar unit. Each run goes on where the last one ended.
#define FOLLOW(n) at = data[at];
#define CHASE                                                                         \\
    uint at = state[get_local_id(0)];                                                 \\
    for (uint i = 0; i < steps; i += 8) { EACH_CHAIN(FOLLOW) }                        \\
    state[get_local_id(0)] = at;
__kernel void chase_global(__global uint* state, __global uint* data, uint steps) { CHASE }
__kernel void chase_local(__global uint* state, __global uint* in, uint steps) { COPY_TO_LOCAL(uint) CHASE }

#define DEPEND(n) x = x * seed + seed;
__kernel void chain(__global float* out, float seed, uint steps) {
    float x = get_local_id(0);
    for (uint i = 0; i < steps; i += 32) {
        EACH_CHAIN(DEPEND) EACH_CHAIN(DEPEND) EACH_CHAIN(DEPEND) EACH_CHAIN(DEPEND)
    }
    out[get_local_id(0)] = x;
}
"""


def chase_links(size_bytes: int, line_bytes: int) -> Array:
    """Words in which the first of each line holds the index of the next, on one random tour of all lines."""
    tour = np.arange(0, size_bytes // 4, line_bytes // 4, dtype=np.uint32)
    random = np.random.default_rng(0)
    for window in np.array_split(tour, ceil_div(size_bytes, _CHASE_WINDOW_BYTES)):
        random.shuffle(window)
    links = np.zeros(size_bytes // 4, np.uint32)
    links[tour] = np.roll(tour, -1)
    return links


class Meter:
    """Measures with runs of about `run_s` each. Rates are for the whole device."""

    def __init__(self, live: LiveDevice, run_s: float, context: cl.Context | None = None) -> None:
        self.live, self.run_s = live, run_s
        self.device = open_device(live)
        self.context = context or cl.Context([self.device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        is_cpu = live.kind == "cpu"
        # A CPU's compiler does not vectorise these loops across work-items, so the source has to.
        self.width = live.native_float_width if is_cpu and live.native_float_width in (4, 8, 16) else 1
        self.word_bytes = 4 * max(self.width, 4)
        macros = {
            "CPU": int(is_cpu),
            "FLOATS": _vector("float", self.width),
            "DOUBLES": _vector("double", self.width),
            "WORDS": _vector("uint", self.word_bytes // 4),
            "ARITHMETIC_ROUNDS": ARITHMETIC_ROUNDS,
            "READ_ROUNDS": READ_ROUNDS,
            "LOCAL_BYTES": LOCAL_BYTES,
        }
        program = build_quietly(self.context, SOURCE, [f"-D{name}={text}" for name, text in macros.items()])
        self.kernels: dict[str, Any] = {kernel.function_name: kernel for kernel in program.all_kernels()}
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        self.group_size: int = min(
            256, *(kernel.get_work_group_info(query, self.device) for kernel in self.kernels.values())
        )
        self.group_bytes: int = self.group_size * READ_ROUNDS * self.word_bytes
        self.out = self.upload(np.zeros(self.group_size * 16, np.float64))
        self.launch_s = median(self.run("empty", 1, 1) for _ in range(31))

    def upload(self, values: Array) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def run(self, name: str, groups: int, group_size: int, *arguments: Any) -> float:
        """The seconds that one launch takes."""
        kernel = self.kernels[name]
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        event = cl.enqueue_nd_range_kernel(self.queue, kernel, (groups * group_size,), (group_size,))
        event.wait()
        return float(event.profile.end - event.profile.start) * self.live.tick_ns * 1e-9

    def operations_per_s(self, name: str) -> float:
        """Of the kernel fp32, fp64 or special; a multiply-add is one operation."""
        group_s = self._group_s(name, 1, np.float32(0.5))
        return self.group_size * CHAINS * ARITHMETIC_ROUNDS * self.width / group_s

    def read_bytes_per_s(self, name: str, size_bytes: int) -> float:
        """Of the kernel read_global or read_local, over a working set whose size is a power of two."""
        groups = ceil_div(size_bytes, self.group_bytes)
        return self.group_bytes / self._group_s(name, groups, *self._words(size_bytes))

    def stream_bytes_per_s(self, size_bytes: int) -> float:
        """Reads no word twice in a launch, since groups that run together would share it through a cache."""
        groups, words = max(size_bytes // self.group_bytes, 1), self._words(size_bytes)
        runs = (self.run("read_global", groups, self.group_size, self.out, *words) for _ in range(_STREAMS))
        return groups * self.group_bytes / self._net_s(min(runs))

    def load_latency_s(self, name: str, size_bytes: int, line_bytes: int) -> float:
        """Of the kernel chase_global or chase_local."""
        state, links = self.upload(np.zeros(1, np.uint32)), self.upload(chase_links(size_bytes, line_bytes))
        lines = size_bytes // line_bytes
        self.run(name, 1, 1, state, links, np.uint32(min(lines, _WARM_STEPS)))
        # A launch may start with cold caches, so a run takes several tours where time allows.
        return self._step_s(name, min(8 * lines, int(self.run_s * _STEPS_PER_S)), state, links)

    def alu_latency_s(self) -> float:
        return self._step_s("chain", 1, self.out, np.float32(0.5))

    def _words(self, size_bytes: int) -> tuple[cl.Buffer, np.uint32]:
        """A working set and its index mask. The words are random, since some GPUs compress memory."""
        block = np.random.default_rng(0).integers(1 << 32, size=1 << 18, dtype=np.uint32)
        words = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size_bytes)
        for start in range(0, size_bytes, block.nbytes):
            part = block[: (size_bytes - start) // 4]
            cl.enqueue_copy(self.queue, words, part, dst_offset=start)
        return words, np.uint32(size_bytes // self.word_bytes - 1)

    def _net_s(self, run_s: float) -> float:
        return max(run_s - self.launch_s, run_s / 2, 1e-9)

    def _step_s(self, name: str, least_steps: int, *arguments: Any) -> float:
        return self._unit_s(
            lambda steps: self.run(name, 1, 1, *arguments, np.uint32(steps)),
            ceil_div(least_steps, 1024) * 1024,
            _MAX_STEPS,
        )

    def _group_s(self, name: str, least_groups: int, *arguments: Any) -> float:
        units = self.live.compute_units
        return self._unit_s(
            lambda groups: self.run(name, groups, self.group_size, self.out, *arguments),
            ceil_div(least_groups, units) * units,
            _MAX_GROUPS,
        )

    def _unit_s(self, run: Callable[[int], float], amount: int, most: int) -> float:
        """The best time for one unit of work. The amount grows until a run is long enough to trust."""
        while (best_s := min(run(amount) for _ in range(_REPEATS))) < self.run_s and amount < most:
            amount *= max(2, min(16, int(self.run_s / max(best_s, 1e-9))))
        return self._net_s(best_s) / amount


def _vector(scalar: str, width: int) -> str:
    return f"{scalar}{width}" if width > 1 else scalar
