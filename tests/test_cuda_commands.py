"""CUDA and HIP files through the commands, problem files and Kernel Tuner."""

import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from cuda_cases import lower, variants

import wgprune
from wgprune.cli import main
from wgprune.runtime import analysis
from wgprune.safety.space import open_space

FILE = r"""
#include <cuda_runtime.h>
#include <torch/extension.h>
#include "missing.h"
#pragma pack(push, 1)
struct Header { unsigned bits : 3; std::string name; virtual ~Header() = default; };
#pragma pack(pop)
REGISTER_SOMETHING(scale, 1)
namespace app {
template <class T, int Width = 1>
__global__ void __launch_bounds__(256) scale(T* data, T by, int n) {
    for (int w = 0; w < Width; w++) {
        int i = (blockIdx.x * blockDim.x + threadIdx.x) * Width + w;
        if (i < n) data[i] *= by;
    }
}
template <class T> void launch(T* data) { scale<T, 2><<<dim3(4, 4), 64, 0, at::stream()>>>(data, 2, 9); }
}
class Host : public Unknown<int> {
  public:
    Host() : a{1}, b(R"(a } raw " string)") { try { auto p = new int[3]; } catch (...) { throw; } }
};
extern "C" {
__global__ void reverse(int* data) {
    extern __shared__ int row[];
    row[threadIdx.x] = data[blockIdx.x * blockDim.x + threadIdx.x];
    data[blockIdx.x * blockDim.x + threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
}
}
__global__ void twice(float* a) { a[threadIdx.x] *= 2; }
__global__ void twice(int* a) { a[threadIdx.x] *= 2; }
template <class Traits> __global__ void vague(typename Traits::Missing* p) {}
PYBIND11_MODULE(app, m) { m.def("launch", &app::launch<double>, "it's 1'000"); }
"""
STAGED = """__global__ void k(float* a) {
    STORAGE; int i = blockIdx.x * blockDim.x + threadIdx.x;
    s[threadIdx.x] = a[i]; __syncthreads(); a[i] = 2 * s[threadIdx.x];
}"""


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "app.cu").write_text(FILE)
    return path


def reasons(source, device="rtx-3090", **fields):
    problem = wgprune.make_problem(source, **{"language": "cuda", "global_size": 1 << 16} | fields)
    return {c.local_size[0]: c.reason if c.safety == "refused" else "" for c in wgprune.rank(problem, device)}


def test_analyze_lists_every_kernel_under_a_name_that_chooses_it(path):
    kernels = wgprune.analyze(path).kernels
    names = [kernel.name for kernel in kernels]
    assert names == ["app::scale<double, 2>", "reverse", "twice", "twice#2", "vague<float>"]
    assert [[a.id for a in k.assumptions] for k in kernels[::4]] == [
        ["template-arguments"],
        ["unread-template"],
    ]
    for kernel in kernels[:4]:
        [again] = wgprune.analyze(path, kernel=kernel.name).kernels
        assert (again.arguments, again.assumptions) == (kernel.arguments, ())


def test_findings_and_reports_use_cudas_words(path, capsys):
    assert main(["analyze", str(path), "--kernel", "reverse"]) == 0
    main(["rank", str(path), "--kernel", "reverse", "--grid", "64", "--device", "rtx-3090"])
    main(
        [
            "explain",
            str(path),
            "--kernel",
            "scale<float>",
            "--global",
            "9999",
            "--arg",
            "n=9999",
            "--device",
            "tesla-t4",
        ]
    )
    text = capsys.readouterr().out
    assert "[missing-barrier]" in text
    assert "shared memory" in text
    assert [word for word in ("work-", "local memory", "local_id", "__local", "get_") if word in text] == []


