"""`explain`, its page, results in a notebook, and `rank` for several devices."""

import csv
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import pytest

import wgprune
from wgprune import cli
from wgprune.reports.portable import write_portable

MARKUP = "<script>alert(1)</script>"
SOURCE = f"""__kernel void turn(__global const float *src, __global float *dst, int n) {{
    int x = get_global_id(0), y = get_global_id(1);  // </td>{MARKUP} $a_b$
    float sum = 0;
    for (int r = 0; r < 10; r++)
        sum = sum * 0.5f + src[(r * n + y) * n + x];
    dst[x * n + y] = sum;
    if (x % 4 == 0)
        dst[n * n + y * n + x] = 1;
}}
"""


@pytest.fixture(scope="module")
def problem():
    sides = ["local_x & (local_x - 1) == 0", "local_y & (local_y - 1) == 0"]
    return wgprune.make_problem(SOURCE, global_size=(1024, 1024), args={"n": 1024}, restrictions=sides)


@pytest.fixture(scope="module")
def explanation(problem):
    return wgprune.explain(problem, "rtx-3090", at=(32, 8), against=(1, 32))


@pytest.fixture(scope="module")
def page(explanation):
    return explanation.html()


def test_lines_have_the_figures_derived_on_paper(explanation):
    notes = {(line.number, note.kind): note.value for line in explanation.at.lines for note in line.notes}
    expected = {
        (4, "loop"): 10,
        (5, "sectors"): 4,
        (6, "sectors"): 32,
        (8, "sectors"): 4,
        (8, "divergence"): 0.25,
    }
    assert notes == pytest.approx(expected)
    assert [line.text for line in explanation.at.lines] == SOURCE.splitlines()


def test_figures_are_those_of_the_ranking(problem, explanation):
    ranking, at = wgprune.rank(problem, "rtx-3090"), explanation.at
    assert ranking[at.place - 1] == at.candidate
    assert at.candidate.local_size == (32, 8, 1)
    assert next(iter(at.terms)) == at.candidate.bottleneck
    assert wgprune.explain(problem, "rtx-3090").at.candidate == ranking.best


def test_roofline(explanation):
    roofline = explanation.at.roofline
    assert (roofline.unit, roofline.operations) == ("fp32", pytest.approx(10 * 1024**2, rel=0.15))
    # Ten planes are read, one is written, and every sector of another is touched.
    assert roofline.operations_per_byte == pytest.approx(10 / (12 * 4), rel=0.3)
    assert 0.1 < roofline.share <= 1


def test_the_verdict_names_the_winner_and_the_line(explanation):
    assert explanation.verdict[0].startswith("32x8 is predicted")
    assert "line 5, load src: 4 against 32 sectors a warp" in explanation.verdict


def test_a_strided_store_is_found_at_the_narrow_shape_that_hides_it():
    source = Path(__file__).parents[1] / "docs" / "images" / "scaled_transpose.cl"
    problem = wgprune.make_problem(source, global_size=(4096, 4096), args={"n": 4096})
    findings = wgprune.explain(problem, "rtx-3090", at=(8, 32)).findings
    assert ["tiles through local memory" in f.action for f in findings if "store of dst" in f.evidence] == [
        True
    ]


def test_the_baseline_is_explained_beside_the_best(problem, capsys):
    based = wgprune.load_problem(problem, baseline={"local_x": 2, "local_y": 2})
    both = wgprune.explain(based, "rtx-3090")
    assert (both.at.label, both.at.is_baseline, both.against.is_best) == ("2x2", True, True)
    assert both.against.candidate == both.ranking.best
    assert wgprune.explain(based, "rtx-3090", at=(32, 8)).against is None
    assert wgprune.explain(based, "rtx-3090", against=(32, 8)).at.label == "2x2"
    x, y, _ = both.ranking.best.local_size
    alone = wgprune.explain(wgprune.load_problem(problem, baseline={"local_x": x, "local_y": y}), "rtx-3090")
    assert (alone.at.is_baseline, alone.at.is_best, alone.against) == (True, True, None)
    assert cli.main(["explain", "reduction", "--device", "rtx-3090", "--baseline", "GROUP=8"]) == 0
    assert "size 8 stands for 8 GROUP=8, the baseline\n" in capsys.readouterr().out


