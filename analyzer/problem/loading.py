"""Builds a Problem from a problem file, a corpus kernel's name, or source."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

from ..arrays import Array
from ..errors import InputError
from ..files import read_text
from ..frontend.options import split_options
from ..frontend.source import LANGUAGE_OF_SUFFIX, Language, Program, Source, read_source
from ..toml_text import parse_toml
from .checks import check_problem
from .fields import Field
from .messages import suggestion
from .model import LOCAL_NAMES, Formula, Problem, Setting

Target = Problem | Path | str

PROBLEM_SUFFIXES = (".toml", ".json")
_KEY_OF_KEYWORD = {"global_size": "global", "local_size": "local"}
_NOT_IN_FILES = ("prepend", "reference", "check")


class Overrides(TypedDict, total=False):
    """The keys of a problem file. Tables are merged by name; lists of restrictions and the like are added."""

    kernel: str | None
    language: str | None
    options: str | Sequence[str] | None
    prepend: Sequence[Path | str] | None
    global_size: Formula | Sequence[Formula] | None
    grid: Formula | Sequence[Formula] | None
    shared_bytes: Formula | None
    local_size: Formula | Sequence[Formula] | None
    offset: Formula | Sequence[Formula] | None
    pad: bool | None
    restrictions: str | Sequence[str] | None
    baseline: Mapping[str, Setting] | None
    may_differ: str | Sequence[str] | None
    rtol: float | None
    atol: float | None
    defines: Mapping[str, int | float | str] | None
    parameters: Mapping[str, Iterable[Setting]] | None
    args: Mapping[str, Any] | None
    reference: Mapping[str, Array] | None
    check: Callable[[Mapping[str, Array]], bool] | None


_FILE_KEYS = [
    "source",
    *(_KEY_OF_KEYWORD.get(k, k) for k in Overrides.__annotations__ if k not in _NOT_IN_FILES),
]


def load_problem(target: Target, **overrides: Unpack[Overrides]) -> Problem:
    """The problem in a .toml or T1 .json file, of a corpus kernel, or of a source file."""
    if isinstance(target, Problem):
        return _finish(target, "", overrides)
    path = _locate(target)
    if path.suffix.lower() not in PROBLEM_SUFFIXES:
        return make_problem(path, **overrides)
    problem = _read_t1(path, overrides) if path.suffix.lower() == ".json" else _read_toml(path)
    return _finish(problem, f"{path}: ", overrides)


def make_problem(source: Path | str | Sequence[Path | str], **fields: Unpack[Overrides]) -> Problem:
    """A problem from source text or a file, or several to join. Arrays in `args` are buffers' contents."""
    sources = tuple(_source(item) for item in Field(source, "source").items())
    return _finish(Problem(_program(sources), ()), "", fields)


def corpus() -> dict[str, Path]:
    """The problem file of each corpus kernel."""
    from importlib.util import find_spec

    spec = find_spec("wgprune.corpus")
    assert spec and spec.origin
    return {path.stem: path for path in sorted(Path(spec.origin).parent.glob("*.toml"))}


def is_source_text(value: object) -> bool:
    """As opposed to a file's name."""
    return isinstance(value, str) and ("\n" in value or "{" in value)


def _locate(target: Path | str) -> Path:
    path = Path(target)
    try:
        if path.is_dir() and (path / "problem.toml").exists():
            return path / "problem.toml"
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"{target!s:.80}: {error.strerror}") from None
    if str(target) in (kernels := corpus()):
        return kernels[str(target)]
    if (path / "capture.json").is_file():
        advice = f"name a problem file in {path / 'kernels'}, or use `rank`, `tune` or `explain` on the whole"
        raise InputError(f"{target}: a captured folder; {advice} (in Python, `rank_application`...)")
    if path.is_dir():
        raise InputError(f"{target}: a folder without a problem.toml; name a problem file or a source file")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{target}: no such file")
    raise InputError(f"{target}: no such file or corpus kernel{suggestion(str(target), kernels)}")


