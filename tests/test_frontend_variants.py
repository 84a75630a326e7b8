"""How rows are split and shared, and how faults and limits are reported."""

import itertools
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycparser.c_generator import CGenerator

from wgprune.errors import Position
from wgprune.frontend import limits
from wgprune.frontend.files import source_error
from wgprune.frontend.source import Program, Source
from wgprune.frontend.variants import parse_variants


def parse(text, options=(), **columns):
    arrays = {name: np.array(values) for name, values in columns.items()}
    return parse_variants(Program((Source("k.cl", text),), options), arrays)


def summary(variants):
    return [(v.rows.tolist(), "; ".join(map(CGenerator().visit, v.declarations))) for v in variants]


def test_a_tuning_macro_stays_a_symbol_and_is_defined():
    (variant,) = parse("#ifndef N\n#define N 8\n#endif\nint a[N];", N=[1, 2, 3], UNUSED=[4, 5, 6])
    assert summary([variant]) == [([0, 1, 2], "int a[N]")]
    assert variant.symbols == {"N"}


def test_rows_split_by_outcome_and_not_by_value():
    variants = parse("#define BIG (N > 2)\n#if BIG\nint a[N];\n#else\nint b;\n#endif", N=[1, 3, 2, 4])
    assert summary(variants) == [([0, 2], "int b"), ([1, 3], "int a[N]")]
    assert [variant.symbols for variant in variants] == [set(), {"N"}]


def test_pasted_stringised_and_text_macros_split_by_value():
    cat = "#define C(a, b) a ## b\n#define CAT(a, b) C(a, b)\n#define Q(a) #a\n#define QUOTE(a) Q(a)\n"
    assert summary(parse(cat + "CAT(int, N) a;", N=[2, 4, 2])) == [([0, 2], "int2 a"), ([1], "int4 a")]
    assert summary(parse(cat + "char a[] = QUOTE(N);", N=[-1]))[0][1] == 'char a[] = "-1"'
    assert summary(parse(cat + "int C(a, N);", N=[2, 4])) == [([0, 1], "int aN")]
    variants = parse("T a;", T=["unsigned int", "float"], UNUSED=["x", "y"])
    assert summary(variants) == [([0], "unsigned int a"), ([1], "float a")]


def test_the_source_may_redefine_a_tuning_macro():
    assert summary(parse("int a = N;\n#undef N\n#define N 3\nint b = N;", N=[1, 2])) == [
        ([0, 1], "int a = N; int b = 3")
    ]


def test_variants_share_the_declarations_on_which_they_agree():
    text = "#if N\n#define V 1\n#else\n#define V 2\n#endif\nvoid f() {} int a = V; void g() { N; }"
    first, second = parse(text, N=[0, 1])
    assert [a is b for a, b in zip(first.declarations, second.declarations, strict=True)] == [
        True,
        False,
        True,
    ]


def test_the_same_tokens_parse_anew_when_a_name_becomes_a_type():
    text = "#if N == 1\ntypedef int t;\n#elif N == 2\ntypedef int2 t;\n#endif\nint a = (t)(1, 2);"
    kinds = [type(variant.declarations[-1].init).__name__ for variant in parse(text, N=[0, 1, 2])]
    assert kinds == ["FuncCall", "Cast", "CompoundLiteral"]


def test_an_error_belongs_to_its_rows_only():
    text = "#if 4 / N == 4\n#error too small\n#elif N == 2\nint int\n#endif\n"
    causes = [variant.error and variant.error.cause for variant in parse(text, N=[0, 1, 2, 3])]
    assert causes[:2] == ["division by zero in #if", "#error too small"]
    assert causes[2] and causes[3] is None


def test_no_rows_give_no_variants():
    assert parse("int a;", N=[]) == []


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("int a = 1\nint b;", "1:9", "expected ';' after '1'"),
        ("#define BAD (1 + )\nint a =  BAD;", "2:10", "expected an expression"),
        ("void f() {\n  int a;", "2:8", "expected '}'"),
        ("void f(global real *a) {}", "1:15", "unknown type 'real'"),
        ("void f(real *a) {}", "1:8", "unknown type 'real'"),
        ("real *f() {}", "1:1", "unknown type 'real'"),
        ("struct s { real a; };", "1:12", "unknown type 'real'"),
        ("void f() { real a; }", "1:12", "unknown type 'real'"),
        ("void f(int N) {}", "1:12", "'N', which is a tuning macro"),
        ("int a = 1f;", "1:9", "not a valid number"),
        ("int a = 99999999999999999999;", "1:9", "64 bits"),
        ("int a = @;", "1:9", "stray '@'"),
        ('char a[] = "x;', "1:12", "never closed"),
        ("int a; /* open\n", "1:8", "comment is never closed"),
        ("#if 1\nint a;", "1:2", "#if without #endif"),
        ("#endif", "1:2", "#endif without #if"),
        ("#if 1\n#else\n#elif 1\n#endif", "3:2", "#elif after #else"),
        ("#if 1.5\n#endif", "1:5", "expected an integer"),
        ("#if F(1)\n#endif", "1:5", "'F' is not a macro"),
        ("#inclde <a>", "1:2", "unknown directive #inclde"),
        ('#include "none.h"', "1:10", 'cannot find "none.h"'),
        ("#define F(a, 1) a", "1:10", "parameters are names"),
        ("#define F(a) #b", "1:14", "followed by a parameter"),
        ("#define F(a) a\nF(1, 2)", "2:1", "takes 1 argument(s), not 2"),
        ("#define F(a) a\nF(1\n#define G\n", "2:1", "never closed"),
        ("__attribute__((reqd_work_group_size(1, 1))) kernel void k() {}", "1:37", "three sizes"),
    ],
)
def test_faults_name_the_place_and_the_cause(text, place, cause):
    (variant,) = parse(text, N=[1])
    assert str(variant.error.position) == f"k.cl:{place}"
    assert cause in variant.error.cause
    assert variant.error.line_text == text.split("\n")[variant.error.position.line - 1]


