"""The expression language, against Python's own evaluation of the same text."""

import contextlib
import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wgprune.errors import InputError
from wgprune.problem.expressions import evaluate, holds, names_in

ROWS = list(itertools.product([-3, 0, 1, 8], [-2, 0, 5]))
NAMES = {"a": np.array([a for a, _ in ROWS]), "b": np.array([b for _, b in ROWS]), "k": 4}
FUNCTIONS = {"min": min, "max": max, "abs": abs, "ceil_div": lambda x, y: -(-x // y)}
FORMS = [
    *(f"({{}} {op} {{}})" for op in ("+", "-", "*", "//", "%", "<", ">=", "==", "!=", "and", "or", "&", "^")),
    *("min({}, {})", "max({}, {}, {})", "ceil_div({}, {})", "abs({})", "(not {})", "(-{})", "({} ** 2)"),
    *("({} < {} <= {})", "({} if {} else {})", "({} in [{}, {}])", "(({}, {}) not in [(0, 0), (1, {})])"),
    *("({} << 2)", "({} >> 1)", "({} / {} > 1)"),
]
expressions = st.recursive(
    st.sampled_from(["a", "b", "k", "0", "1", "3"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=12,
)


def python_value(text, a, b):
    try:
        return eval(text, {**FUNCTIONS, "a": a, "b": b, "k": 4})
    except ZeroDivisionError:
        return None


@settings(max_examples=400)
@given(expressions)
def test_columns_agree_with_python_row_by_row(text):
    expected = [python_value(text, a, b) for a, b in ROWS]
    assert np.broadcast_to(holds(text, NAMES, "x"), len(ROWS)).tolist() == list(map(bool, expected))
    if None in expected:
        with pytest.raises(InputError, match="divides by zero"):
            evaluate(text, NAMES, "x")
    else:
        assert np.broadcast_to(evaluate(text, NAMES, "x"), len(ROWS)).tolist() == expected


TOKENS = """a b k t 0 1 -1 63 64 1e308 .5 9223372036854775807 99999999999999999999 'x' b'x' 1j None ...
+ - * / // % ** << >> & | ~ @ < == in is not and or if else ( ) ( ) [ ] { } , : . := lambda for
min max abs ceil_div"""


@settings(max_examples=600)
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=7).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_an_input_error(text):
    with contextlib.suppress(InputError):
        value = evaluate(text, NAMES | {"t": np.array(["float"] * len(ROWS))}, "x")
        assert np.shape(value) in ((), (len(ROWS),))


def test_scalars_come_back_as_python_values():
    values = [evaluate(formula, NAMES, "x") for formula in ("k * 2", "1 / k", "k > 1", "'half'", 7)]
    assert [(v, type(v)) for v in values] == [(8, int), (0.25, float), (True, bool), ("half", str), (7, int)]


def test_text_values_are_compared():
    names = {"T": np.array(["float", "half", "4"]), "n": np.array([1, 2, 3])}
    assert evaluate("T == 'half' or n == 1", names, "x").tolist() == [True, True, False]
    assert evaluate("T in ('float', 4)", names, "x").tolist() == [True, False, True]
    assert evaluate("2 if T == 'half' else 4", names, "x").tolist() == [4, 2, 4]


def test_narrow_columns_do_not_wrap():
    assert evaluate("n * n - 50000", {"n": np.array([200], np.uint8)}, "x").tolist() == [-10000]


def test_a_long_list_of_allowed_settings():
    text = f"(a, b) in {[(n, 5) for n in range(3000)]}"
    assert evaluate(text, NAMES, "x").tolist() == [a >= 0 and b == 5 for a, b in ROWS]


def test_names_exclude_functions():
    assert names_in("min(a, ceil_div(max, 2)) > local_x") == {"a", "max", "local_x"}
    assert names_in(3) == set()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k // b", "divides by zero at b=0"),
        ("K + 1", "unknown name 'K'; did you mean 'k'?"),
        ("a > 0 && b > 0", "write `and`"),
        ("a = 1", "not an expression"),
        ("k.real", "'k.real' is not allowed"),
        ("print(1)", "the functions are"),
        ("min(1)", "the functions are"),
        ("9 ** 9 ** 9", "64 bits"),
        ("1 << 63", "64 bits"),
        ("a * 2 ** 62", "64 bits"),
        ("99999999999999999999", "64 bits"),
        ("abs(~9223372036854775807)", "64 bits"),
        ("2 ** -1", "negative"),
        ("1e308 * 10", "not a finite number"),
        ("1.5 & 1", "need integers"),
        ("'x' * 9", "text can only be compared"),
        pytest.param("-" * 200 + "1", "nested deeper", id="deep"),
        pytest.param("1+" * 40_000 + "1", "nested deeper", id="long-chain"),
        pytest.param("1" + " " * 100_000, "longer than", id="long"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"^p.toml: global: .*{re.escape(cause)}"):
        evaluate(text, NAMES, "p.toml: global")
