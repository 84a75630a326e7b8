"""Refusals against the truth about each hazard kernel, which test_corpus.py checks under Oclgrind."""

import pytest
from hazard_cases import HAZARDS
from opencl_oracle import launch_of
from size_trials import verdicts

import wgprune

# Padding these is harmless, but the analysis cannot show it.
UNPROVEN_PADDING = {"guard_stride", "index_in_blocks"}
RULES = [(h, device, rule) for h in HAZARDS.values() for device, rule in h.allowed_on.items()]


@pytest.mark.parametrize("hazard", [h for h in HAZARDS.values() if not h.allowed_on], ids=str)
def test_exactly_the_wrong_sizes_are_refused(hazard):
    candidates, reasons = verdicts(hazard.problem, wgprune.load_device("rtx-3090"))
    for row, reason in enumerate(reasons):
        launch = launch_of(hazard, candidates, row)
        if not reason:
            assert hazard.is_right(launch), launch
        elif reason != "cannot launch" or hazard.name not in UNPROVEN_PADDING:
            assert not hazard.is_right(hazard.launch(launch.local_size)), (launch, reason)


@pytest.mark.parametrize(("hazard", "device", "rule"), RULES, ids=[f"{h} {d}" for h, d, _ in RULES])
def test_launch_rules(hazard, device, rule):
    ranking = wgprune.rank(hazard.problem, device)
    sizes = ranking.candidates.local_size[:, : len(hazard.problem.global_size)].tolist()
    assert [size for size, no in zip(sizes, ranking.refused, strict=True) if rule(*size) == no] == []


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [
        ("overrun_direct", (384,), "the store goes outside t (line 5) [overrun]"),
        ("overrun_2d", (24, 1), "the index goes past the end of its row (line 9) [overrun]"),
        ("tile_matmul", (4, 4), "is read but never written (line 15) [unwritten-read]"),
        ("tree_shift", (96,), "part of t is left out when it is combined (line 8) [lost-value]"),
        ("return_direct", (32,), "reaches the barrier (line 7) [divergent-barrier]"),
        ("hardcoded_step", (16,), "assumes another group size in dimension 0 (line 7) [fixed-tile]"),
        (
            "pitch_global_size",
            (8, 1),
            "does not divide the global size, and the kernel reads get_global_size(0)",
        ),
        ("unguarded_read", (64,), "no bounds test guards the load of in at line 5"),
        ("required_macro", (4, 8), "reqd_work_group_size allows only 8x4x1"),
        ("deep_group", (1, 1, 128), "local_z is 128, over the device's limit of 64"),
        ("growing_argument", (256,), "65540 bytes of local memory, over the device's limit of 49152"),
    ],
)
def test_a_size_alone_is_refused_with_its_cause(name, size, reason):
    row = {f"local_{axis}": [side] for axis, side in zip("xyz", size, strict=False)}
    (candidate,) = wgprune.rank(HAZARDS[name].problem, "rtx-3090", row)
    assert (candidate.safety, candidate.predicted_ms, candidate.kept) == ("refused", None, False)
    assert reason in candidate.reason


def test_a_large_group_on_amd_suggests_the_attribute():
    row = {"local_x": [32], "local_y": [16]}
    assert "reqd_work_group_size" in wgprune.rank(HAZARDS["large_group_plain"].problem, "mi50", row)[0].reason


def test_a_partial_group_needs_opencl_2_and_is_not_padded():
    problem, row = HAZARDS["partial_group"].problem, {"local_x": [64]}
    assert wgprune.rank(problem, "mi50", row).best.global_size == (1000, 1, 1)
    for options in ("-cl-std=CL1.2", "-cl-uniform-work-group-size"):
        source = "__kernel void k(__global int *x) { x[get_global_id(0)] = 1; }"
        plain = wgprune.make_problem(source, global_size=1000, options=f"-cl-std=CL2.0 {options}")
        assert wgprune.rank(plain, "mi50", row).best is None
