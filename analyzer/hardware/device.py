"""What the model knows of a device. Each field but `architecture` is a key of a description file.

Rates are for one compute unit and one cycle unless named otherwise, and a multiply-add is one operation.
Latencies run from issue to the first use of the result.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    name: str
    architecture: str
    vendor: str
    """nvidia, amd, intel, apple, qualcomm, arm, cpu or other."""
    checked: bool
    """Whether the model of this architecture has been compared with timings."""
    macros: tuple[str, ...]
    """What its compiler predefines, as NAME or NAME=VALUE, with those of `opencl_version` and `doubles`."""

    compute_units: int
    clock_mhz: float
    """The boost clock that they sustain."""
    dram_gb_per_s: float
    """The data sheet's peak."""
    launch_us: float
    """What a profiling event reports for an empty kernel."""

    warp_size: int
    max_group_size: int
    default_max_group_size: int
    """The limit for a kernel without `reqd_work_group_size`."""
    max_item_sizes: tuple[int, int, int]
    non_uniform_groups: bool
    """Whether the last group may be partial under OpenCL C 2.0 and later."""
    max_local_bytes: int
    """For one work-group."""

    schedulers: int
    max_warps: int
    max_groups: int
    """Like `max_warps`, a limit on what is resident in a compute unit."""
    max_one_warp_groups: int
    """A higher limit for groups of one warp, which need no barrier; or 0."""
    registers: int
    """32-bit registers of a compute unit, counted for each lane."""
    max_item_registers: int
    register_files: int
    """The equal parts of `registers`; a warp lives in one."""
    register_unit: int
    """A work-item's registers are rounded up to a multiple of this."""
    launch_warp_multiple: int
    """A group launches only if it would fit with its warps rounded up to a multiple of this."""

    local_sizes_bytes: tuple[int, ...]
    """The sizes that a compute unit's local memory can be set to, ascending."""
    preferred_local_bytes: int
    """The size used if one group fits in it, and else the largest; 0 for the smallest that costs no group."""
    local_unit_bytes: int
    """A group's local memory, with what is reserved, is rounded up to a multiple of this."""
    local_power_of_two: bool
    """Whether a group's local memory is rounded up to a power of two."""
    reserved_local_bytes: int
    """What the driver adds to each group."""
    local_offset_bytes: int
    """What the compiler puts before a kernel's local arrays, which takes room and spoils their alignment.

    With a `__local` argument it counts against the limit, rounded up to that argument's alignment.
    """
    l1_bytes: int
    """Before local memory is taken out; `Occupancy.l1_bytes` is what a kernel gets."""
    local_from_l1: bool

    issue_warps: float
    """Warp instructions issued."""
    fp32_lanes: float
    fp64_lanes: float
    fp16_lanes: float
    int_lanes: float
    special_lanes: float
    load_store_lanes: float
    shared_int_pipe: bool
    """Whether integer instructions take the slots of fp32 ones."""
    slow_conversions: bool
    """Whether conversions between integers and floats run on the special-function unit."""
    scalar_unit: bool
    """Whether warp-uniform arithmetic and loads run on a unit of their own."""
    constant_operands: bool
    """Whether an instruction can read `__constant` memory at a fixed address without a load."""
    unroll_instructions: int
    """The longest code that its compiler unrolls a loop into when the source asks for it."""

    local_banks: int
    bank_bytes: int
    pairs_share_phases: bool
    """Whether a wide access serves twice the lanes at once if they read in pairs."""
    local_bytes_per_cycle: float
    sector_bytes: int
    """The unit fetched from L2."""
    line_bytes: int
    """L1's line."""
    l1_caches_global: bool
    texture_cache_bytes: int
    """What caches images where L1 does not cache global loads."""
    restrict_uses_texture_cache: bool
    """Whether loads through a `restrict` pointer that is never written pass through it too."""
    l1_bytes_per_cycle: float
    l2_bytes: int
    """Of the whole device."""
    l2_bytes_per_cycle: float
    l3_bytes: int
    """A further cache in front of DRAM, or 0."""

    alu_latency_cycles: float
    local_latency_cycles: float
    l1_latency_cycles: float
    l2_latency_cycles: float
    dram_latency_cycles: float

    opencl_version: int = 120
    """As `__OPENCL_VERSION__` gives it."""
    doubles: bool = True
    local_steps_bytes: tuple[int, ...] = ()
    """The sizes that a group's local memory is rounded up to, ascending, where it has such steps."""
    max_constant_bytes: int = 65536
    """The largest `__constant` buffer."""
    sub_group_sizes: tuple[int, ...] = ()
    """Those that the compiler may choose or a kernel may ask for; by default just `warp_size`."""
    lockstep: bool = False
    """Whether the work-items of a warp are guaranteed to run in step at `warp_size`."""

    compute_capability: int = 0
    """NVIDIA's, as 86 for 8.6; 0 for other vendors."""

    is_cpu: bool = False
    """Whether no constant fitted to GPUs applies."""
    scalar_registers: bool = False
    """Whether warp-uniform values lie in registers of their own, which a work-item's count leaves out."""
    stores_block_scalar_loads: bool = False
    """Whether the scalar unit, whose cache sees no stores, serves only loads that no store precedes."""
    branches_around_loads: bool = False
    """Whether its compiler branches around a load under a test, where others predicate it."""
    keeps_loops_rolled: bool = False
    """Whether its compiler unrolls a loop with a count at run time only if that reads local memory."""
    unrolls_eagerly: bool = False
    """Whether its compiler also unrolls loops with branches or a step at run time, and tiny ones by 16."""
    instruction_set: str = "sass"
    """Whose instruction counts it takes: NVIDIA's (`sass`) or AMD's (`gcn`)."""
    sinks_to_guarded_stores: bool = False
    """Whether its compiler moves arithmetic down to the stores under a test that use it."""

    l1_fetches_lines: bool = False
    """Whether L1, where it caches global loads, fetches whole lines: they then take the place of sectors."""

    def __post_init__(self) -> None:
        if self.l1_fetches_lines and self.l1_caches_global:
            object.__setattr__(self, "sector_bytes", self.line_bytes)
        object.__setattr__(self, "sub_group_sizes", self.sub_group_sizes or (self.warp_size,))

    @property
    def unchecked_note(self) -> str:
        return f"the model of {self.architecture} has never been checked against timings"

    def macros_in(self, language: str) -> tuple[str, ...]:
        """With what the front end needs to know of the device to read CUDA or HIP."""
        if language == "opencl":
            return self.macros
        architecture = [f"__CUDA_ARCH__={self.compute_capability}0"] * bool(self.compute_capability)
        width = self.warp_size if self.vendor == "amd" else 32
        return *self.macros, *architecture, f"__WGPRUNE_WARP_SIZE={width}"