def test_an_instance_may_name_parameters_and_a_grid_may_follow_the_block(path):
    problem = wgprune.load_problem(
        path,
        kernel="scale<REAL, WIDTH>",
        grid="ceil_div(n, local_x * WIDTH)",
        parameters={"WIDTH": [1, 4], "REAL": ["float", "double"]},
        args={"n": 100_000},
    )
    ranking = wgprune.rank(problem, "rtx-3090")
    for c in ranking:
        assert c.global_size[0] == -(-100_000 // (c.local_size[0] * c.settings["WIDTH"])) * c.local_size[0]
        assert (c.reason == "__launch_bounds__ allows only up to 256 threads") == (c.local_size[0] > 256)
    assert (ranking.best.safety, ranking.best.settings["REAL"]) == ("proved", "float")


@pytest.mark.parametrize("grid", ["(n + blockDim.x - 1) / blockDim.x", "(n + 255) / 256", "(n + 255) // 256"])
def test_a_grid_divides_as_the_host_does(path, grid):
    problem = wgprune.load_problem(path, kernel="scale<float>", grid=grid, local_size=256, args={"n": 1000})
    assert wgprune.rank(problem, "rtx-3090").best.global_size == (1024, 1, 1)


@pytest.mark.parametrize(("name", "values"), [("Width", [1, 2]), ("T", ["float", "unsigned int"])])
def test_a_tuning_macro_that_hides_a_templates_parameter_is_named(path, name, values):
    fields = {"kernel": "scale<float>", "global_size": 64, "args": {"n": 64}, "parameters": {name: values}}
    with pytest.raises(wgprune.WgpruneError, match=f"{name} is a macro, so it cannot name a template's"):
        wgprune.prune(wgprune.load_problem(path, **fields), "rtx-3090")


def test_hip_keeps_both_bounds_of_a_flat_size():
    source = """__global__ void __attribute__((amdgpu_flat_work_group_size(64, 128))) k(int* a) {
        a[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    }"""
    found = reasons(source, "mi50", language="hip")
    assert [size for size in (32, 64, 128, 256) if not found[size]] == [64, 128]


def test_a_loop_over_the_grid_is_described_in_cudas_words(tmp_path):
    (path := tmp_path / "fill.cu").write_text("""__global__ void fill(int* a, int n) {
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) a[i] = 0;
    }""")
    [loop] = wgprune.analyze(path).kernels[0].loops
    assert loop.trips.endswith("/ (gridDim.x * blockDim.x)")


def test_a_vote_adds_no_dimension(tmp_path):
    (path := tmp_path / "vote.cu").write_text(
        "__global__ void k(int* a) { a[threadIdx.x] = __ballot_sync(~0u, a[threadIdx.x] > 0); }"
    )
    assert wgprune.analyze(path).kernels[0].dimensions == 1


@pytest.mark.parametrize(
    "body",
    [
        "Guard g{a};",
        "Guard g[1]; g[0].p = a;",
        "Holder h; h.g.p = a;",
        "Derived d; d.p = a;",
        "Guard{a};",
    ],
)
def test_no_size_is_trusted_where_a_destructor_does_work(body):
    source = f"""struct Guard {{ int* p; __device__ ~Guard() {{ *p = threadIdx.x; }} }};
        struct Holder {{ Guard g; }};
        struct Derived : Guard {{}};
        __global__ void k(int* a) {{ a += blockIdx.x * blockDim.x + threadIdx.x; {body} }}"""
    problem = wgprune.make_problem(source, language="cuda", global_size=4096)
    assert set(wgprune.rank(problem, "rtx-3090", {"local_x": [64, 256]}).safety) == {"unknown"}


def test_too_many_bindings_are_a_fault_of_the_source():
    with pytest.raises(wgprune.SourceError, match="fewer members than these 3 names"):
        lower("__global__ void k(int2* p) { auto [a, b, c] = *p; p->x = c; }", "k")


def test_a_macro_splits_variants_only_where_the_compiler_needs_its_value():
    source = """template <int N> struct Words { static constexpr int value = N; };
        template <> struct Words<2> { static constexpr int value = 7; };
        __global__ void k(int* a) {
            static_assert(A < 5, "too large");
            if constexpr (B > 1) a[0] = Words<A>::value; else a[C] = A;
        }"""
    a, b, c = np.array(list(product([1, 2, 3, 5], [1, 2], [1, 2]))).T
    found = variants(source, A=a, B=b, C=c)
    groups = {(frozenset(a[v.variant.rows]), frozenset(b[v.variant.rows]), bool(v.error)) for v in found}
    expected = [({5}, {1, 2}, True), ({1, 2, 3}, {1}, False), ({2}, {2}, False), ({1, 3}, {2}, False)]
    assert groups == {(frozenset(x), frozenset(y), error) for x, y, error in expected}


def test_a_size_that_only_chooses_a_branch_is_not_proved():
    source = "__global__ void k(int* a) { int i = blockIdx.x * blockDim.x + threadIdx.x;"
    source += "if constexpr (B > 64) a[i] = 1; else a[i] = 2; }"
    problem = wgprune.make_problem(
        source, language="cuda", global_size=4096, local_size="B", parameters={"B": [64, 128]}
    )
    assert "proved" not in wgprune.rank(problem, "rtx-3090").safety


def test_only_dynamic_shared_memory_may_pass_48_kib():
    dynamic = reasons(STAGED.replace("STORAGE", "extern __shared__ float s[]"), shared_bytes="200 * local_x")
    assert (dynamic[256], dynamic[512]) == (
        "",
        "102400 bytes of shared memory, over the device's limit of 101376",
    )
    static = reasons(STAGED.replace("STORAGE", "__shared__ float s[12289]"))
    assert static[256] == "49156 bytes of shared memory, over the device's limit of 49152"


def test_shared_bytes_that_are_too_few_refuse_a_size():
    found = reasons(
        STAGED.replace("STORAGE", "extern __shared__ float s[]"),
        shared_bytes=512,
        local_size="B",
        parameters={"B": [128, 256]},
    )
    assert (found[128], "goes outside s" in found[256]) == ("", True)


def test_hip_has_no_limit_of_256():
    assert reasons(STAGED.replace("STORAGE", "__shared__ float s[1024]"), "mi50", language="hip")[1024] == ""


def test_the_device_gives_the_architecture():
    source = (
        "#if __CUDA_ARCH__ == 750\n__global__ void turing() {}\n#else\n__global__ void other() {}\n#endif"
    )
    names = [
        wgprune.analyze(source, language="cuda", device=each).kernels[0].name
        for each in ("tesla-t4", "rtx-3090")
    ]
    assert names == ["turing", "other"]


def test_what_the_host_sets_by_other_means_follows_the_parameters():
    kernel = lower(
        """struct View { const float* cells; int pitch; };
        __constant__ int width; __constant__ float taps[9]; __device__ unsigned count;
        __constant__ int unused;
        texture<uchar4, 2, cudaReadModeNormalizedFloat> old;
        __global__ void k(View v, cudaTextureObject_t t, float* out) {
            out[atomicAdd(&count, 1)] = v.cells[v.pitch * width] * taps[2]
                + tex2D<float>(t, 1, 2) + tex2D(old, 1, 2).y;
        }"""
    )
    assert kernel.assumptions == ()
    assert {a.name: (a.is_passed, a.buffer.space if a.buffer else None) for a in kernel.arguments} == {
        **{"v": (True, None), "t": (True, "image"), "out": (True, "global"), "v.cells": (False, "global")},
        **{"width": (False, None), "taps": (False, "constant"), "count": (False, "global")},
        **{"old": (False, None), "old.texels": (False, "image")},
    }


def test_each_instance_has_its_own_shared_array_and_its_calls_share_it():
    kernel = lower(
        """template <int N> __device__ int& cell() { __shared__ int s[4]; return s[threadIdx.x]; }
        __global__ void k(int* a) { cell<1>() = 1; cell<2>() = 2; a[0] = cell<1>(); }"""
    )
    assert [array.name for array in kernel.arrays] == ["s", "s#2"]


def test_a_shuffle_costs_a_request_of_shared_memory_for_each_word():
    def requests(type_):
        source = (
            f"__global__ void k({type_}* a) {{ a[threadIdx.x] = __shfl_xor_sync(~0, a[threadIdx.x], 1); }}"
        )
        problem = wgprune.make_problem(source, language="cuda", grid=1, local_size=64)
        with analysis():
            space, _ = open_space(problem, wgprune.load_device("rtx-3090"))
            return space.workload(256).local_requests.tolist()

    assert (requests("float"), requests("double")) == ([2], [4])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("int* p = new int;", "2:10: 'new' is not supported in device code"),
        ("k<<<1, 1>>>(a);", "a kernel that launches another is not supported"),
        ("glm::vec3 v;", "2:1: unknown type 'glm::vec3'; not found: \"glm.h\" (give the folder with -I)"),
        ("a[0] = SIZE;", "2:8: 'SIZE' is not declared; if it is a macro, give it with -D"),
        ("struct S { int b : 3; } s;", "2:16: bit-fields are not supported"),
        ("float2 v; v + v;", "2:11: '+' does not apply to float2 and float2"),
        ("make_int2(a);", "2:1: no function 'make_int2' takes (int*)"),
        ("a[0] = 1 +;", "2:11: expected an expression before ';'"),
    ],
)
def test_what_is_not_read_is_named_with_its_place(body, message):
    with pytest.raises(wgprune.InputError) as raised:
        lower(f'__global__ void k(int* a) {{\n{body}\n}}\n#include "glm.h"')
    assert message in str(raised.value)


