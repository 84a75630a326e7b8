"""Problems from files, from Python and from T1."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wgprune import InputError, Memory, load_problem, make_problem, rank
from wgprune.problem.expressions import evaluate
from wgprune.problem.loading import Overrides, corpus
from wgprune.problem.space import enumerate_candidates, enumerate_settings

SOURCE = "__kernel void k(__global float *x) {}\n"
HEAD = 'source = "k.cl"\nglobal = [64]\n'
FULL = """
source = ["common.cl", "k.cl"]
kernel = "k"
options = "-I 'my include' -cl-mad-enable"
global = ["N // TILE", 8]
local = ["TILE", 1]
pad = false
restrictions = ["TILE <= N"]
baseline = { TILE = 2, TYPE = "float" }
rtol = 1e-4

[defines]
N = 64

[parameters]
TILE = [1, 2, 2]
TYPE = ["float", "half"]

[args]
n = "N"
scale = [1.0, 2.0]
x = { size = "N * 8" }
index = { file = "index.npy" }
"image.width" = 16
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    (tmp_path / "common.cl").write_text("#define C 1\n")
    np.save(tmp_path / "index.npy", np.array([3, 1, 2], ">i4"))
    np.save(tmp_path / "objects.npy", np.array([{}], object))

    def write(text, name="problem.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("text", [FULL, "\ufeff" + FULL.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_every_key_of_a_problem_file(write, text):
    problem = load_problem(path := write(text))
    assert [source.text for source in problem.program.sources] == ["#define C 1\n", SOURCE]
    assert problem.program.options == ("-I", "my include", "-cl-mad-enable")
    assert (problem.program.defines, problem.program.folder) == ({"N": 64}, path.parent)
    assert (problem.global_size, problem.local_size) == (("N // TILE", 8), ("TILE", 1))
    assert (problem.kernel, problem.pad, problem.rtol, problem.atol) == ("k", False, 1e-4, None)
    assert problem.parameters == {"TILE": (1, 2), "TYPE": ("float", "half")}
    assert (problem.restrictions, problem.baseline) == (("TILE <= N",), {"TILE": 2, "TYPE": "float"})
    args = problem.args
    assert (args["n"], args["x"], args["image.width"]) == ("N", Memory("N * 8"), 16)
    assert args["scale"].tolist() == [1, 2]
    assert args["index"].data.tobytes() == np.array([3, 1, 2], np.int32).tobytes()


def test_overrides_merge_with_the_file(write):
    overrides = {"defines": {"TYPE": "half"}, "parameters": {"N": [32, 64]}, "args": {"n": 3}}
    problem = load_problem(write(FULL), pad=True, restrictions="N > 1", options="-Iinc", **overrides)
    assert problem.program.defines == {"TYPE": "half"}
    assert problem.parameters == {"TILE": (1, 2), "N": (32, 64)}
    assert problem.baseline == {"TILE": 2, "N": 64}
    assert (problem.pad, problem.restrictions) == (True, ("TILE <= N", "N > 1"))
    assert (problem.args["n"], problem.args["x"]) == (3, Memory("N * 8"))
    assert problem.program.options[3:] == ("-I", str(Path.cwd() / "inc"))


def test_a_source_file_with_another_in_front(write, tmp_path):
    problem = load_problem(tmp_path / "k.cl", global_size=64, prepend=[tmp_path / "common.cl"])
    assert [Path(source.name).name for source in problem.program.sources] == ["common.cl", "k.cl"]


def test_python_values():
    matrix = np.asfortranarray([[1, 2], [3, 4]], np.float32)
    vector = np.zeros((), [("x", "f4"), ("y", "f4")])
    args = {"a": matrix, "n": np.int32(4), "v": vector}
    problem = make_problem(SOURCE, global_size=np.array([8, 2]), args=args, parameters={"T": np.arange(1, 3)})
    assert (problem.global_size, problem.parameters) == ((8, 2), {"T": (1, 2)})
    assert problem.args["a"].data.tobytes() == matrix.tobytes("F")
    assert (type(problem.args["n"]), problem.args["v"].dtype) == (int, vector.dtype)


@pytest.mark.parametrize("name", corpus())
def test_corpus_kernels_load_by_name_and_have_candidates(name):
    problem = load_problem(name)
    assert len(enumerate_candidates(problem, enumerate_settings(problem), 256, (256, 256, 64))[0]) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("global = [", "not valid TOML"),
        ("global = [1]", "source: missing"),
        ('source = "k.cl"', "global: missing"),
        ('source = "gone.cl"', "gone.cl: No such file"),
        ('source = "k.cl"\nglobal = [1, 2, 3, 4]', "global: expected one to three sizes"),
        ('source = "k.cl"\nglobal = [0]', "global: expected whole numbers above 0"),
        (HEAD + "restriction = []", "unknown key 'restriction'; did you mean 'restrictions'?"),
        (HEAD + 'pad = "yes"', "pad: expected true or false, found 'yes'"),
        (HEAD + "rtol = -1", "rtol: expected a number that is not negative"),
        (HEAD + 'options = "-DX=\'"', "options: no closing quotation"),
        (HEAD + "local = [8, 8]", "local: the number of dimensions is 2 where global has 1"),
        (HEAD + 'local = ["local_x"]', "local: 'local_x' cannot depend on local_x"),
        (HEAD + 'restrictions = ["tile > 1"]\n[parameters]\nTILE = [1]', "did you mean 'TILE'?"),
        (HEAD + 'restrictions = ["1 >"]', "restrictions: '1 >': not an expression"),
        (HEAD + '[parameters]\nT = [1]\nrestrictions = ["T > 1"]', "move `restrictions` above"),
        (HEAD + "[parameters]\nT = []", "parameters.T: a parameter needs from 1 to"),
        (HEAD + "[parameters]\nlocal_x = [1]", "parameters.local_x: this name is reserved"),
        (HEAD + "[parameters]\nkept = [1]", "parameters.kept: this names a column"),
        (HEAD + "[parameters]\nT = [1]\n[defines]\nT = 1", "T is also a define"),
        (HEAD + "baseline = { U = 1 }\n[parameters]\nT = [1]", "baseline: 'U' is not a parameter"),
        (HEAD + "[args]\nx = { length = 4 }", "args.x: expected { size = N } or"),
        (HEAD + '[args]\nx = { size = "M" }', "args.x: 'M': unknown name 'M'"),
        (HEAD + '[args]\nx = { file = "k.cl" }', "k.cl is not a .npy file"),
        (HEAD + '[args]\nx = { file = "objects.npy" }', "objects.npy is not a .npy file of numbers"),
        (HEAD + '[args]\nx = { file = "gone.npy" }', "args.x.file: cannot read"),
    ],
)
def test_errors_name_the_file_the_key_and_the_cause(write, text, message):
    with pytest.raises(InputError, match=f"problem.toml: .*{re.escape(message)}"):
        load_problem(write(text))