def test_a_fault_in_an_include_shows_its_line(tmp_path):
    header = tmp_path / "a.h"
    header.write_text("// header\nint a = ];\n")
    (variant,) = parse("#include <a.h>", ("-I", str(tmp_path)))
    assert str(variant.error) == f"{header}:2:9: expected an expression before ']'\nint a = ];\n        ^"
    assert source_error("why", Position(str(header), 1, 1), variant.files).line_text == "// header"
    assert source_error("why", Position("other", 9, 1), variant.files).line_text == ""


def test_line_directives_move_the_place_and_keep_the_text():
    error = parse('#line 100 "made.cl"\nint a = ];')[0].error
    assert (str(error.position), error.line_text) == ("made.cl:100:9", "int a = ];")


@pytest.mark.parametrize("options", [("-D",), ("-D1=2",)])
def test_bad_options_are_errors_of_every_row(options):
    (variant,) = parse("", options, N=[1, 2])
    assert (variant.rows.tolist(), variant.error.position.file) == ([0, 1], "<options>")


def nest(opening, core, closing, depth):
    return opening * depth + core + closing * depth


DEEP = limits.MAX_NESTING + 1
PAST_A_LIMIT = {
    "larger than": " " * (limits.MAX_SOURCE_BYTES + 1),
    "brackets are nested": "int a = " + nest("(", "1", ")", DEEP),
    "nested too deeply": "int a = " + "!" * 50_000 + "1;",
    "the test is nested": "#if " + nest("(", "1", ")", DEEP) + "\n#endif",
    "macro calls are nested": "#define F(x) x\n" + nest("F(", "1", ")", DEEP),
    "macros expand to more": "#define F(x) x x x x\n" + nest("F(", "1", ")", 40),
    "expand to more than": "#define C(x) x ## x\n#define F(x) C(x)\n" + nest("F(", "a", ")", 60),
}


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_limits(cause):
    recursion_limit = sys.getrecursionlimit()
    (variant,) = parse(PAST_A_LIMIT[cause])
    assert cause in variant.error.cause
    assert sys.getrecursionlimit() == recursion_limit


@pytest.mark.parametrize(
    "text",
    [
        "int a = " + nest("(int2)(1, 1 + -", "1", ").x", limits.MAX_NESTING) + ";",
        "int a = " + nest("(int[", "1", "]){1}[0]", limits.MAX_NESTING // 2) + ";",
        "void f() {" + nest("if (1) {", "", "}", limits.MAX_NESTING - 1) + "}",
        "void f() {" + "if (1) ; else " * 1000 + ";}",
        nest("#if 1\n", "int a;\n", "#endif\n", 5000),
    ],
    ids=["vectors", "type names", "blocks", "else if", "conditionals"],
)
def test_deep_programs_within_the_limits_parse(text):
    (variant,) = parse(text)
    assert (variant.error, len(variant.declarations)) == (None, 1)


@pytest.mark.parametrize(
    ("header", "times", "cause"),
    [
        ('#include "a.h"\n', 1, "includes are nested"),
        ("", limits.MAX_INCLUDES + 1, "more than 10,000 includes"),
        ("int a;" * 1000, 1000, "the program has more than"),
    ],
    ids=["cycle", "count", "size"],
)
def test_include_limits(tmp_path, header, times, cause):
    (tmp_path / "a.h").write_text(header)
    assert cause in parse("#include <a.h>\n" * times, (f"-I{tmp_path}",))[0].error.cause


def test_the_number_of_variants_is_limited():
    bits = limits.MAX_VARIANTS.bit_length()
    (variant,) = parse("".join(f"#if N >> {bit} & 1\n#endif\n" for bit in range(bits)), N=range(1 << bits))
    assert "different programs" in variant.error.cause


LINES = st.sampled_from(
    [
        *("#define X A", "#define X 1", "#undef X", "#define X CAT(B, 0)", "#undef A", "typedef int2 t;"),
        *(
            "int a = X;",
            "int b = (t)(X, B);",
            "#if X > 0\n#define Y 2\n#endif",
            "#if A\ntypedef int t;\n#endif",
        ),
        *("#if B == Y\nint c = Y;\n#elif A\n#error\n#endif", "int d =\n#if X\nA +\n#endif\nY;"),
    ]
)


@settings(max_examples=60)
@given(st.lists(LINES, max_size=10))
def test_all_rows_at_once_equal_each_row_with_fixed_macros(lines):
    text = "#define C(a, b) a ## b\n#define CAT(a, b) C(a, b)\n" + "\n".join(lines)
    rows = list(itertools.product((0, 1), (0, 1, 2)))
    variants = parse(text, A=[a for a, _ in rows], B=[b for _, b in rows])
    assert sorted(row for variant in variants for row in variant.rows) == list(range(len(rows)))
    for variant in variants:
        for a, b in (rows[row] for row in variant.rows):
            (fixed,) = parse(text, (f"-DA={a}", f"-DB={b}"))
            values = str.maketrans({"A": str(a), "B": str(b)})
            assert str(variant.error) == str(fixed.error)
            assert summary([variant])[0][1].translate(values) == summary([fixed])[0][1].translate(values)