def test_tune_points_to_kernel_tuner_and_replays(path, tmp_path, capsys):
    words = [
        "tune",
        str(path),
        "--kernel",
        "scale<float>",
        "--global",
        "4096",
        "--arg",
        "n=4096",
        "--device",
        "tesla-t4",
    ]
    assert main(words) == 2
    assert "strategy=wgprune.kernel_tuner.Strategy()" in capsys.readouterr().err
    (table := tmp_path / "times.csv").write_text("local_x,time_ms\n32,2\n64,1\n512,0.5\n")
    assert (
        wgprune.tune(
            wgprune.load_problem(path, kernel="scale<float>", global_size=4096, args={"n": 4096}),
            "tesla-t4",
            replay=table,
        ).best.local_size[0]
        == 64
    )


def test_opencl_loads_nothing_of_cuda():
    code = "import sys, wgprune; wgprune.rank('copy', 'tesla-t4')\n"
    code += "print([m for m in sys.modules if 'cuda' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


FILTER = """
__constant__ float taps[9];
template <typename T, int Tile> __global__ void smooth(T* out, const T* in, int n) {
    extern __shared__ T stage[];
    for (int t = 0; t < Tile; t++) {
        const int i = (blockIdx.x * Tile + t) * block_size_x + threadIdx.x;
        T sum = 0;
        #pragma unroll loop_unroll_factor_taps
        for (int j = 0; j < 9; j++) sum += taps[j] * in[min(i + j, n - 1)];
        stage[threadIdx.x] = sum;
        __syncthreads();
        if (i < n) out[i] = stage[threadIdx.x];
    }
}
"""
SPACE = {"block_size_x": [32, 64, 128, 256, 512], "tile": [1, 2], "loop_unroll_factor_taps": [0, 1, 3]}


