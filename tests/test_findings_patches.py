"""Patches apply, mend their finding and keep the result on PoCL, or else are withheld."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import wgprune
from wgprune import cli
from wgprune.findings.patching import mending

N = 256
HEAD = "__kernel void k(__global const float *a, __global const float *b, __global float *out, int n)"
IDS = "int x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);"
WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"


def kernel(body, before=""):
    return f"{before}{HEAD}\n{{\n    {IDS}\n    {body}\n}}\n"


PRODUCT = "for (int j = 0; j < n; j++)\n        out[y * n + x] += a[y * n + j] * b[j * n + x];"
COLUMNS = f"""__local float tile%s;
    tile%s = a[y * n + x];
    {WAIT}
    float sum = 0;
    for (int r = 0; r < n; r++) sum += tile%s;
    out[y * n + x] = sum;"""
SQUARE = COLUMNS % ("[16][16]", "[ly][lx]", "[lx][(ly + r) & 15]")
SERIES = "float sum = 0;\n    for (int j = 0; j < n; j++) sum = sum * a[x] + %s;\n    out[y * n + x] = sum;"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explained(name="k.cl", n=N, **keywords):
    keywords = {"global_size": (n, n), "local_size": (16, 16), "args": {"n": n}} | keywords
    return wgprune.explain(wgprune.make_problem(Path(name), **keywords), "rtx-3090")


def patch_of(source, name="k.cl", **keywords):
    Path(name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return explained(name, **keywords).patch()


def apply(patch, tool="patch -p0"):
    subprocess.run(tool.split(), input=patch.diff, check=True, capture_output=True)


def output(context, source, n=N, global_size=(N, N), local_size=(16, 16)):
    import pyopencl as cl

    arrays = np.random.default_rng(0).random((3, (n + 32) ** 2), np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    queue = cl.CommandQueue(context)
    cl.Kernel(cl.Program(context, source).build(), "k")(queue, global_size, local_size, *buffers, np.int32(n))
    cl.enqueue_copy(queue, arrays[2], buffers[2])
    return arrays[2]


MENDED = {
    "sum": (kernel(PRODUCT), "float out_sum = out[y * n + x];"),
    "sum under an if": (kernel(f"if (x < n)\n    #pragma unroll 2\n    {PRODUCT} // last"), "if (x < n) {"),
    "sum on one line": (kernel(f"if (x < n) {PRODUCT} else out[0] = 1;".replace("\n", "")), "} else"),
    "sum in a macro": (
        kernel(PRODUCT.replace("out[y * n + x] +=", "AT(out) = AT(out) +"), "#define AT(m) m[y * n + x]\n"),
        "out_sum = out_sum +",
    ),
    "sum through a pointer": (
        kernel("__global float *p = out + y * n + x; int j = 0;\n    do *p += a[j] * b[x]; while (++j < n);"),
        "*p = out_sum;",
    ),
    "sum of a row of its own length": (
        kernel("out[y * n + x] = 0;" + PRODUCT.replace("j < n", "j < x")),
        "out_sum",
    ),
    "sums of two loops": (kernel(f"{PRODUCT}\n    {PRODUCT}"), "out_sum2"),
    "padding": (kernel(SQUARE), "tile[16][17]"),
    "padding of a flat array": (
        kernel(COLUMNS % ("[T * T]", "[ly * T + lx]", "[lx * T + ((ly + r) & 15)]"), "#define T 16\n"),
        "tile[T * (T + 1)]",
    ),
    "padding by gaps": (kernel(COLUMNS % ("[256]", "[ly << 4 | lx]", "[lx << 4 | ly ^ r & 1]")), "256 / 32]"),
    "constant": (kernel(SERIES % "0.3"), "0.3f"),
    "constants in macros": (
        kernel(SERIES % "M_PI * b[j] * THIRD", "#define THIRD 0.33\n"),
        "M_PI_F * b[j] * (float)THIRD",
    ),
    "constant in a helper": (kernel(SERIES % "f(b[j])", "float f(float v) { return v * 0.3; }\n"), "0.3f"),
    "sum and constant": (kernel(PRODUCT.replace("+= ", "+= 0.3 * ")), "out_sum += 0.3f"),
}


@pytest.mark.parametrize("case", MENDED)
def test_a_patch_mends_its_finding_and_keeps_the_result(case, pocl):
    source, expected = MENDED[case]
    patch, before = patch_of(source), explained()
    assert patch.declined == ()
    apply(patch)
    text, after = Path("k.cl").read_text(), explained()
    assert expected in text
    assert patch.gain == pytest.approx(before.at.time_ms / after.at.time_ms, rel=0.02)
    assert patch.gain > 1.1
    assert after.patch().diff == b""
    is_rounded = "constant" in case
    assert (b"rounds otherwise" in patch.diff) == is_rounded
    assert (b"must not overlap" in patch.diff) == ("sum" in case)
    np.testing.assert_allclose(output(pocl, text), output(pocl, source), rtol=1e-4 * is_rounded)


def test_a_bounds_test_lets_the_launch_be_padded(pocl):
    source, n = kernel("out[y * n + x] += a[y * n + x];").replace(IDS, IDS.split(", lx")[0] + ";"), 1031
    apply(patch_of(source, n=n, local_size=None))
    text = Path("k.cl").read_text()
    assert "{\n    if (get_global_id(0) >= n || get_global_id(1) >= n) return;\n" in text
    assert np.array_equal(output(pocl, text, n, (1040, 1040)), output(pocl, source, n, (n, n), (1, 1)))


def test_the_bound_is_the_argument_that_holds_it():
    source = """kernel void k(global float *out, int height, int width) {
        out[get_global_id(1) * width + get_global_id(0)] = 1;
    }"""
    patch = patch_of(source, n=1031, local_size=None, args={"width": 1031, "height": 1031})
    assert b"get_global_id(0) >= width || get_global_id(1) >= height" in patch.diff
    patch = patch_of(source, n=1031, local_size=None, args={"width": 1031, "height": 7})
    assert b">= height" not in patch.diff


DECLINED = {
    "touches out elsewhere": (kernel(PRODUCT.replace("a[y * n + j]", "out[n * n + j]")), {}),
    "under a test": (kernel(PRODUCT.replace("out[y", "if (a[j] > 0.5f) out[y")), {}),
    "some work-items may skip the loop": (kernel(PRODUCT.replace("j < n", "j < n - x")), {}),
    "has an #if": (kernel(PRODUCT.replace("\n", "\n#if 1\n") + "\n#else\n;\n#endif\n    ;"), {}),
    "no result to compare with": (kernel(PRODUCT.replace("out[y * n + x]", "out[x]")), {}),
    "the host sets the size": (
        kernel(COLUMNS.partition("\n")[2] % ("[ly * 16 + lx]", "[lx * 16 + ((ly + r) & 15)]")).replace(
            "int n)", "int n, __local float *tile)"
        ),
        {},
    ),
    # The rows are no longer where a flat pointer looks for them.
    "not shown to be right": (kernel(SQUARE.replace("= sum;", "= sum + ((__local float *)tile)[16];")), {}),
    # In floats the small term is lost.
    "is not shown to be right at": (kernel(SERIES % "(b[j] * 1e-9 + 1.0 - 1.0) * 1e9"), {}),
    "inside the macro": (kernel(SERIES % "F(b[j])", "#define F(v) (v * 0.3)\n"), {}),
    "other code uses too": (
        kernel(
            SERIES % "f(b[j])",
            "float f(float v) { return v * 0.3; }\nkernel void o(global float *p) { *p = f(*p); }\n",
        ),
        {"kernel": "k"},
    ),
    "UTF-16": (kernel(PRODUCT).encode("utf-16"), {}),
}


@pytest.mark.parametrize("why", DECLINED)
def test_what_is_not_shown_to_be_right_is_not_printed(why):
    patch = patch_of(DECLINED[why][0], **DECLINED[why][1])
    assert (patch.diff, patch.changes, patch.gain) == (b"", (), None)
    assert why in patch.declined[0]


def test_a_sum_stays_in_memory_that_the_host_passes_twice():
    source = kernel(PRODUCT.replace("b[j * n + x]", "b[y * n + x]"))
    assert patch_of(source).diff
    assert not patch_of(source, args={"n": N, "b": wgprune.Memory(shares="out")}).diff


def test_the_executor_catches_a_wrong_edit_of_a_long_loop(monkeypatch):
    right = mending.private_sums

    def wrong(*arguments):
        return [
            (start, end, new.replace("] = out_sum", "] += out_sum")) for start, end, new in right(*arguments)
        ]

    assert patch_of(kernel(PRODUCT), n=8192).diff
    monkeypatch.setattr(mending, "private_sums", wrong)
    assert "not shown to be right" in patch_of(kernel(PRODUCT), n=8192).declined[0]


@pytest.mark.parametrize("tool", ["patch -p0", "git apply"])
@pytest.mark.parametrize("name", ["k.cl", "my src/k.cl"])
def test_all_other_bytes_stay(tool, name):
    def saved(text):
        return b"\xef\xbb\xbf" + text.rstrip().replace("\n", "\r\n").encode().replace(b"?", b"\xe9")

    source = kernel("/* caf? */ " + PRODUCT.replace("+= ", "+= 0.3 * "))
    subprocess.run(["git", "init", "-q"], check=True)
    Path(name).parent.mkdir(exist_ok=True)
    apply(patch_of(source, name))
    expected = saved(Path(name).read_text())
    apply(patch_of(saved(source), name), tool)
    assert b"out_sum += 0.3f" in expected
    assert Path(name).read_bytes() == expected


def test_cuda():
    source = """template <class T> __global__ void k(const T *a, T *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 0; j < n; j++) out[x] += 0.3 * a[j * n + x];
}
"""
    launch = {"global_size": 8191, "local_size": None, "args": {"n": 8191}}
    patch = patch_of(source, "k.cu", kernel="k<float>", **launch)
    assert b"T out_sum = out[x];" in patch.diff
    assert b"if (blockIdx.x * blockDim.x + threadIdx.x >= n) return;" in patch.diff
    assert "other instances of the template" in patch.declined[0]
    assert (
        b"0.3f * a"
        in patch_of(source.replace("template <class T>", "using T = float;"), "k.cu", **launch).diff
    )


def test_the_command(capsysbinary):
    command = ["explain", "k.cl", "--global", "256,256", "--local", "16,16", "--arg", "n=256", "--diff"]
    command += ["--device", "rtx-3090", "--quiet"]
    diff = patch_of(kernel(PRODUCT)).diff
    assert (cli.main(command), capsysbinary.readouterr().out) == (0, diff)
    assert Path("k.cl").read_text() == kernel(PRODUCT)
    assert cli.main([*command, "--format", "json"]) == 2
    Path("k.cl").write_text(kernel(PRODUCT + " // wgprune: ignore"))
    assert (cli.main(command), capsysbinary.readouterr().out) == (0, b"")
