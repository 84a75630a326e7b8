"""The shape of the syntax tree for what OpenCL adds to C."""

import numpy as np
import pytest
from pycparser import c_ast

from wgprune.frontend.lexemes import BUILT_IN_TYPES
from wgprune.frontend.source import Program, Source
from wgprune.frontend.variants import parse_variants


def parse(text):
    (variant,) = parse_variants(Program((Source("k.cl", text),)), {"N": np.array([2, 4])})
    assert variant.error is None, variant.error
    return variant.declarations


def sketch(node):
    """A node as `Class(children)`, with names, operators and constants spelled out."""
    match node:
        case c_ast.ID():
            return node.name
        case c_ast.Constant():
            return node.value
        case c_ast.Typename():
            return " ".join(node.type.type.names)
    return f"{getattr(node, 'op', type(node).__name__)}({', '.join(map(sketch, node))})"


def body(text, before=""):
    return " ".join(map(sketch, parse(f"{before}\nvoid f() {{\n{text}\n}}")[-1].body.block_items))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(float4)(a, b, c, d);", "CompoundLiteral(float4, InitList(a, b, c, d))"),
        ("(float4)(1, 2, 3, 4).y;", "StructRef(CompoundLiteral(float4, InitList(1, 2, 3, 4)), y)"),
        ("-(int2)(a).x;", "-(StructRef(CompoundLiteral(int2, InitList(a)), x))"),
        ("(int2)((a, b), c);", "CompoundLiteral(int2, InitList(ExprList(a, b), c))"),
        ("(float)(a, b);", "Cast(float, ExprList(a, b))"),
        ("(float4)(float)(a);", "Cast(float4, Cast(float, a))"),
        ("(float2){a, b};", "CompoundLiteral(float2, InitList(a, b))"),
        ("a ?: b;", "TernaryOp(a, b)"),
        (
            "vec_step(float4) + vec_step(a) + __alignof__(int);",
            "+(+(vec_step(float4), vec_step(a)), _Alignof(int))",
        ),
        ("switch (a) { case 1 ... N: break; }", "Switch(a, Compound(Case(...(1, N), Break())))"),
        (
            'asm volatile("op" : "=r"(a), [o] "+r"(b[0]) : "r"(c) : "memory");',
            "FuncCall(__asm__, ExprList(a, ArrayRef(b, 0)))",
        ),
        ('__asm__("op" :: "r"(c));', "FuncCall(__asm__)"),
        ("a = INFINITY;", "=(a, /(1.0f, 0.0f))"),
        ("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\na;", "a"),
        ("#pragma unroll\na;", "a"),
    ],
)
def test_statements(text, expected):
    assert body(text) == expected


def test_vector_literals_follow_typedefs_and_their_scopes():
    before = "typedef float2 pair; typedef pair same;"
    assert body("(same)(a, b);", before) == "CompoundLiteral(same, InitList(a, b))"
    assert body("typedef float same; (same)(a, b);", before).endswith("Cast(same, ExprList(a, b))")
    assert body("int same; (same)(a, b);", before).endswith("FuncCall(same, ExprList(a, b))")


@pytest.mark.parametrize(
    ("hint", "count"),
    [
        ("#pragma unroll", ""),
        ("#pragma unroll 4", ", ExprList(4)"),
        ("#pragma unroll(TWICE)", ", ExprList(*(2, N))"),
        ("#pragma nounroll", ", ExprList(1)"),
        ('_Pragma("unroll N")', ", ExprList(N)"),
        ("__attribute__((opencl_unroll_hint(TWICE)))", ", ExprList(*(2, N))"),
        ("__attribute__((opencl_unroll_hint))", ""),
    ],
)
def test_unroll_hints(hint, count):
    expected = f"FuncCall(__unroll__{count})", "While(a, b)"
    assert body(f"{hint}\nwhile (a) b;", "#define TWICE 2 * N") == " ".join(expected)
    assert (
        body(f"if (c)\n{hint}\nwhile (a) b;", "#define TWICE 2 * N")
        == f"If(c, Compound({', '.join(expected)}))"
    )


@pytest.mark.parametrize(
    "text",
    [
        "SIZE kernel void k() {}",
        "kernel SIZE void k() {}",
        "kernel void SIZE k() {}",
        "kernel void k() SIZE {}",
        "kernel SIZE void k(); kernel void k() {}",
    ],
)
def test_required_size(text):
    size = "#define SIZE __attribute__((vec_type_hint(int), reqd_work_group_size(N, 2, 1)))\n"
    *_, kernel, other = parse(f"{size}{text} kernel void other() {{}}")
    assert sketch(kernel.body) == "Compound(FuncCall(__reqd_work_group_size__, ExprList(N, 2, 1)))"
    assert kernel.decl.funcspec == ["__kernel"]
    assert not other.body.block_items


def test_struct_layout_attributes():
    before, after, member = parse(
        "struct __attribute__((packed)) a { char c; };"
        "struct b { char c; } __attribute__((__aligned__(8), packed));"
        "struct c { char c __attribute__((unused)); };"
    )
    assert [decl.name for decl in before.type.decls] == ["__packed__", "c"]
    assert [decl.name for decl in after.type.decls] == ["__packed__", "__aligned__", "c"]
    assert after.type.decls[1].bitsize.value == "8"
    assert [decl.name for decl in member.type.decls] == ["c"]


def test_qualifiers_are_normalised():
    (function,) = parse("void f(global __const int *__restrict a, float *local p, read_only image2d_t i);")
    a, p, image = function.type.args.params
    assert (a.quals, a.type.quals) == (["__global", "const"], ["restrict"])
    assert (p.quals, p.type.quals) == ([], ["__local"])
    assert image.quals == ["__read_only"]


def test_built_in_types_are_identifier_types():
    assert {
        "uchar",
        "half",
        "bool",
        "float3",
        "image2d_t",
        "atomic_int",
        "cl_mem_fence_flags",
    } <= BUILT_IN_TYPES
    names = sorted(BUILT_IN_TYPES)
    assert [d.type.type.names[0] for d in parse("".join(f"{name} a_{name};" for name in names))] == names


@pytest.mark.parametrize(
    "text",
    [
        "typedef float wide __attribute__((ext_vector_type(4)));",
        "typedef int wide __attribute__((__vector_size__(16)));",
        "#pragma pack(push, 1)",
        '_Pragma("pack(1)")',
    ],
)
def test_layouts_that_would_be_misread_are_refused(text):
    (variant,) = parse_variants(Program((Source("k.cl", text),)))
    assert "is not supported" in variant.error.cause


def test_constants():
    (table,) = parse("int a[] = {1.0h, 1.f, 0x1p-2, 7u, 0xFFul, 'a'};")
    assert [c.type for c in table.init] == [
        "half",
        "float",
        "double",
        "unsigned int",
        "unsigned long int",
        "char",
    ]


def test_macro_bodies_take_the_place_of_the_call_and_arguments_keep_their_own():
    (declaration,) = parse("#define ADD(x) one + x\nint a = \\\n  ADD(\n\ttwo);")
    assert [str(operand.coord) for operand in declaration.init] == ["k.cl:3:3", "k.cl:4:2"]


def test_braces_end_only_functions():
    text = "_Alignas(4) struct { int a; } b, c; int d[] = (int[]){1}, e; struct s { int a; } f() {} int g;"
    assert [getattr(node, "decl", node).name for node in parse(text)] == list("bcdefg")