def test_a_t1_file_of_cuda(tmp_path):
    (tmp_path / "smooth.txt").write_text(FILTER)
    vector = {"Type": "float", "MemoryType": "Vector", "Size": 4096}
    document = {
        "ConfigurationSpace": {"TuningParameters": [{"Name": n, "Values": str(v)} for n, v in SPACE.items()]},
        "KernelSpecification": {
            **{"Language": "CUDA", "KernelName": "smooth<float, tile>", "KernelFile": "smooth.txt"},
            **{
                "LocalSize": {"X": "block_size_x"},
                "ProblemSize": [4096],
                "GridDivX": ["block_size_x", "tile"],
            },
            "SharedMemory": 2048,
            "Arguments": [
                vector | {"Name": "taps", "MemoryType": "Symbol", "Size": 9},
                *(vector, vector, {"Type": "int32", "MemoryType": "Scalar", "FillValue": 4096}),
            ],
        },
    }
    (path := tmp_path / "smooth.json").write_text(json.dumps(document))
    ranking = wgprune.rank(path, "rtx-3090")
    assert (sorted(ranking.problem.args), ranking.best.figures["local_bytes"]) == (
        ["in", "n", "out", "taps"],
        2048,
    )


def test_an_ordinary_script_of_kernel_tuner_takes_the_strategy(tmp_path):
    kt = pytest.importorskip("kernel_tuner")
    costs = {"compile_time": 1, "verification_time": 0, "benchmark_time": 0}
    entries = {
        ",".join(map(str, row)): dict(zip(SPACE, row, strict=True))
        | costs
        | {"time": 1 + 40 / row[0] + row[2] % 3}
        for row in product(*SPACE.values())
    }
    header = {
        "device_name": "NVIDIA GeForce RTX 3090",
        "kernel_name": "smooth<float, tile>",
        "tune_params_keys": list(SPACE),
    }
    (cache := tmp_path / "cache.json").write_text(json.dumps(header | {"cache": entries}))
    values = np.ones(1 << 16, np.float32)
    script = ("smooth<float, tile>", FILTER, len(values), [values, values, np.int32(len(values))], SPACE)
    keywords = {
        "grid_div_x": ["block_size_x", "tile"],
        "cmem_args": {"taps": np.ones(9, np.float32)},
        # Too little for 512 threads, which the cache has as the fastest.
        "smem_args": {"size": lambda p: 4 * min(p["block_size_x"], 256)},
        **{"cache": cache, "simulation_mode": True, "quiet": True},
    }
    strategy = wgprune.kernel_tuner.Strategy()
    results, _ = kt.tune_kernel(*script, **keywords, strategy=strategy, strategy_options={"max_fevals": 30})
    assert {result["block_size_x"] for result in results} == {32, 64, 128, 256}
    assert "512" not in strategy.restriction(*script, **keywords)


