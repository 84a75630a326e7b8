"""Tables of candidates, as people and spreadsheets save them."""

import contextlib
import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgprune import InputError, make_problem
from wgprune.problem.tables import as_rows, read_table

PROBLEM = make_problem(
    "kernel void k() {}", global_size=64, parameters={"TILE": [1, 2], "T": ["int", "half"]}
)
CLEAN = "TILE,T,local_x,time_ms,status\n1,int,32,1.5,ok\n2,unsigned int,64,,compile_failed\n"
VARIANTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "Kernel Tuner's names": CLEAN.replace("local_x", "block_size_x"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Timings for TILE\n\nsep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "letter case": CLEAN.replace("TILE,T,local_x,time_ms", "tile,T,Local X,Time (ms)")
    .replace("ok", "OK")
    .replace(",int", ",INT"),
    "units": CLEAN.replace("status\n", "status\n-,-,-,[ms],\n").replace("1.5", "1.5 ms"),
    "trailing commas": CLEAN.replace("ok", "ok,,"),
    "index column": ","
    + CLEAN.replace("\n1,", "\n0,1.0,").replace("\n2,", "\n1,2.0,").replace(",,", ",n/a,"),
}


def read(folder, text, name="t.csv"):
    data = text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return read_table(folder / name, PROBLEM)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_result(tmp_path, variant, name):
    table = read(tmp_path, VARIANTS[variant], name)
    columns = {name: column.tolist() for name, column in table.columns.items()}
    assert columns == {"TILE": [1, 2], "T": ["int", "unsigned int"], "local_x": [32, 64]}
    np.testing.assert_array_equal(table.time_ms, [1.5, np.nan])
    assert table.status.tolist() == ["ok", "compile_failed"]


@pytest.mark.parametrize(
    ("delimiter", "cells", "times"),
    [
        (",", ["1.250", "980"], [1.25, 980]),
        (",", ['"1,250.5"', '"2,000"', "980"], [1250.5, 2000, 980]),
        (",", ['"1,5"', "980"], [1.5, 980]),
        (";", ["1.250,5", "2.000", "980"], [1250.5, 2000, 980]),
        (";", ["1\xa0250,5", "1'000", "2,5E-02"], [1250.5, 1000, 0.025]),
        (";", ["1.250", "0.980", "2"], [1.25, 0.98, 2]),
        (";", ["1,250", "2,500"], [1.25, 2.5]),
        (";", ["#DIV/0!", "failed", ".5"], [np.nan, np.nan, 0.5]),
    ],
)
def test_the_column_tells_its_decimal_mark(tmp_path, delimiter, cells, times):
    rows = [["TILE", "T", "time_ms"], *(["1", "int", cell] for cell in cells)]
    np.testing.assert_array_equal(read(tmp_path, "\n".join(map(delimiter.join, rows))).time_ms, times)


@given(
    st.lists(st.floats(1e-6, 1e7), min_size=1, max_size=5),
    st.sampled_from([",.2e", ",.7f", "", ".6f"]),
    st.booleans(),
)
def test_times_come_back_in_either_convention(tmp_path_factory, times, form, is_continental):
    cells = [format(time, form) for time in times]
    marks = str.maketrans(".,", ",." if is_continental else ".,")
    text = "TILE;T;time_ms\n" + "".join(f"1;int;{cell.translate(marks)}\n" for cell in cells)
    table = read(tmp_path_factory.getbasetemp(), text)
    assert table.time_ms.tolist() == [float(cell.replace(",", "")) for cell in cells]


@pytest.mark.parametrize("cell", ["1,024", "1.024", "1\xa0024", "1024.0"])
def test_a_size_with_grouped_digits(tmp_path, cell):
    assert read(tmp_path, f"TILE;T;local_x\n1;int;{cell}\n").columns["local_x"].tolist() == [1024]


