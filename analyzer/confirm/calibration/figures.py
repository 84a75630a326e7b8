"""Turns microbenchmark timings into the figures of a device description."""

from collections.abc import Callable, Mapping
from math import log
from statistics import median
from typing import NamedTuple

import pyopencl as cl

from ...errors import WgpruneError
from ...hardware.device import Device
from ...hardware.live import LiveDevice
from .microbenchmarks import LOCAL_BYTES, Meter

# Descriptions hold DRAM's data-sheet peak, of which a streaming read gets about this much.
DRAM_SHARE_OF_PEAK = 0.9
_SMALLEST_SET_BYTES = 4096
_PLATEAU_SPREAD = 1.5


class Level(NamedTuple):
    """A cache, as a pointer chase sees it."""

    size_bytes: int
    latency_cycles: float


def measure(
    live: LiveDevice, prior: Device, keep_sizes: bool, quick: bool, progress: Callable[[str], None]
) -> tuple[dict[str, float], dict[int, float]]:
    """Figures by key, in cycles of the prior's clock; and load latency in cycles by working set in bytes."""
    try:
        progress("Compiling the microbenchmarks")
        meter = Meter(live, 0.0005 if quick else 0.008)
        progress("Measuring arithmetic")
        figures = {"launch_us": meter.launch_s * 1e6} | _arithmetic(meter, prior)
        progress("Measuring latencies and cache sizes")
        dram_set_bytes = _dram_set_bytes(live, prior, quick)
        curve = {
            size: meter.load_latency_s("chase_global", size, prior.line_bytes) * prior.clock_mhz * 1e6
            for size in _working_sets(dram_set_bytes)
        }
        figures |= cache_figures(curve, prior, keep_sizes)
        progress("Measuring bandwidths")
        figures |= _bandwidths(meter, prior, int(figures.get("l2_bytes", prior.l2_bytes)), dram_set_bytes)
    except cl.Error as error:
        raise WgpruneError(f"a microbenchmark failed on {live.name}: {error}") from error
    rounded = {
        key: value if isinstance(value, int) else float(f"{value:.3g}") for key, value in figures.items()
    }
    return rounded, curve


def measure_bandwidth(live: LiveDevice, prior: Device, context: cl.Context) -> dict[str, float]:
    """DRAM's alone, with a working set that is quick to fill."""
    most_bytes = (512 if live.kind == "gpu" else 256) << 20
    size_bytes = min(_dram_set_bytes(live, prior, quick=False), most_bytes)
    return {"dram_gb_per_s": float(f"{_dram_gb_per_s(Meter(live, 0, context), size_bytes):.3g}")}


def plateaus(curve: Mapping[int, float]) -> list[Level]:
    """The caches: runs of at least three working sets with about one latency, well below that of the last."""
    sizes = sorted(curve)
    # A larger set is never faster, so what looks so is noise in the smaller one.
    latencies = [min(curve[size] for size in sizes[start:]) for start in range(len(sizes))]
    levels, start = [], 0
    while latencies[start] * _PLATEAU_SPREAD < latencies[-1]:
        run = [latency for latency in latencies[start:] if latency <= latencies[start] * _PLATEAU_SPREAD]
        if len(run) >= 3:
            levels.append(Level(sizes[start + len(run) - 1], median(run)))
        start += len(run) if len(run) >= 3 else 1
    return levels


def cache_figures(curve: Mapping[int, float], prior: Device, keep_sizes: bool) -> dict[str, float]:
    """Each of the prior's caches takes the plateau nearest its size; a device may have more than those."""
    expected = {
        "l1": prior.l1_bytes * prior.l1_caches_global,
        "l2": prior.l2_bytes // _l2_copies(prior),
        "l3": prior.l3_bytes,
    }
    figures, levels = {"dram_latency_cycles": curve[max(curve)]}, plateaus(curve)
    for name, size_bytes in expected.items():
        if not (size_bytes and levels):
            continue
        distances = [abs(log(level.size_bytes / size_bytes)) for level in levels]
        level, *levels = levels[distances.index(min(distances)) :]
        if name != "l3":
            figures[f"{name}_latency_cycles"] = level.latency_cycles
        # Where local memory is taken from L1, a chase sees only a part of it.
        if not (keep_sizes or (name == "l1" and prior.local_from_l1)):
            figures[f"{name}_bytes"] = level.size_bytes * (_l2_copies(prior) if name == "l2" else 1)
    return figures


def _l2_copies(device: Device) -> int:
    return device.compute_units if device.vendor == "cpu" else 1


def _unit_cycles_per_s(device: Device) -> float:
    return device.compute_units * device.clock_mhz * 1e6


def _arithmetic(meter: Meter, prior: Device) -> dict[str, float]:
    figures = {
        f"{name}_lanes": meter.operations_per_s(name) / _unit_cycles_per_s(prior)
        for name in ("fp32", "fp64", "special")
        if name in meter.kernels
    }
    latencies_s = {
        "alu": meter.alu_latency_s(),
        "local": meter.load_latency_s("chase_local", LOCAL_BYTES, 64),
    }
    return figures | {f"{name}_latency_cycles": s * prior.clock_mhz * 1e6 for name, s in latencies_s.items()}


def _bandwidths(meter: Meter, prior: Device, l2_bytes: int, dram_set_bytes: int) -> dict[str, float]:
    reads = {
        "local": ("read_local", LOCAL_BYTES),
        "l2": ("read_global", _power_of_two_within(l2_bytes // _l2_copies(prior) // 2)),
    }
    if prior.l1_caches_global:
        reads["l1"] = ("read_global", _SMALLEST_SET_BYTES)
    figures = {
        f"{name}_bytes_per_cycle": meter.read_bytes_per_s(*read) / _unit_cycles_per_s(prior)
        for name, read in reads.items()
    }
    return figures | {"dram_gb_per_s": _dram_gb_per_s(meter, dram_set_bytes)}


def _dram_gb_per_s(meter: Meter, size_bytes: int) -> float:
    return meter.stream_bytes_per_s(size_bytes) / DRAM_SHARE_OF_PEAK / 1e9


def _dram_set_bytes(live: LiveDevice, prior: Device, quick: bool) -> int:
    """A working set that no cache holds, as far as the device's memory allows."""
    cache_bytes = max(prior.l2_bytes, prior.l3_bytes, live.cache_bytes)
    wanted = min(2 * cache_bytes, 64 << 20) if quick else max(8 * cache_bytes, 128 << 20)
    return _power_of_two_within(min(wanted, live.max_buffer_bytes, live.memory_bytes // 4, 1 << 30))


def _working_sets(largest_bytes: int) -> list[int]:
    """Powers of two and the sizes midway between, since caches of 48 KB and 6 MB are common."""
    powers = [
        1 << bits for bits in range(_SMALLEST_SET_BYTES.bit_length() - 1, largest_bytes.bit_length() - 1)
    ]
    return [*(size for power in powers for size in (power, power * 3 // 2)), largest_bytes]


def _power_of_two_within(size_bytes: int) -> int:
    return 1 << (max(size_bytes, _SMALLEST_SET_BYTES).bit_length() - 1)
