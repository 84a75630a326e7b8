"""Candidate spaces, against plain loops over the full product."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgprune import InputError, make_problem
from wgprune.problem.names import label, names_of
from wgprune.problem.space import baseline_rows, enumerate_candidates, enumerate_settings, violations

SOURCE = "__kernel void k() {}"
RESTRICTIONS = [
    "A % B == 0",
    "C != 2",
    "A + B + C < 9",
    "local_x % A == 0",
    "global_y > 2 * local_y",
    "N > 1",
]


def space(rows=None, required=None, limits=(256, (256, 256, 4)), **fields):
    problem = make_problem(SOURCE, **fields)
    rows = rows and {name: np.array(column) for name, column in rows.items()}
    settings = enumerate_settings(problem, rows)
    candidates, owner = enumerate_candidates(problem, settings, *limits, required, rows)
    for name, column in settings.items():
        assert column[owner].tolist() == candidates.settings[name].tolist()
    return problem, candidates


def labels(**fields):
    problem, candidates = space(**fields)
    return [label(problem, candidates, row) for row in range(len(candidates))]


values = st.lists(st.integers(1, 6), min_size=1, max_size=3, unique=True)


@given(values, values, values, st.lists(st.sampled_from(RESTRICTIONS), unique=True), st.integers(1, 2))
def test_the_space_is_the_filtered_product_in_order(a, b, c, restrictions, n):
    expected = []
    for A, B, C, x, y in itertools.product(a, b, c, range(1, 7), range(1, 13)):
        names = {"A": A, "B": B, "C": C, "N": n, "local_x": x, "local_y": y, "global_y": 24 // C}
        if x * y <= 12 and all(eval(r, names) for r in restrictions):
            expected.append([A, B, C, x, y, 1, 10 * x, 24 // C, 1])
    _, found = space(
        limits=(12, (6, 12, 12)),
        global_size=["10 * local_x", "24 // C"],
        parameters={"A": a, "B": b, "C": c},
        defines={"N": n},
        restrictions=restrictions,
    )
    assert (
        np.column_stack([*found.settings.values(), found.local_size, found.global_size]).tolist() == expected
    )


def test_shapes_stay_within_the_device_and_near_the_global_size():
    shapes = itertools.product(range(1, 129), range(1, 65), range(1, 5))
    expected = [[x, y, z] for x, y, z in shapes if x * y * z <= 256]
    assert space(global_size=(65, 3, 1000))[1].local_size.tolist() == expected


def test_a_huge_product_with_tight_restrictions():
    names = [f"P{n}" for n in range(12)]
    chain = [f"{a} == {b}" for a, b in itertools.pairwise(names)]
    shuffled = dict.fromkeys(names[::2] + names[1::2], range(100))
    _, found = space(global_size=64, local_size=8, parameters=shuffled, restrictions=chain)
    assert [column.tolist() for column in found.settings.values()] == [list(range(100))] * 12


@pytest.mark.parametrize("restrictions", [[], ["A + B + C + D == 7"]])
def test_a_space_past_the_limit_is_refused(restrictions):
    with pytest.raises(InputError, match="limit of"):
        space(global_size=64, parameters=dict.fromkeys("ABCD", range(1000)), restrictions=restrictions)


def test_a_restriction_that_divides_by_zero_does_not_hold():
    found = labels(global_size=8, local_size=8, parameters={"A": [0, 2, 3]}, restrictions="8 % A == 0")
    assert found == ["8 A=2"]


def test_a_restriction_guards_the_global_size():
    fields = {"global_size": "4 // A", "local_size": 1, "parameters": {"A": [2, 8]}}
    assert labels(**fields, restrictions="A * local_x <= 4") == ["1 A=2"]
    with pytest.raises(InputError, match="'4 // A' is 0 at A=8"):
        space(**fields)


def test_a_required_size_replaces_the_shapes():
    required = np.array([[0, 0, 0], [8, 4, 1]])
    found = labels(
        global_size=(64, 64), parameters={"T": ["half", 2]}, required=required, limits=(2, (2, 2, 2))
    )
    assert found == ["1x1 T=half", "1x2 T=half", "2x1 T=half", "8x4 T=2"]


def test_listed_rows_are_kept_in_order_whatever_the_limits():
    rows = {"A": [9, 1, 9, 9], "local_x": [4096, 2, 4096, 3]}
    fields = {
        "global_size": 64,
        "parameters": {"A": [1, 2], "B": [7]},
        "restrictions": ["local_x < 99", "A < 3"],
    }
    assert labels(rows=rows, **fields) == ["4096 A=9 B=7", "2 A=1 B=7", "3 A=9 B=7"]
    assert violations(*space(rows=rows, **fields)).tolist() == ["local_x < 99", "", "A < 3"]


def test_listed_settings_take_their_size_from_the_problem():
    found = labels(rows={"A": [4, 2, 4]}, global_size=64, local_size="A * 2", parameters={"A": [1, 2]})
    assert found == ["8 A=4", "4 A=2"]


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        ({"local_x": [1]}, {"parameters": {"A": [1, 2]}}, "no value is given for the parameter A"),
        ({"a": [1]}, {"parameters": {"A": [1]}}, "'a' is not a parameter; did you mean 'A'?"),
        ({"A": ["x"]}, {"parameters": {"A": [1]}}, "A takes integers"),
        ({"local_x": [8]}, {}, "no value is given for local_y"),
        ({"local_x": [8], "local_y": [0]}, {}, "'local_y' is 0"),
        ({"local_x": [8], "local_y": [1], "local_z": [2]}, {}, "a 2-dimensional launch makes it 1"),
        ({"local_x": [8]}, {"local_size": (4, 4)}, "given as 8 where the problem's `local` makes it 4"),
        (None, {"local_size": ("8 / A", 1), "parameters": {"A": [2, 3]}}, "divide with // or ceil_div"),
    ],
)
def test_faults_are_named(rows, fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        space(rows=rows, global_size=(64, 64), **fields)


def test_expressions_see_defines_options_and_numeric_arguments():
    fields = {"defines": {"A": "0x10"}, "options": "-DB=3 -D C", "args": {"n": 5}}
    problem, found = space(global_size="A * B * C * n", local_size=4, **fields)
    assert names_of(problem, found)["global_x"].tolist() == [240]


def test_the_baseline_is_one_row():
    problem = make_problem(
        SOURCE, global_size=8, parameters={"T": ["a", "b"]}, baseline={"T": "b", "local_x": 4}
    )
    assert {name: column.tolist() for name, column in baseline_rows(problem).items()} == {
        "T": ["b"],
        "local_x": [4],
    }