def test_the_example_of_the_manual(write, tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "problem-file.md").read_text()
    example = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    write(SOURCE, "blur.cl")
    np.save(tmp_path / "weights.npy", np.ones(3))
    assert load_problem(write(example)).parameters == {"PER_ITEM": (1, 2, 4)}


def test_an_unknown_target_suggests_a_corpus_kernel():
    with pytest.raises(InputError, match="did you mean 'transpose'"):
        load_problem("transposed")


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "N", "1", "x.npy", "\0", "("]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["N", "size", "file", "local_x", "a b"]), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(Overrides.__annotations__)), anything, max_size=3))
@example({"prepend": "\0"})
def test_any_values_give_candidates_or_an_input_error(fields):
    with contextlib.suppress(InputError):
        problem = make_problem(SOURCE, **{"global_size": 64, **fields})
        candidates, _ = enumerate_candidates(problem, enumerate_settings(problem), 8, (8, 8, 8))
        assert (candidates.global_size >= 1).all()


def t1(values="[16, 32]", **kernel):
    parameters = [
        {"Name": "WX", "Type": "int", "Values": values, "Default": 16},
        {"Name": "TILE", "Type": "int", "Values": "[1, 3]", "Default": 1},
    ]
    arguments = [
        {
            "Name": "x",
            "Type": "float4",
            "MemoryType": "Vector",
            "Size": "100 + max(TILE)",
            "FillType": "Random",
        },
        {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 100},
    ]
    conditions = [{"Parameters": ["WX", "TILE"], "Expression": "WX * TILE < 96"}]
    specification = {"Language": "OpenCL", "KernelName": "k", "KernelFile": "k.cl", "Arguments": arguments}
    sizes = {"GlobalSize": {"X": "96 // TILE", "Y": "1"}, "LocalSize": {"X": "WX", "Y": "1", "Z": "1"}}
    space = {"TuningParameters": parameters, "Conditions": conditions}
    return json.dumps({"ConfigurationSpace": space, "KernelSpecification": specification | sizes | kernel})


@pytest.mark.parametrize(
    ("kernel", "work_items"),
    [
        ({}, [96, 32, 96]),
        ({"GlobalSizeType": "CUDA"}, [96 * 16, 32 * 16, 96 * 32]),
        ({"ProblemSize": [100]}, [112, 112, 128]),
        ({"ProblemSize": [100], "GridDivX": ["WX", "TILE"]}, [112, 48, 128]),
    ],
)
def test_t1_launches(write, kernel, work_items):
    write("__kernel void k(__global float4 *x, int n) {}", "k.cl")
    problem = load_problem(write(t1(**kernel), "t1.json"))
    candidates, _ = enumerate_candidates(problem, enumerate_settings(problem), 256, (256, 256, 64))
    assert (len(problem.global_size), candidates.global_size[:, 0].tolist()) == (1, work_items)
    assert candidates.local_size[:, 0].tolist() == [16, 16, 32]
    assert (evaluate(problem.args["x"].size, {}, "x"), problem.args["n"]) == (412, 100)
    assert problem.baseline == {"WX": 16, "TILE": 1}