def test_an_unusual_size_is_no_faster_than_rank_has_it():
    def problem(sizes):
        source = "kernel void k(global int *a) { a[get_global_id(0)] *= 3; }"
        return wgprune.make_problem(source, global_size=9 << 19, local_size="G", parameters={"G": sizes})

    # Groups of 32 are too small to keep up, so the model has 36 ahead, but not by its own error.
    ranking = wgprune.rank(problem([32, 36]), "rtx-3090")
    for sizes in ([32, 36], [32]):
        at = wgprune.explain(problem(sizes), "rtx-3090", at={"G": 36}).at
        (shown,) = (c.predicted_ms for c in ranking if c.settings == {"G": 36})
        assert at.time_ms == pytest.approx(shown, rel=0.003)
        assert (at.doubted_ms is not None) == (ranking.best.settings == {"G": 32})


def test_a_baseline_that_cannot_launch_gives_way_to_the_best(problem):
    based = wgprune.load_problem(problem, baseline={"local_x": 32, "local_y": 32})
    explanation = wgprune.explain(based, "mi50")
    assert (explanation.at.candidate, explanation.against) == (explanation.ranking.best, None)


@pytest.mark.parametrize(
    ("body", "items", "words"),
    [
        (
            "i = 0; for (int r = 0; r < 1000; r++) i = a[i];",
            256,
            "latency, .* waits 1,000 times for global memory",
        ),
        ("i += a[i];", 256, "launch, .* too short"),
        (
            "for (int r = 0; r < 99; r++) i ^= a[g % 256 + 256 * r];",
            1 << 22,
            "% of them for the load of a at line 2",
        ),
    ],
)
def test_what_holds_a_kernel_below_its_roof(body, items, words):
    source = f"""__kernel void k(__global const int *a, __global float *out) {{
        int g = get_global_id(0), i = g; {body} out[g] = 3.0f * i;
    }}"""
    problem = wgprune.make_problem(source, global_size=items, local_size=256)
    assert re.search(words, wgprune.explain(problem, "rtx-3090").at.limit)


def test_nothing_holds_a_kernel_at_its_roof():
    assert wgprune.explain("copy", "rtx-3090", at=(128, 2)).at.limit == ""


def test_choosing_candidates(problem):
    partly = wgprune.explain("transpose", "rtx-3090", {"local_x": 32, "local_y": 8, "PAD": 0}, (32, 8))
    assert (partly.at.label, partly.at.name) == ("32x8 TILE=32 ROWS=8 PAD=0", "PAD=0")
    assert partly.against.name == "PAD=1"
    with pytest.raises(wgprune.NoCandidateError, match="24x8 is refused: breaks the restriction"):
        wgprune.explain(problem, "rtx-3090", at=(24, 8))
    with pytest.raises(wgprune.NoCandidateError, match="GROUP=96 is refused"):
        wgprune.explain("reduction", "rtx-3090", at={"GROUP": 96})
    assert wgprune.explain("reduction", "rtx-3090", at={"GROUP": 4}).at.place is None
    with pytest.raises(wgprune.InputError, match="did you mean 'GROUP'"):
        wgprune.explain("reduction", "rtx-3090", at={"group": 64})


