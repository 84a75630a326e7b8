"""The IR as text, and the values of the calls that it keeps."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_lowering_oracle import effects, lower

from wgprune.ir.build import binary, leaf
from wgprune.ir.built_ins import CALLS
from wgprune.ir.printing import dot, listing, show
from wgprune.ir.types import Scalar
from wgprune.ir.values import node

LOOP = """kernel void k(global float *a, int n) {
    for (int i = get_global_id(0); i < n && n < 99; i += 4)
        a[i] = sqrt(a[i]);
}"""


@pytest.mark.parametrize(
    "text",
    [
        "(n + m) * 3",
        "n - (m - 1)",
        "n / (m * 2)",
        "n << 2 | m & 3",
        "n < m ? a[n] : min(n, m)",
        "(int)((float)n * 0.1f)",
    ],
)
def test_an_expression_prints_as_it_was_written(text):
    kernel = lower(
        f"kernel void k(global int *a, int n, int m) {{ int x = a[n]; a[0] = {text.replace('a[n]', 'x')}; }}"
    )
    assert show(effects(kernel)[-1].values[0]) == text


def test_operations_of_later_stages_print():
    counter = node("counter", Scalar.INT, (), "i")
    assert show(node("recur", Scalar.INT, (counter, leaf("arg", "n")))) == "recur(i, n)"


def test_a_huge_graph_prints_briefly():
    value = leaf("arg", "n")
    for _ in range(5000):
        value = binary("mul", value, value)
    assert len(show(value)) < 1000


def test_listing():
    assert listing(lower(LOOP)).splitlines() == [
        "kernel k(__global float* a, int n)",
        "b0: line 1",
        "  goto b1",
        "b1: line 2, loop",
        "  int phi0 = global_id(0) from b0, phi0 + 4 from b2",
        "  goto b2 if phi0 < n && n < 99",
        "  goto b3 if !(phi0 < n && n < 99)",
        "b2: line 2",
        "  load 4 bytes of global a at phi0 * 4",
        "  store 4 bytes of global a at phi0 * 4: sqrt(a[phi0])",
        "  goto b1",
        "b3: line 2",
        "  return",
    ]


def test_dot_has_each_edge_with_its_condition_escaped():
    assert [line.strip() for line in dot(lower(LOOP)).splitlines() if "->" in line] == [
        'b0 -> b1 [label=""];',
        'b1 -> b2 [label="phi0 < n &amp;&amp; n < 99"];',
        'b1 -> b3 [label="!(phi0 < n &amp;&amp; n < 99)"];',
        'b2 -> b1 [label=""];',
    ]


@given(st.lists(st.integers(-(2**31), 2**31 - 1), min_size=1, max_size=4))
def test_integer_calls_on_arrays(numbers):
    a, bits = np.int32(numbers), [format(number % 2**32, "032b") for number in numbers]
    assert CALLS["popcount"](a).tolist() == [each.count("1") for each in bits]
    assert CALLS["clz"](a).tolist() == [32 - len(each.lstrip("0")) for each in bits]
    assert CALLS["ctz"](a).tolist() == [32 - len(each.rstrip("0")) for each in bits]
    assert CALLS["mul_hi"](a, np.int32(-77)).tolist() == [math.floor(-77 * x / 2**32) for x in numbers]
    assert CALLS["add_sat"](a, a).tolist() == [max(min(2 * x, 2**31 - 1), -(2**31)) for x in numbers]
