"""The corpus against numpy on PoCL, and the hazards' predicates against Oclgrind."""

import corpus_cases
import hazard_cases
import numpy as np
import pytest
from corpus_cases import CASES, index_files
from hazard_cases import HAZARDS
from opencl_oracle import needs_oclgrind, run, simulate

from wgprune.problem.loading import corpus, load_problem
from wgprune.problem.space import baseline_rows, enumerate_candidates, enumerate_settings, violations


def test_every_kernel_has_a_problem_a_case_and_a_line_in_the_manual():
    names = {path.stem for path in corpus_cases.FOLDER.glob("*.cl")}
    manual = (corpus_cases.FOLDER.parent / "docs" / "corpus.md").read_text()
    assert len(names) >= 30
    assert names == set(corpus()) == {case.problem.kernel for case in CASES.values()}
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert {path.stem for path in hazard_cases.FOLDER.glob("*.cl")} == set(HAZARDS)


def test_index_files_are_small_and_what_the_generator_makes():
    files = index_files()
    assert {path.name for path in corpus_cases.FOLDER.glob("*.npy")} == set(files)
    for name, data in files.items():
        np.testing.assert_array_equal(np.load(corpus_cases.FOLDER / name), data, strict=True)
        assert (corpus_cases.FOLDER / name).stat().st_size < 200_000


@pytest.mark.parametrize("name", corpus())
def test_baseline_can_launch_unpadded_on_any_gpu(name):
    problem = load_problem(name)
    rows = baseline_rows(problem)
    baseline, _ = enumerate_candidates(problem, enumerate_settings(problem, rows), 256, (256,) * 3, rows=rows)
    assert list(violations(problem, baseline)) == [""]
    assert baseline.local_size.prod() <= 256
    assert not (baseline.global_size % baseline.local_size).any()


@pytest.mark.parametrize("case", CASES.values(), ids=str)
def test_kernel_matches_numpy(pocl, case):
    for launch in case.launches:
        assert case.wrong_buffers(launch, case.inputs(launch)), "doing nothing must not pass"
        assert case.wrong_buffers(launch, run(pocl, case, launch)) == [], launch


@needs_oclgrind
def test_kernels_make_no_invalid_access():
    raggedest = {case.problem.kernel: case for case in CASES.values()}
    runs = [(case, case.launches[-1]) for case in raggedest.values()]
    reports = zip(runs, simulate(runs), strict=True)
    assert [f"{case} {launch}: {report}" for (case, launch), report in reports if not report.right] == []


@needs_oclgrind
def test_hazard_predicates_hold_at_their_edges():
    runs = [(hazard, launch) for hazard in HAZARDS.values() for launch in hazard.launches]
    reports = zip(runs, simulate(runs), strict=True)
    assert [f"{h} {launch}: {r}" for (h, launch), r in reports if r.right != h.is_right(launch)] == []


@needs_oclgrind
def test_oclgrind_reports_match_counts_derived_on_paper():
    names = ("reduction", "axpy_vector", "histogram", "sobel", "convolution")
    tree, axpy, histogram, sobel, convolution = simulate((CASES[n], CASES[n].launches[0]) for n in names)

    # 4 groups of 32 over 256 columns. A tree has 31 additions of two loads and a store, in 5 steps.
    assert tree.counts == {
        ("load", "global"): 4 * 256,
        ("store", "global"): 4,
        ("load", "local"): 4 * (2 * 31 + 1),
        ("store", "local"): 4 * (32 + 31),
    }
    assert tree.bytes == {key: 4 * count for key, count in tree.counts.items()}
    assert tree.barriers == 4 * 32 * (1 + 5)
    assert axpy.counts == {("load", "global"): 2 * 3072 // 4, ("store", "global"): 3072 // 4}
    assert axpy.bytes == {key: 16 * count for key, count in axpy.counts.items()}
    assert histogram.counts["atomic", "local"] == 2048
    assert histogram.counts["atomic", "global"] == 256 // 32 * 64
    assert sobel.counts == {("load", "image"): 8 * 32 * 16, ("store", "image"): 32 * 16}
    assert convolution.counts["load", "constant"] == 25 * 32 * 16


@needs_oclgrind
def test_oclgrind_reports_name_the_fault():
    faults = {
        "invalid": ("unguarded_read", 64),
        "uninitialised": ("unwritten_halo", 5),
        "race": ("guard_clamps", 2),
        "divergence": ("return_direct", 32),
        "refused": ("required_direct", 64),
    }
    reports = simulate((HAZARDS[name], HAZARDS[name].launch([size])) for name, size in faults.values())
    assert [list(report.faults)[:1] for report in reports] == [[kind] for kind in faults]
