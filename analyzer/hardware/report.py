"""What an OpenCL runtime reports about one of its devices."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LiveDevice:
    index: int
    """Its place among the devices found on this machine."""
    platform: str
    name: str
    vendor: str
    driver: str
    kind: Literal["gpu", "cpu", "other"]
    version: str
    compute_units: int
    clock_mhz: int
    max_group_size: int
    max_item_sizes: tuple[int, int, int]
    local_bytes: int
    cache_bytes: int
    cache_line_bytes: int
    memory_bytes: int
    max_buffer_bytes: int
    native_float_width: int
    warp_size: int
    """The probe kernel's preferred multiple of the work-group size."""
    extensions: tuple[str, ...] = ()
    nvidia_capability: tuple[int, int] | None = None
    board_name: str = ""
    """AMD's product name, where `name` is only a chip such as gfx1100."""
    non_uniform_groups: bool = False
    constant_bytes: int = 0
    sub_group_sizes: tuple[int, ...] = ()
    tick_ns: float = 1.0
    """One unit of its events' times, by the wall clock."""
    intel_ip: tuple[int, int] | None = None
    """The major and minor IP version, such as (12, 55) for Arc A770."""
    unified_memory: bool | None = None
    macros: tuple[str, ...] = ()
    """Those of the versions' and vendors' macros that the probe kernel found defined."""


def opencl_version(reported: str) -> int | None:
    """A device's version as `__OPENCL_VERSION__` gives it."""
    found = re.match(r"OpenCL (\d)\.(\d)", reported)
    return 100 * int(found[1]) + 10 * int(found[2]) if found else None
