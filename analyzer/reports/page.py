"""An explanation as HTML, with no script and no link to another file."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path

from ..display import html_table
from ..findings.account import Account
from ..findings.annotation import Line
from ..findings.explained import Explained
from . import flow_chart, plots
from .explanation import full_names, roofline_text, stretches, summary
from .ranking import remarks
from .tables import significant

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Every rule names the report's own class, since a notebook shares its page with it.
_STYLE = """
.wgprune { font: 15px/1.45 system-ui, sans-serif; color: #1f2933; background: #f5f7fa; padding: 20px;
  max-width: 1240px; margin: auto; overflow-wrap: anywhere }
.wgprune h1 { font-size: 24px; margin: 0 }
.wgprune h2 { font-size: 16px; margin: 0 0 8px }
.wgprune h1 + p { font-size: 17px; margin: 4px 0 }
.wgprune ul { margin: 4px 0; padding-left: 22px }
.wgprune .row { display: flex; flex-wrap: wrap; gap: 0 14px }
.wgprune section { background: white; border: 1px solid #e4e7eb; border-radius: 8px; padding: 14px 16px;
  margin-top: 14px; flex: 1 1 340px; min-width: 0; overflow-x: auto }
.wgprune section:first-child:nth-last-child(3), .wgprune section:nth-child(2):nth-last-child(2),
.wgprune section:nth-child(3) { flex-basis: 250px }
.wgprune section.wide { flex: 3 1 560px }
.wgprune img { display: block; width: 100%; max-width: 600px; margin: auto }
.wgprune .aside { color: #616e7c; font-size: 13px; margin: 6px 0 0 }
.wgprune table { border-collapse: collapse; width: 100%; font-size: 14px }
.wgprune th, .wgprune td { text-align: left; padding: 3px 10px 3px 0; vertical-align: top }
.wgprune td:first-child { color: #616e7c; white-space: nowrap }
.wgprune th:nth-child(2) { color: #d9480f }
.wgprune th:nth-child(3) { color: #7048e8 }
.wgprune .finding { display: flex; gap: 14px; padding: 8px 0; border-top: 1px solid #e4e7eb }
.wgprune .gain { flex: 0 0 64px; font-size: 19px; font-weight: 600; color: #2b8a3e }
.wgprune .source td { font: 12.5px/1.55 ui-monospace, monospace; padding: 0 8px; white-space: pre-wrap }
.wgprune .source td:first-child { text-align: right; width: 1%; white-space: nowrap; user-select: none }
.wgprune .source .noted { background: #f0f5fb }
.wgprune .source .costly { background: #fff4e6 }
.wgprune .note { display: inline-block; font: 12px system-ui, sans-serif; margin: 1px 4px 4px 0;
  padding: 1px 8px; border-radius: 9px; background: #d6e6f7; color: #17406b }
.wgprune .source .note.costly { background: #d9480f; color: white }
"""


def page(explanation: Explained) -> str:
    return document(_title(explanation), fragment(explanation))


def document(title: str, body: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title></head>\n"
        f'<body style="margin: 0; background: #f5f7fa">{body}</body></html>\n'
    )


def fragment(explanation: Explained) -> str:
    at, accounts, ranking = explanation.at, explanation.accounts, explanation.ranking
    tally = f"{len(ranking):,} candidates: {(~ranking.refused).sum():,} legal, {ranking.kept.sum():,} kept."
    if ranking.candidates.settings or len(ranking.problem.global_size) > 2:
        tally += " A cell shows the best of the candidates that share it."
    rows = [
        [
            _plot("Time over the space", plots.svg(plots.space, ranking, accounts, inches=(5.4, 3.9)), tally),
            _plot("Where the time goes", plots.svg(plots.terms, accounts, inches=(5.4, 3.9))),
        ],
        [section(f"Findings at {at.name}", "".join(_findings(at)) or '<p class="aside">None.</p>')],
        [
            section("Launch", html_table(["", *(a.name for a in accounts)], summary(accounts, ranking))),
            *_occupancy(explanation),
            _plot(
                "Roofline",
                plots.svg(plots.roofline, accounts, inches=(4.2, 3.5)),
                roofline_text(at.roofline) + f", held there by {at.limit}" * bool(at.limit),
            ),
        ],
        [section(f"Source at {at.name}", "".join(_source(at)), "wide"), _graph(at)],
        [section("Assumptions and notes", bullets(notes))] if (notes := remarks(ranking)) else [],
    ]
    body = "\n".join(f'<div class="row">{"".join(row)}</div>' for row in rows if row)
    return styled(f"{_header(explanation)}\n{body}")


def _occupancy(explanation: Explained) -> list[str]:
    """A CPU's thread holds one work-group of any size, so it has no curve."""
    device, accounts = explanation.ranking.device, explanation.accounts
    if device.is_cpu:
        return []
    below = "A point under the curve: the launch is too small to fill the device." * any(
        account.candidate.figures["occupancy_limit"] == "launch size" for account in accounts
    )
    return [_plot("Occupancy", plots.svg(plots.occupancy_curve, device, accounts, inches=(4.2, 3.5)), below)]


def styled(content: str, more_style: str = "") -> str:
    return f'<style>{_STYLE}{more_style}</style>\n<div class="wgprune">{content}</div>'


def _title(explanation: Explained) -> str:
    return f"{explanation.at.facts.kernel.name} on {explanation.ranking.device.name}"


def _header(explanation: Explained) -> str:
    at = explanation.at
    alone = f"{at.name}: a predicted {significant(at.time_ms, 3)} ms, limited by {at.candidate.bottleneck}"
    lead, *reasons = explanation.verdict or [alone]
    names = "".join(f'<p class="aside">{escape(name)}</p>' for name in full_names(explanation.accounts))
    title = escape(_title(explanation))
    return f"<header><h1>{title}</h1><p>{escape(lead)}</p>{bullets(reasons)}{names}</header>"


def bullets(items: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" if items else ""


def section(title: str, content: str, kind: str = "") -> str:
    return f'<section class="{kind}"><h2>{escape(title)}</h2>{content}</section>'


def _plot(title: str, svg: str, aside: str = "") -> str:
    data = b64encode(svg.encode("utf-8", "replace")).decode()
    image = f'<img alt="{escape(title)}" src="data:image/svg+xml;base64,{data}">'
    return section(title, image + f'<p class="aside">{escape(aside)}</p>' * bool(aside))


def _graph(account: Account) -> str:
    graph = flow_chart.outline(account.facts.kernel)
    shown = min(len(graph), flow_chart.MAX_BLOCKS)
    aside = f"The first {shown} of {len(graph):,} blocks; `analyze --format dot` has all" * (
        shown < len(graph)
    )
    return _plot(
        "Control flow", plots.svg(flow_chart.flow_chart, graph, inches=(4.0, 0.2 + 0.42 * shown)), aside
    )


def _findings(account: Account) -> Iterator[str]:
    for finding in account.findings:
        place = f"{Path(finding.position.file).name}, line {finding.position.line} [{finding.id}]"
        words = filter(None, [finding.cause, finding.action])
        yield (
            f'<div class="finding"><div class="gain" title="predicted gain">{finding.gain:.2f}&times;</div>'
            f"<div><b>{escape(finding.evidence)}</b><br>{'<br>'.join(map(escape, words))}"
            f'<p class="aside">{escape(place)}</p></div></div>'
        )


def _source(account: Account) -> Iterator[str]:
    file = None
    for run in stretches(account.lines):
        heading = "&vellip;" if run[0].file == file else escape(Path(file := run[0].file).name)
        yield f'<p class="aside">{heading}</p>'
        yield f'<table class="source">{"".join(map(_line, run))}</table>'


def _line(line: Line) -> str:
    text = line.text.expandtabs(4).rstrip()
    kind = "costly" if any(note.costly for note in line.notes) else "noted" if line.notes else ""
    notes = "".join(f'<span class="note{" costly" * n.costly}">{escape(n.text)}</span>' for n in line.notes)
    below = notes and "\n" + " " * (len(text) - len(text.lstrip())) + notes
    return f'<tr class="{kind}"><td>{line.number}</td><td>{escape(text)}{below}</td></tr>'