def _source(field: Field) -> Source:
    if is_source_text(field.value):
        return Source("<source>", field.value)
    path = field.path()
    try:
        return read_source(path)
    except InputError as error:
        raise field.fault(str(error)) from None


def _program(sources: tuple[Source, ...], folder: Path = Path()) -> Program:
    suffix = Path(sources[-1].name).suffix.lower() if sources else ""
    return Program(sources, folder=folder, language=LANGUAGE_OF_SUFFIX.get(suffix, "opencl"))


def _read_toml(path: Path) -> Problem:
    return _problem_of(path, parse_toml(read_text(path), str(path)))


def _read_t1(path: Path, overrides: Overrides) -> Problem:
    from .t1 import named_arguments, translate_t1

    try:
        table, listed = translate_t1(read_text(path), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    problem = _problem_of(path, table)
    # The kernel may compile only with the overrides.
    built = _amend(problem, {key: field for key, field in _fields(overrides).items() if key != "args"})
    args = Field(named_arguments(built, listed, path) if listed else {}, f"{path}: args", path.parent)
    files = tuple(entry.file.absolute() for entry in listed if entry.file)
    return _amend(replace(problem, files=problem.files + files), {"args": args})


def _problem_of(path: Path, table: Mapping[str, Any]) -> Problem:
    _check_keys(path, table)
    fields = {key: Field(value, f"{path}: {key}", path.parent) for key, value in table.items()}
    if not table.get("source"):
        raise InputError(f"{path}: source: missing; name the source file above the first [table]")
    program = _program(tuple(map(_source, fields["source"].items())), path.parent)
    return _amend(Problem(program, (), files=(path.absolute(),)), fields)


def _check_keys(path: Path, table: Mapping[str, Any]) -> None:
    for key, content in table.items():
        if key not in _FILE_KEYS:
            raise InputError(f"{path}: unknown key {key!r}{suggestion(key, _FILE_KEYS)}")
        # TOML puts a key that is added at the end of a file into the last table.
        for name, value in content.items() if isinstance(content, dict) else ():
            if name in (
                "kernel",
                "language",
                "shared_bytes",
                "global",
                "local",
                "restrictions",
                "may_differ",
            ) or (name == "pad" and isinstance(value, bool)):
                raise InputError(f"{path}: {key}.{name}: move `{name}` above the first [table]")


def _fields(overrides: Overrides) -> dict[str, Field]:
    fields = {}
    for keyword, value in overrides.items():
        if keyword not in (known := Overrides.__annotations__):
            raise InputError(f"unknown keyword {keyword!r}{suggestion(keyword, known)}")
        if value is not None:
            key = _KEY_OF_KEYWORD.get(keyword, keyword)
            fields[key] = Field(value, key)
    return fields


def _finish(problem: Problem, origin: str, overrides: Overrides) -> Problem:
    if fields := _fields(overrides):
        problem = _amend(problem, fields)
    check_problem(problem, origin)
    return problem


def _amend(problem: Problem, fields: Mapping[str, Field]) -> Problem:
    def table(key: str, read: Callable[[Field], Any], entries: Any = Field.entries) -> dict[str, Any]:
        return {name: read(entry) for name, entry in entries(fields[key])} if key in fields else {}

    def one(key: str, read: Callable[[Field], Any], default: Any) -> Any:
        return read(fields[key]) if key in fields else default

    def several(key: str, read: Callable[[Field], Any]) -> tuple[Any, ...]:
        return tuple(map(read, fields[key].items())) if key in fields else ()

    defines = table("defines", Field.macro_value, Field.macros)
    parameters = table("parameters", Field.settings, Field.macros)
    if both := defines.keys() & parameters.keys():
        raise fields["parameters"].fault(f"{min(both)} is also a define; keep one of the two")
    kernel = one("kernel", Field.text, problem.kernel)
    language = one("language", _language, problem.program.language)
    global_size = one("global", Field.sizes, problem.global_size)
    local_size = one("local", Field.sizes, problem.local_size)
    if "grid" in fields:
        if "global" in fields:
            raise fields["grid"].fault("give either grid or global")
        global_size, local_size = _launch_of_grid(fields["grid"].sizes(), local_size)
    program = replace(
        problem.program,
        language=language,
        instance=(kernel or "") if language != "opencl" else "",
        sources=several("prepend", _source) + problem.program.sources,
        options=problem.program.options + one("options", lambda f: _options(f, problem.program), ()),
        defines=_without(problem.program.defines, parameters) | defines,
    )
    data_files = [*table("args", Field.data_file).values(), *table("reference", Field.data_file).values()]
    return Problem(
        program=program,
        global_size=global_size,
        kernel=kernel,
        local_size=local_size,
        shared_bytes=one("shared_bytes", Field.formula, problem.shared_bytes),
        pad=one("pad", Field.flag, problem.pad),
        parameters=_without(problem.parameters, defines) | parameters,
        restrictions=problem.restrictions + several("restrictions", Field.text),
        args={**problem.args, **table("args", Field.argument)},
        baseline=table("baseline", Field.setting) or _inherited_baseline(problem, fields, defines),
        rtol=one("rtol", Field.tolerance, problem.rtol),
        atol=one("atol", Field.tolerance, problem.atol),
        reference=table("reference", Field.array) or problem.reference,
        check=one("check", lambda field: field.value, problem.check),
        may_differ=tuple(dict.fromkeys(problem.may_differ + several("may_differ", Field.name))),
        offset=one("offset", lambda field: field.sizes(lowest=0), problem.offset),
        files=(*problem.files, *(path.absolute() for path in data_files if path)),
    )


def _language(field: Field) -> Language:
    for language in get_args(Language):
        if field.text().strip().lower() == language:
            return language  # type: ignore[no-any-return]
    raise field.expected("opencl, cuda or hip")


def _launch_of_grid(
    grid: tuple[Formula, ...], block: tuple[Formula, ...] | None
) -> tuple[tuple[Formula, ...], tuple[Formula, ...] | None]:
    """The global and local sizes. As in a `dim3`, a dimension that one of the two lacks is 1."""
    dimensions = max(len(grid), len(block or ()))
    blocks = (*map(_as_in_the_host, grid), 1, 1)[:dimensions]
    threads = tuple(f"({count}) * {side}" for count, side in zip(blocks, LOCAL_NAMES, strict=False))
    return threads, block and (*block, 1, 1)[:dimensions]


def _as_in_the_host(count: Formula) -> str:
    """A grid is copied from C, whose division rounds down."""
    text = re.sub(r"\bblockDim\.([xyz])\b", r"local_\1", str(count))
    return re.sub(r"(?<!/)/(?!/)", "//", text)


def _without(table: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name not in names}


def _inherited_baseline(
    problem: Problem, fields: Mapping[str, Field], defines: Mapping[str, Any]
) -> Mapping[str, Setting] | None:
    """The file's baseline, fitted to overrides that move a macro between defines and parameters."""
    if not problem.baseline:
        return None
    tuned = fields["parameters"].value if "parameters" in fields else ()
    former = {n: Field(v, "defines").setting() for n, v in problem.program.defines.items() if n in tuned}
    baseline = _without(problem.baseline, defines) | former
    # A new `local` leaves no place for the size that the file's baseline names.
    return None if "local" in fields and "local_x" in baseline else baseline or None


def _options(field: Field, program: Program) -> tuple[str, ...]:
    """The words, with -I paths made absolute where they start from another folder than the program's."""
    if field.folder == program.folder:
        return field.words()
    words: list[str] = []
    for flag, word in split_options(field.words()):
        words += [flag, str((field.folder / word).absolute())] if flag == "-I" else [flag + word]
    return tuple(words)
