"""What the worker process does with the driver."""

import os
import statistics
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import pyopencl as cl

from ...arrays import Array
from ...hardware.device import Device
from ...hardware.live import LiveDevice
from ..calibration.figures import measure_bandwidth
from .launch import AimedArg, Build, BuildReport, Launch, LocalArg, MemoryArg, SamplerArg, digest
from .memory import GuardedBuffer, Image, make_sampler
from .process import RunFailure
from .registers import registers_in_binary, registers_in_log
from .runtime import group_size_limit, listed_devices, new_context, probe

_KEPT_BUILDS = 32
SHORT_LAUNCH_MS = 1.0
QUEUED_LAUNCHES = 7


@contextmanager
def _failing_as(status: Literal["compile_failed", "launch_failed"]) -> Iterator[None]:
    try:
        yield
    except (cl.Error, MemoryError) as error:
        lines = str(error).splitlines() or ["out of memory"]
        raise RunFailure(status, next((line for line in lines if "error:" in line), lines[0])) from None


@cache
def _as_one_word(folder: Path) -> str:
    """Drivers on Linux split options at spaces, quoted or not."""
    if " " not in str(folder):
        return str(folder)
    return (
        f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}" if sys.platform == "linux" else f'"{folder}"'
    )


class Service:
    """After `open`: `build`, `load`, `launch` and perhaps `run`, then `inspect` or read the `outputs`."""

    def __init__(self) -> None:
        self._context_of = cache(new_context)

    def count_devices(self) -> int:
        return len(listed_devices())

    def probe(self, index: int) -> LiveDevice | None:
        return probe(listed_devices()[index], index, self._context_of)

    @_failing_as("launch_failed")
    def measure_bandwidth(self, live: LiveDevice, prior: Device) -> dict[str, float]:
        return measure_bandwidth(live, prior, self._context_of(listed_devices()[live.index]))

    def open(self, live: LiveDevice, given: Mapping[str, Array]) -> None:
        self._live, self._given, self._device = live, given, listed_devices()[live.index]
        self._context = self._context_of(self._device)
        self._queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self._memories: dict[MemoryArg, GuardedBuffer | Image] = {}
        self._compiled = lru_cache(_KEPT_BUILDS)(self._compile)

    def build(self, build: Build) -> BuildReport:
        return self._compiled(build)[1]

    @_failing_as("launch_failed")
    def load(self, launch: Launch) -> None:
        self._launch, self._kernel = launch, self._compiled(launch.build)[0]
        self._memories = {key: memory for key, memory in self._memories.items() if key in launch.memories}
        self._handles = [self._handle(argument) for argument in launch.arguments]
        for place, handle in enumerate(self._handles):
            self._kernel.set_arg(place, handle)
        # NVIDIA's driver launches more than it reports, and refuses the rest itself.
        if not self._live.nvidia_capability:
            self._check_local_memory()
        self._outputs = {argument.name for argument in launch.memories if argument.written}
        self._is_repeatable = launch.repeatable
        # Inputs too: an earlier candidate may have written far out of bounds.
        self._restore(written=False)

    @_failing_as("launch_failed")
    def launch(self) -> None:
        """The first after `load`. It also finds stores that analysis did not see, as under an `#ifdef`."""
        self._restore(written=True)
        self._times_ms(1)
        for key, memory in self._memories.items():
            if key.name not in self._outputs and isinstance(memory, GuardedBuffer) and memory.is_changed():
                self._outputs.add(key.name)
                self._is_repeatable = False

    @_failing_as("launch_failed")
    def run(self) -> float:
        """One sample of the time in ms, by events. The buffers are left as one launch leaves them."""
        self._restore(written=True)
        [time_ms] = self._times_ms(1)
        if self._live.kind != "gpu" or time_ms >= SHORT_LAUNCH_MS:
            return time_ms
        # That launch also paid for flushing the uploads from the cache.
        if not self._is_repeatable:
            self._restore(written=True)
            return self._times_ms(1)[0]
        # On an idle GPU, an event includes some microseconds of the host's delay. In a queue it does not.
        return statistics.median(self._times_ms(1 + QUEUED_LAUNCHES)[1:])

    def inspect(self) -> dict[str, str]:
        """A digest of each output."""
        return {name: digest(array) for name, array in self.outputs().items()}

    @_failing_as("launch_failed")
    def outputs(self) -> dict[str, Array]:
        """Once the guard zones have been found whole."""
        for argument, memory in self._memories.items():
            if side := memory.overrun():
                raise RunFailure(
                    "wrong_result", f"it writes {side} of {argument.name} ({argument.size:,} values)"
                )
        return {
            key.name: memory.read() for key, memory in self._memories.items() if key.name in self._outputs
        }

    @_failing_as("compile_failed")
    def _compile(self, build: Build) -> tuple[cl.Kernel, BuildReport]:
        is_nvidia = self._live.nvidia_capability is not None
        options = [word for folder in build.include_folders for word in ("-I", _as_one_word(folder))]
        options += [*build.options, *(["-cl-nv-verbose"] if is_nvidia else [])]
        if build.include_folders:
            os.chdir(build.include_folders[0])  # PoCL looks in the working folder first.
        program = cl.Program(self._context, build.source).build(options)
        kernel = cl.Kernel(program, build.kernel)
        registers = None
        if is_nvidia:
            log = program.get_build_info(self._device, cl.program_build_info.LOG)
            registers = registers_in_log(log, build.kernel)
        elif "cl_amd_device_attribute_query" in self._live.extensions:
            registers = registers_in_binary(program.get_info(cl.program_info.BINARIES)[0], build.kernel)
        return kernel, BuildReport(group_size_limit(kernel, self._device, self._live), registers)

    def _check_local_memory(self) -> None:
        """Some drivers abort the process instead of refusing such a launch."""
        needed = max(
            self._kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._device),
            sum(argument.bytes for argument in self._launch.arguments if isinstance(argument, LocalArg)),
        )
        if needed > self._live.local_bytes:
            cause = f"it needs {needed:,} bytes of local memory; the driver allows {self._live.local_bytes:,}"
            raise RunFailure("launch_failed", cause)

    def _times_ms(self, launches: int) -> list[float]:
        sizes = self._launch.global_size, self._launch.local_size, self._launch.offset
        events = [cl.enqueue_nd_range_kernel(self._queue, self._kernel, *sizes) for _ in range(launches)]
        cl.wait_for_events(events)
        return [
            max(event.profile.end - event.profile.start, 1) * self._live.tick_ns / 1e6 for event in events
        ]

    def _handle(self, argument: bytes | LocalArg | SamplerArg | AimedArg | MemoryArg) -> Any:
        match argument:
            case LocalArg():
                return cl.LocalMemory(argument.bytes)
            case SamplerArg():
                return make_sampler(self._context, argument.flags)
            case AimedArg(None):
                return None
            case AimedArg():
                owner = next(memory for memory in self._launch.memories if memory.name == argument.owner)
                whole, memory = self._handle(owner), self._memories[owner]
                if argument.offset_bytes and isinstance(memory, GuardedBuffer):
                    return memory.tail(argument.offset_bytes)
                return whole
            case MemoryArg():
                if argument not in self._memories:
                    self._memories[argument] = self._allocate(argument)
                return self._memories[argument].handle
        return argument

    def _allocate(self, argument: MemoryArg) -> GuardedBuffer | Image:
        if (needed := argument.size * argument.dtype.itemsize) > self._live.max_buffer_bytes:
            cause = (
                f"{argument.name} needs {needed:,} bytes; the driver allows {self._live.max_buffer_bytes:,}"
            )
            raise RunFailure("launch_failed", cause)
        kind = Image if argument.channel_type else GuardedBuffer
        return kind(self._queue, argument, argument.contents(self._given))

    def _restore(self, written: bool) -> None:
        for argument, memory in self._memories.items():
            if (argument.name in self._outputs) == written:
                memory.restore()
