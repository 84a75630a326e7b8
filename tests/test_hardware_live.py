"""From what a driver reports to a description."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_devices import AMD, INTEL, live

from wgprune.hardware.catalogue import load_device
from wgprune.hardware.live import describe
from wgprune.hardware.occupancy import occupancy, register_cap


@pytest.mark.parametrize(
    ("reported", "name"),
    [
        (live("NVIDIA GeForce RTX 3090", 82, nvidia_capability=(8, 6)), "rtx-3090"),
        (live("NVIDIA H100 80GB HBM3", 132, nvidia_capability=(9, 0)), "h100-sxm"),
        (live("GeForce GTX TITAN X", 24), "gtx-titan-x"),
        (live("GeForce GTX TITAN", 14), "gtx-titan"),
        (live("Tesla V100-PCIE-32GB", 80), "v100-pcie-32gb"),
        (live("gfx1100", 48, AMD, board_name="Radeon RX 7900 XTX"), "radeon-rx-7900-xtx"),
        (live("AMD Radeon RX 6900 XT (radeonsi, navi21, LLVM 17)", 80, "AMD"), "radeon-rx-6900-xt"),
        (live("gfx90a:sramecc+:xnack-", 110, AMD, board_name="AMD Instinct MI250X/MI250"), "mi250x"),
        (live("Intel(R) Arc(TM) A770 Graphics", 512, INTEL), "arc-a770"),
        (live("Iris", 40, "Intel"), "intel-iris-5100"),
        (live("Apple M1 Max", 32, "Apple"), "apple-m1-max"),
        (live("QUALCOMM Adreno(TM)", 4, "QUALCOMM", version="OpenCL 3.0 Adreno(TM) 730"), "adreno-730"),
        (live("Mali-G78 r1p1", 20, "ARM"), "mali-g78"),
        (live("Mali-G610 r0p0", 4, "ARM"), "mali-g610"),
        (live("NVIDIA GeForce RTX 4070", 46, nvidia_capability=(8, 9)), "rtx-4070"),
        (live("NVIDIA A100 80GB PCIe", 108, nvidia_capability=(8, 0)), "a100-pcie-80gb"),
        (live("NVIDIA GH200 480GB", 132, nvidia_capability=(9, 0)), "gh200"),
        (live("gfx1201", 32, AMD, board_name="AMD Radeon RX 9070 XT"), "radeon-rx-9070-xt"),
        (live("gfx1151", 20, AMD, board_name="AMD Radeon Graphics"), "radeon-8060s"),
        (live("AMD Radeon 780M (radeonsi, phoenix, LLVM 17)", 12, "AMD"), "radeon-780m"),
        (live("AMD Radeon Graphics (radeonsi, renoir, LLVM 17)", 8, "AMD", warp_size=64), "radeon-vega-8"),
        (live("Intel(R) Graphics [0xe20b]", 160, INTEL), "arc-b580"),
        (live("Intel(R) Arc(TM) Graphics", 64, INTEL, intel_ip=(20, 4)), "intel-lunar-lake"),
        (live("Intel(R) Arc(TM) Graphics", 64, INTEL, local_bytes=128 << 10), "intel-lunar-lake"),
        (live("Intel(R) Arc(TM) Graphics", 128, INTEL, intel_ip=(12, 71)), "intel-meteor-lake"),
        (live("Intel(R) Arc(TM) Graphics", 128, INTEL, local_bytes=64 << 10), "intel-meteor-lake"),
        (live("Intel(R) UHD Graphics 770", 32, INTEL), "intel-uhd-770"),
    ],
)
def test_a_listed_gpu_gets_its_entry(reported, name):
    device, listed = describe(reported), load_device(name)
    for key in ("name", "compute_units", "clock_mhz", "dram_gb_per_s", "checked"):
        assert getattr(device, key) == getattr(listed, key)


@pytest.mark.parametrize(
    ("reported", "architecture", "units", "checked"),
    [
        (live("NVIDIA GeForce RTX 3090 Ti", 84, nvidia_capability=(8, 6)), "ampere", 84, True),
        (live("NVIDIA X", 200, nvidia_capability=(21, 0)), "ampere", 200, False),
        (live("gfx1101", 27, AMD), "rdna3", 27, True),
        (live("AMD Radeon RX 7700 XT (radeonsi, navi32)", 54, "AMD"), "rdna3", 27, True),
        (live("gfx1012:xnack-", 11, AMD), "rdna1", 11, False),
        (live("gfx906:sramecc+:xnack-", 64, AMD), "gcn5", 64, True),
        (live("gfx908", 120, AMD), "cdna1", 120, False),
        (live("gfx1400", 40, AMD), "rdna2", 40, False),
        (live("gfx1200", 14, AMD), "rdna4", 14, False),
        (live("AMD Radeon Pro 580 Compute Engine", 36, "AMD", warp_size=64), "gcn3", 36, False),
        (live("AMD Radeon R9 M395 Compute Engine", 28, "AMD", warp_size=64), "gcn3", 28, False),
        (live("AMD OLAND (DRM 2.50.0, LLVM 6.0.0)", 6, "AMD", warp_size=64), "gcn1", 6, True),
        (live("GeForce GTX 1070", 15), "pascal", 15, True),
        (live("NVIDIA Graphics Device", 200, nvidia_capability=(10, 7)), "rubin", 200, False),
        (live("Intel(R) UHD Graphics", 32, INTEL, intel_ip=(12, 0)), "xe-lp", 2, False),
        (live("Intel(R) UHD Graphics", 32, INTEL, max_group_size=512), "xe-lp", 2, False),
        (live("Intel(R) UHD Graphics", 24, INTEL, max_group_size=256), "gen9", 3, False),
        (live("Intel(R) HD Graphics 5500 BroadWell U-Processor GT2", 24, INTEL), "gen9", 3, False),
        (live("Intel(R) HD Graphics Skylake ULT GT2", 24, INTEL), "gen9", 3, False),
        (live("Mali-G720-Immortalis r0p0", 12, "ARM"), "valhall-g715", 12, False),
        (live("Intel(R) HD Graphics 530", 23, INTEL), "gen9", 3, False),
        (live("Intel(R) HD Graphics 5500", 24, INTEL), "gen9", 3, False),
        (live("Intel(R) HD Graphics 4600", 20, INTEL), "gen7", 2, True),
        (live("Mali-G52 r1p0", 2, "ARM"), "bifrost", 2, False),
        (live("MUSA GEN1-104", 32, "Moore Threads"), "generic-gpu", 32, False),
    ],
)
def test_another_gpu_gets_its_architecture_and_the_queried_figures(reported, architecture, units, checked):
    device = describe(reported)
    assert (device.name, device.clock_mhz) == (reported.name, 1500)
    assert (device.architecture, device.compute_units, device.checked) == (architecture, units, checked)


def test_bandwidth_is_scaled_from_the_nearest_relative_and_a_false_clock_is_ignored():
    device = describe(live("NVIDIA RTX 2000 Ada", 12, nvidia_capability=(8, 9), clock_mhz=1))
    assert (device.dram_gb_per_s, device.clock_mhz) == (272 / 2, load_device("rtx-4060").clock_mhz)


def test_a_chip_with_fewer_units_keeps_its_memory_and_a_slice_does_not():
    binned = describe(live("Apple M1 Max", 24, "Apple", clock_mhz=1000))
    assert (binned.compute_units, binned.clock_mhz, binned.dram_gb_per_s) == (24, 1296, 409.6)
    assert describe(live("NVIDIA A100-PCIE-40GB", 27)).dram_gb_per_s == pytest.approx(1555 / 4, abs=0.1)


def test_only_a_discrete_radeon_gets_an_infinity_cache():
    assert describe(live("gfx1152", 4, AMD)).l3_bytes == 0
    assert describe(live("gfx1033", 4, AMD, unified_memory=True)).l3_bytes == 0
    assert describe(live("gfx1034", 8, AMD, unified_memory=False)).l3_bytes > 0


def test_a_driver_that_chooses_another_width_promises_no_lockstep():
    name = "AMD Radeon RX 6900 XT (radeonsi, navi21)"
    wide, usual = (describe(live(name, 80, "AMD", warp_size=width)) for width in (64, 32))
    assert (wide.warp_size, wide.sub_group_sizes, wide.lockstep) == (64, (32, 64), False)
    assert (usual.warp_size, usual.sub_group_sizes, usual.lockstep) == (32, (32,), True)


def test_live_limits_and_extensions_win_over_the_entry():
    limits = {"max_group_size": 512, "max_item_sizes": (512, 512, 8), "local_bytes": 16384}
    device = describe(live("Tesla T4", 40, extensions=("cl_khr_fp16",), **limits))
    assert (device.max_group_size, device.default_max_group_size) == (512, 512)
    assert (device.max_item_sizes, device.max_local_bytes) == ((512, 512, 8), 16384)
    assert device.macros == ("__OPENCL_VERSION__=300", "__NV_CL_C_VERSION=120", "cl_khr_fp16")
    assert not device.doubles


@pytest.mark.parametrize("per_dimension", [256, 1024])
def test_amd_allows_more_with_the_attribute_where_the_dimensions_do(per_dimension):
    device = describe(live("gfx906", 60, AMD, max_group_size=256, max_item_sizes=(per_dimension,) * 3))
    assert (device.default_max_group_size, device.max_group_size) == (256, per_dimension)


def test_a_cpu_is_filled_in_from_the_live_device():
    device = describe(
        live("EPYC", 2, "AuthenticAMD", kind="cpu", native_float_width=16, cache_bytes=32 << 20)
    )
    assert (device.vendor, device.checked, device.compute_units, device.clock_mhz) == ("cpu", True, 2, 1500)
    assert (device.warp_size, device.fp32_lanes, device.l3_bytes) == (16, 16, 32 << 20)


@given(
    st.builds(
        live,
        st.sampled_from(
            ["Tesla T4", "GeForce GTX 480", "gfx1100", "Iris", "Apple M3", "Mali-T628", "Arc B570", ""]
        ),
        st.integers(0, 600),
        st.sampled_from(["NVIDIA", AMD, INTEL, "other"]),
        kind=st.sampled_from(["gpu", "cpu", "other"]),
        clock_mhz=st.integers(0, 5000),
        max_group_size=st.integers(1, 8192),
        local_bytes=st.integers(0, 4 << 20),
        cache_line_bytes=st.sampled_from([0, 64, 128]),
        native_float_width=st.sampled_from([0, 1, 4, 16]),
        warp_size=st.sampled_from([0, 1, 8, 48, 64, 128]),
    )
)
def test_whatever_the_driver_allows_can_launch(reported):
    device, size = describe(reported), reported.max_group_size
    assert occupancy(device, size, register_cap(device, size), reported.local_bytes).groups >= 1
