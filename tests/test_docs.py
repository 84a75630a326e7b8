"""The manual against the product: its examples run, and its links, flags, names and limits are right."""

import csv
import dataclasses
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import wgprune
from wgprune.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def section(page, heading):
    return (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def lists_of_names(text):
    """For each item of a list that starts with a quoted name, the other names that it quotes."""
    return {name: quoted(rest) for name, rest in re.findall(r"^- `(\w+)`(.*)", text, re.MULTILINE)}


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def shape_of(output):
    """Figures change with the machine and the fit; the words around them must not."""
    return re.sub(r"\s+", " ", re.sub(r"\d+(?:[.,]\d+)*", "0", output)).strip()


def save_files(text):
    """Saves the blocks that start with a file name, and returns the others."""
    others = []
    for language, code in BLOCK.findall(text):
        if name := re.match(r"(?://|#) (\w+\.\w+)\n", code):
            Path(name[1]).write_text(code)
        else:
            others.append((language, code))
    return others


def follow(text):
    """Runs the blocks in order, and returns the Python names. A text block shows the last output."""
    names, output = {}, ""
    for language, code in save_files(text):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr
            output = done.stdout
        else:
            parts = [re.escape(shape_of(part)) for part in code.split("...")]
            assert re.fullmatch(".*".join(parts), shape_of(output)), output
    return names


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_the_example_of_tuning(folder, pocl):
    best = follow(section("examples.md", "Tuning a kernel"))["best"]
    assert (best.status, best.checked) == ("ok", "reference")
    survivors = list(csv.DictReader(Path("survivors.csv").read_text().splitlines()))
    assert 1 < len(survivors) <= 30
    for row in survivors:
        assert (row["kept"], row["safety"]) == ("1", "proved")
        assert int(row["local_x"]) % 8 == int(row["global_y"]) % int(row["local_y"]) == 0
        assert int(row["global_y"]) * int(row["ROWS"]) >= 4096


def test_the_example_of_a_slow_kernel(folder):
    follow(section("examples.md", "Finding why it is slow"))
    assert "accidental-double" in Path("turn.html").read_text()
    assert "reqd_work_group_size(16, 16, 1)" in Path("mended.cl").read_text()
    assert json.loads(Path("findings.sarif").read_text())["runs"][0]["results"] == []
    assert main(["analyze", "turn.cl", "--fail-on", "all"]) == 1


def test_the_example_of_an_idea(folder, pocl):
    save_files(section("examples.md", "Tuning a kernel"))
    evaluation = follow(section("examples.md", "Testing an idea"))["evaluation"]
    assert [table.rows for table in evaluation.tables] == [6]
    assert len(evaluation.overall) == 6
    for method in ("model", "random", "widest"):
        scores = evaluation.overall[method].values
        assert 0 < scores["pick1"] <= 1
        assert scores["tuned"] == pytest.approx(1), "six runs try all six rows"
    assert {"predicted.png", "runs.png"} <= {path.name for path in Path("report").iterdir()}


def test_the_examples_of_the_api():
    page = (DOCS / "python.md").read_text()
    names = follow(page)
    assert {candidate.safety for candidate in names["survivors"]} == {"proved"}
    assert names["full"].best.figures["occupancy"] == 1
    listed = lists_of_names(page)
    assert listed["terms"] == list(names["ranking"].terms)
    assert listed["figures"] == list(names["ranking"].figures)


def test_the_api_page_has_every_name():
    spans = quoted(BLOCK.sub("", (DOCS / "python.md").read_text()))
    assert set(wgprune.__all__) <= {span.partition("(")[0] for span in spans}


def test_help_says_what_each_function_does():
    functions = filter(inspect.isfunction, (getattr(wgprune, name) for name in wgprune.__all__))
    assert [function for function in functions if not function.__doc__] == []


def test_the_results_have_the_attributes_listed():
    listed = lists_of_names(section("python.md", "Results").split("\n### ")[0])
    assert len(listed) > 5
    for name, attributes in listed.items():
        result = getattr(wgprune, name)
        fields = dataclasses.fields(result) if dataclasses.is_dataclass(result) else ()
        assert set(attributes) <= {*dir(result), *(f.name for f in fields)}, name


# In the order of the page.
LIMITS = {
    "frontend.limits": "SOURCE_BYTES INCLUDE_DEPTH INCLUDES NESTING TOKENS EXPANDED_TOKENS VARIANTS"
    " TOKENS_IN_ALL DISTINCT_TOKENS",
    "lowering.loops": "LOOP_DEPTH",
    "lowering.calls": "CALL_DEPTH INLINED_CALLS",
    "lowering.context": "STATEMENTS EXPRESSIONS",
    "passes.flow": "PATH_STEPS",
    "lowering.datatypes": "CELLS",
    "passes.reader": "OPERATIONS BLOCKS_AND_ACCESSES",
    "files": "TEXT_BYTES",
    "problem.expressions": "CHARACTERS DEPTH",
    "problem.fields": "VALUES",
    "problem.space": "CANDIDATES SETTINGS_BYTES PARTIAL_SETTINGS COMBINATIONS LOCAL_SIZE WORK_ITEMS",
    "problem.tables": "TABLE_BYTES",
    "harness.formats": "RESULTS_BYTES",
    "hardware.description": "FILE_BYTES",
    "kernel_tuner.script": "GENERATED_SOURCES",
    "commands.tune": "TIMEOUT_S",
    "commands.evaluate": "RUNS",
    "cli.evaluate": "JOBS",
}


def test_the_stated_limits_are_those_of_the_code():
    figures = [span for span in quoted(section("limits.md", "Size and nesting")) if span[0].isdigit()]
    constants = [(module, f"MAX_{name}") for module, names in LIMITS.items() for name in names.split()]
    for stated, (module, name) in zip(figures, constants, strict=True):
        values = vars(importlib.import_module(f"wgprune.{module}"))
        limit = values.get(name) or values[f"_{name}"]
        assert stated in (f"{limit:,}", f"{limit / 2**20:g} MiB", f"2^{limit.bit_length() - 1}"), name


def test_the_files_on_the_architecture_page_exist():
    paths = [span for span in quoted((DOCS / "architecture.md").read_text()) if "/" in span]
    assert len(paths) > 20
    assert [
        path for path in paths if not ((ROOT / path).exists() or (ROOT / "analyzer" / path).exists())
    ] == []


@each_page
def test_commands_have_the_flags_shown(page, capsys):
    scripts = "".join(code for language, code in BLOCK.findall(page.read_text()) if language == "sh")
    for command, rest in re.findall(r"\bwgprune ([a-z]+)(.*)", scripts.replace("\\\n", " ")):
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        known = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert set(re.findall(r"(?<= )--[\w-]+", rest.partition(" -- ")[0])) <= set(known), command + rest


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
