"""A program as the driver is given it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..arrays import Array, distinct_rows
from ..frontend.predefined import include_folders, macro_text
from ..frontend.source import Program
from ..frontend.variants import parse_variants
from ..hardware.device import Device
from ..problem.model import Setting
from .launch import Build


def included_files(program: Program, settings: Mapping[str, Array], device: Device) -> dict[str, str]:
    """The text of each file that any of these settings includes, by path."""
    if not any("include" in source.text for source in program.sources):
        return {}
    first, _ = distinct_rows(settings.values(), max(map(len, settings.values()), default=1))
    variants = parse_variants(
        program, {name: column[first] for name, column in settings.items()}, device.macros
    )
    sources = {source.name for source in program.sources}
    return {name: text for variant in variants for name, text in variant.files.items() if name not in sources}


def make_build(program: Program, kernel: str, settings: Mapping[str, Setting], stamp: str) -> Build:
    """`stamp` stands for the included files, since some drivers' caches overlook a change in one."""
    # Macros go into the text: drivers split options on spaces, which `unsigned int` would not survive.
    macros = [(flag, operand) for flag, operand in split_options(program.options) if flag in ("-D", "-U")]
    macros += [
        ("-D", f"{name}={macro_text(value)}") for name, value in {**program.defines, **settings}.items()
    ]
    lines = [f"// {stamp}", *(_directives(*macro) for macro in macros)]
    lines += [
        f"#line 1 {json.dumps(source.name, ensure_ascii=False)}\n{source.text}\n"
        for source in program.sources
    ]
    return Build("\n".join(lines), tuple(compiler_flags(program)), kernel, tuple(search_path(program)))


def search_path(program: Program) -> list[Path]:
    """The driver sees only text, so it is also told where the sources themselves lie."""
    beside = [Path(source.name).parent for source in program.sources if not source.name.startswith("<")]
    folders = (*beside, *include_folders(program), program.folder)
    return list(dict.fromkeys(folder.absolute() for folder in folders if folder.is_dir()))


def compiler_flags(program: Program) -> list[str]:
    return [word for flag, word in split_options(program.options) if not flag]


def split_options(options: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each `-D`, `-U` and `-I` with its operand, and any other word with an empty flag."""
    words = iter(options)
    for word in words:
        yield (
            (word[:2], word[2:].strip() or next(words, "")) if word[:2] in ("-D", "-U", "-I") else ("", word)
        )


def _directives(flag: str, operand: str) -> str:
    name, equals, value = operand.partition("=")
    undefine = f"#undef {name.partition('(')[0]}"
    return undefine if flag == "-U" else f"{undefine}\n#define {name} {value if equals else 1}"