def test_command(tmp_path, capsys):
    command = ["explain", "reduction", "--device", "rtx-3090", "--at", "GROUP=8", "--against", "128"]
    assert cli.main([*command, "--html", str(tmp_path / "page.html")]) == 0
    assert "^ 512 trips" in capsys.readouterr().out
    assert (tmp_path / "page.html").read_text().count("<img") == 5
    assert cli.main([*command, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["against"]["candidate"]["settings"] == {"GROUP": 128}
    (source := tmp_path / "mine.cl").write_text(SOURCE)
    assert (cli.main([*command, "--html", str(source)]), source.read_text()) == (2, SOURCE)


def test_the_page_stands_alone_and_keeps_text_as_text(page):
    assert "<script" not in page
    assert "&lt;/td&gt;&lt;script&gt;alert(1)&lt;/script&gt;" in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    plots = [
        ElementTree.fromstring(b64decode(link.removeprefix("data:image/svg+xml;base64,"))) for link in links
    ]
    words = ["survivor", "DRAM", "occupancy, %", "fp32 operations a byte", "line 4: loop"]
    assert all(word in "".join(plot.itertext()) for word, plot in zip(words, plots, strict=True))


PROBE = """<body><script>
const frame = Object.assign(document.createElement("iframe"), {srcdoc: %s, width: 1200, height: 900});
frame.onload = () => {
  const page = frame.contentDocument, root = page.documentElement;
  document.title = JSON.stringify({
    drawn: [...page.images].filter(image => image.naturalWidth > 0 && image.width > 250).length,
    overflows: root.scrollWidth > root.clientWidth,
    scripts: page.scripts.length,
    markupIsText: page.body.innerText.includes("alert(1)"),
  });
};
document.body.append(frame);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(page, tmp_path):
    (probe := tmp_path / "probe.html").write_text(PROBE % json.dumps(page).replace("</", "<\\/"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(re.search(r"<title>({.*?})</title>", dom)[1])
    assert seen == {"drawn": 5, "overflows": False, "scripts": 0, "markupIsText": True}


def test_results_in_a_notebook(explanation, page, tmp_path):
    assert explanation._repr_html_() in page
    source = "__kernel void k(__global int *a) { a[get_global_id(0)] = TEST; }"
    problem = wgprune.make_problem(source, global_size=64, local_size=32, parameters={"TEST": ["1<2", "3&4"]})
    (table := tmp_path / "times.csv").write_text("TEST,time_ms\n1<2,0.25\n3&4,0.5\n")
    tuning = wgprune.tune(problem, device="rtx-3090", replay=table)
    for result, cell in ((tuning.ranking, "32 TEST=1<2"), (tuning, "0.25")):
        assert cell in [td.text for td in ElementTree.fromstring(result._repr_html_()).iter("td")]


def test_the_portable_size_loses_least(problem):
    devices = ["rtx-3090", "mi50", "mali-g78"]
    speeds = []
    for device in devices:
        legal = [c for c in wgprune.rank(problem, device) if c.predicted_ms]
        speeds.append({c.local_size: legal[0].predicted_ms / c.predicted_ms for c in legal})
    worst = {size: min(each[size] for each in speeds) for size in set.intersection(*map(set, speeds))}
    result = wgprune.rank_portable(problem, devices)
    assert {candidate.local_size: candidate.worst for candidate in result} == pytest.approx(worst)
    assert result.best.worst == pytest.approx(max(worst.values()))
    assert len(result) < len(speeds[0])


def test_each_devices_best_is_a_survivor():
    result = wgprune.rank_portable("reduction", ["rtx-3090", "mi50"])
    ranking = result.rankings["mi50"]
    ranking.kept[0] = False
    write_portable(text := io.StringIO(), result, "text")
    assert ranking.best.settings != ranking[0].settings
    assert f"Best on mi50: {ranking.best.local_size[0]} " in text.getvalue()


def test_rank_for_several_devices(tmp_path, capsys):
    command = ["rank", "reduction", "--device", "rtx-3090", "--device", "mi50"]
    assert cli.main([*command, "--format", "csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert sorted(int(row["GROUP"]) for row in rows) == [8, 16, 32, 64, 128, 256]
    assert all(row["worst"] in (row["fraction:rtx-3090"], row["fraction:mi50"]) for row in rows)
    assert cli.main(command) == 0
    assert f"GROUP={rows[0]['GROUP']} loses least" in capsys.readouterr().out
    assert cli.main([*command, "--format", "json", "--top", "1"]) == 0
    assert [set(c["on"]) for c in json.loads(capsys.readouterr().out)["candidates"]] == [{"rtx-3090", "mi50"}]
    assert cli.main([*command, "--restrict", "GROUP > 256"]) == 1


def test_the_fermi_study(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["fermi_study.py", "--format", "json"])
    runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "fermi_study.py"), run_name="__main__")
    rows = json.loads(capsys.readouterr().out)["predictions"]
    assert len({(row["kernel"], row["device"]) for row in rows}) == 6
    coalesced = {(r["local_x"], r["local_y"]): r for r in rows if r["kernel"] == "fermi_coalesced"}
    assert coalesced[1, 256]["predicted_ms"] > 2 * coalesced[32, 8]["predicted_ms"]
    # Eight groups of one warp fill a sixth of Fermi's 48 slots.
    assert coalesced[32, 1]["occupancy"] == pytest.approx(1 / 6)