@pytest.mark.parametrize(("type_", "found"), [("float", ["accidental-double"]), ("double", [])])
def test_a_constant_without_its_suffix_is_found(type_, found):
    source = (
        f"__device__ float f(float x) {{ return x * 0.3; }} __global__ void k({type_}* a) {{ *a = f(*a); }}"
    )
    findings = wgprune.analyze(source, language="cuda").findings
    assert [finding.id for finding in findings if "double" in finding.id] == found


def test_several_types_are_found_for_a_template_that_nothing_launches():
    source = "template <class A, class B> __global__ void k(A* a, const B* b) { a[0].x = b[0].y; }"
    assert wgprune.analyze(source, language="cuda").kernels[0].name == "k<float2, float2>"


def test_a_launch_with_too_few_dimensions_is_remarked_on():
    source = "__global__ void k(int* a) { a[blockIdx.x * blockDim.x + threadIdx.x + threadIdx.y] = 1; }"
    ranking = wgprune.rank(
        wgprune.make_problem(source, language="cuda", grid="4096 // local_x", local_size=64), "tesla-t4"
    )
    assert any("dimension 1" in note for note in ranking.notes)


@pytest.mark.parametrize(
    ("test", "allowed"),
    [
        ('assert(blockDim.x == 64 && a[0] > 0 && "one size");', [64]),
        ("assert(threadIdx.x < n);", [32, 64]),
        ("if (blockDim.x < 64 || n < 0) __trap();", [64, 128]),
        ("if (threadIdx.x < 32) assert(threadIdx.x < 32 && a[1]);", [32, 64, 128]),
    ],
)
def test_a_size_at_which_the_kernel_would_abort_is_refused(test, allowed):
    source = f"__global__ void k(int* a, int n) {{ {test} a[blockIdx.x * blockDim.x + threadIdx.x] = 1; }}"
    found = reasons(source, local_size="B", parameters={"B": [32, 64, 128]}, args={"n": 64})
    assert sorted(size for size, reason in found.items() if not reason) == allowed
    assert set(found.values()) <= {"", "the assertion at line 1 fails"}


def test_shared_memory_behind_an_array_of_pointers_needs_its_size():
    source = """__global__ void k(float* a, const int* b) {
        extern __shared__ float s[];
        float* rows[2];
        for (int r = 0; r < 2; r++) rows[r] = s + r * blockDim.x;
        for (int r = 0; r < 2; r++) rows[r][threadIdx.x] = a[r];
        __syncthreads();
        a[2 + blockIdx.x * blockDim.x + threadIdx.x] = rows[b[0] & 1][0];
    }"""
    assert len(wgprune.analyze(source, language="cuda").kernels) == 1
    with pytest.raises(wgprune.InputError, match=r"extern __shared__ array s; .*--shared-bytes"):
        reasons(source)
    assert reasons(source, shared_bytes="8 * local_x")[256] == ""


def test_a_shuffle_adds_no_dimensions():
    source = "__global__ void k(int* a) { a[threadIdx.x] = __shfl_down_sync(~0, a[threadIdx.x], 1); }"
    assert wgprune.analyze(source, language="cuda").kernels[0].dimensions == 1