SCALE = "__kernel void k(__global float *dst, __local float *tile, int width, int height) {}"


def t1_arguments(*names):
    entries = [
        {"Type": "float", "MemoryType": "Vector", "Size": 64},
        {"Type": "float", "MemoryType": "Local"},
        {"Type": "int32", "MemoryType": "Scalar", "FillValue": 8},
        {"Type": "int32", "MemoryType": "Scalar", "FillValue": 9},
    ]
    return [entry | ({"Name": name} if name else {}) for entry, name in zip(entries, names, strict=False)]


@pytest.mark.parametrize(
    "names", [[None] * 4, ["output image", None, "w", "w"], ["dst", "tile", "height", "width"]]
)
def test_t1_arguments_go_by_position(write, names):
    write(f"#if TILE == 1 || !defined(NEEDED)\n#error\n#endif\n{SCALE}", "k.cl")
    symbol = {"Name": "table", "Type": "float", "MemoryType": "Symbol", "Size": 4}
    path = write(t1(Arguments=[symbol, *t1_arguments(*names)]), "t1.json")
    problem = load_problem(path, defines={"NEEDED": 1}, args={"height": 7})
    assert problem.args == {"dst": Memory(size=64), "tile": Memory(), "width": 8, "height": 7}


def test_a_partial_list_of_t1_arguments_needs_the_kernels_names(write):
    write(SCALE, "k.cl")
    last = t1_arguments("dst", "tile", "width", "height")[3:]
    assert load_problem(write(t1(Arguments=last), "t1.json")).args == {"height": 9}
    with pytest.raises(InputError, match="2 are listed, but k takes 4: dst, tile, width, height"):
        load_problem(write(t1(Arguments=t1_arguments(None, None)), "t1.json"))


@pytest.mark.parametrize(
    "values",
    ["[1, 2] + list(range(32, 97, 32))", "[2**i for i in range(6) if i != 2]", "(4, 8)", "range(1, 4)"],
)
def test_t1_values_are_read_as_python_reads_them(write, values):
    assert load_problem(write(t1(values, Arguments=[]), "t1.json")).parameters["WX"] == tuple(eval(values))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "expected an object"),
        ("{}", "ConfigurationSpace: missing"),
        (t1(Language="Vulkan"), "Language: expected OpenCL, CUDA or HIP"),
        (t1("sorted([2, 1])"), "Values: expected a list"),
        (t1("range(10**12)"), "from 1 to 100,000 values"),
        (t1(GlobalSize={"X": "ProblemSize[0]"}, LocalSize=4), "LocalSize: expected an object"),
    ],
    ids=range(7),
)
def test_t1_faults(write, text, message):
    with pytest.raises(InputError, match=f"t1.json: .*{message}"):
        load_problem(write(text, "t1.json"))


def test_a_t1_default_may_have_a_point(write):
    text = t1(Arguments=[]).replace('"Default": 16', '"Default": 16.0')
    assert load_problem(write(text, "t1.json")).baseline == {"WX": 16, "TILE": 1}


@pytest.mark.parametrize(
    ("line", "name"), [("pad =\xa0true", "no-break space"), ("kernel = \u201ck\u201d", "quotation mark")]
)
def test_a_pasted_character_is_named(write, line, name):
    with pytest.raises(InputError, match=f"line 3.*{name} stands there"):
        load_problem(write(HEAD + line, "p.toml"))


def test_a_problem_file_of_the_first_release_opens_whole():
    """candidates.csv has the launches that version 0.1.0 listed for it."""
    folder = Path(__file__).parent / "released" / "problem"
    problem = load_problem(folder)
    assert (problem.kernel, problem.pad, problem.rtol, problem.atol) == ("blur", True, 1e-4, 1e-6)
    assert (problem.offset, problem.may_differ, problem.args["offset"]) == (None, (), "2 * WIDTH")
    assert problem.baseline == {"PER_ITEM": 1, "REAL": "float", "local_x": 16, "local_y": 4}
    assert problem.args["weights"].data.tolist() == [0.25, 0.5, 0.25]
    launches = [(*c.settings.values(), *c.local_size, *c.global_size) for c in rank(problem, "rtx-3090")]
    listed = (folder / "candidates.csv").read_text().splitlines()[1:]
    assert sorted(",".join(map(str, launch)) for launch in launches) == listed