def test_a_timed_row_ran_unless_its_status_names_a_failure(tmp_path):
    ran, failed = (
        ["success", "Passed", "correct", "done", "", "no error"],
        ["wrong_result", "FAILED", "correctness"],
    )
    table = read(tmp_path, "TILE,T,time_ms,status\n" + "".join(f"1,int,2,{word}\n" for word in ran + failed))
    np.testing.assert_array_equal(table.outcomes(np.arange(len(table)))[1], [2] * 6 + [np.nan] * 3)


def test_a_fraction_is_spelled_as_in_the_problem(tmp_path):
    problem = make_problem("kernel void k() {}", global_size=64, parameters={"F": ["0.5f", "1.0f"]})
    (tmp_path / "t.csv").write_text("F;local_x\n0,50;32\n1;32\n")
    assert read_table(tmp_path / "t.csv", problem).columns["F"].tolist() == ["0.5f", "1.0f"]


def test_a_column_that_is_not_a_parameter_is_named(tmp_path):
    with pytest.warns(UserWarning, match="not parameters: UNROLL$"):
        table = read(tmp_path, "TILE,T,UNROLL,predicted_ms\n1,int,4,0.5\n")
    assert (list(table.columns), table.time_ms, len(table)) == (["TILE", "T"], None, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: no header row; expected columns among"),
        ("TILE,T\n\n", "t.csv: no rows below the header"),
        ("TILE\n1\n", "t.csv: no column for the parameter T"),
        ("TILE,T,tile\n1,int,2\n", "t.csv:1: the column TILE appears twice"),
        (
            "x\nTILE,T\n\n1,int\n1.5,int\n",
            "t.csv:5: TILE: expected a whole number in plain digits, found '1.5'",
        ),
        ("TILE;T\n1.000;int\n", "t.csv:2: TILE: expected a whole number"),
        ('TILE,T\n1,"a\nb"\n', "t.csv:3: T: expected a value"),
        ("TILE,T\n1\n", "t.csv:2: T: expected a value"),
        ("TILE,T,time_ms\n1,int,1,5\n", "t.csv:2: 4 cells where the header has 3"),
        ("TILE,T,time_ms\n1,int,-1\n", "t.csv:2: time_ms: expected a plain number above 0"),
        (
            "TILE;T;time_ms\n1;int;2,5\n2;int;1.234\n",
            "t.csv:3: time_ms: '1.234' is ambiguous",
        ),
        ("TILE;T;time_ms\n\n1;int;1.250\n2;int;980\n", "t.csv:3: time_ms: '1.250' is ambiguous"),
        ("TILE\tT\ttime_ms\n2\tint\t980\n1\tint\t1,250\n", "; write 1250 or 1,2500"),
        ('TILE,T,time_ms\n1,int,"1,250"\n', "t.csv:2: time_ms: '1,250' is ambiguous"),
        ("TILE;T;time_ms\n1;int;2.5\n2;int;1,5\n", "t.csv:3: time_ms: found '1,5' where other rows have"),
        ("TILE,T,time_ms\n1,int,5 us\n", "t.csv:2: time_ms: expected a plain number"),
        ("T\0I\0L\0E\0", "t.csv: not a text file"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, text)


def test_a_cut_archive(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-9])
    with pytest.raises(InputError, match="ended before"):
        read_table(tmp_path / "t.csv.gz", PROBLEM)


@given(st.text('12,,;\n\n" .-ax#\r', max_size=20))
def test_any_body_gives_a_table_or_an_input_error(tmp_path_factory, body):
    with contextlib.suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), "TILE,T,time_ms\n" + body)
        assert table.columns["TILE"].dtype == np.int64
        assert not (table.time_ms <= 0).any()


def test_rows_from_python():
    rows = as_rows({"TILE": np.array([2, 1]), "T": ["int", "half"]}, PROBLEM)
    assert {name: column.tolist() for name, column in rows.items()} == {"TILE": [2, 1], "T": ["int", "half"]}
    with pytest.raises(InputError, match="one length"):
        as_rows({"TILE": [1, 2], "T": ["int"]}, PROBLEM)
