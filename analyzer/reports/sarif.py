"""Findings in SARIF 2.1.0, with the fields that GitHub's code scanning asks of a rule."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..findings.analysis import Analysis
from ..findings.finding import KINDS, Finding

_GUIDES = {
    "uncoalesced-access": (
        "Memory is fetched in sectors, so most of each fetch is wasted.",
        "Let work-items that are neighbours in x touch neighbouring elements: swap the indices, transpose "
        "the buffer, or stage a tile in local memory.",
    ),
    "race": (
        "The result depends on the order in which work-items happen to run.",
        "Write to another buffer than is read, give each cell one writer, or use an atomic.",
    ),
    "missing-barrier": (
        "The result is right only while the work-items happen to run in step.",
        "Put a barrier with that memory's fence between the two accesses, where the whole group reaches it.",
    ),
    "bank-conflict": (
        "A bank serves one word at a time, so the access takes several passes.",
        "Pad the array's rows by an element, or let neighbouring work-items touch neighbouring words.",
    ),
    "register-spill": (
        "Each use of such a value is a load or a store.",
        "Index private arrays only by values that the compiler can know, or keep fewer values live at once.",
    ),
    "occupancy-cliff": (
        "Fewer resident warps hide less latency.",
        "Cut the registers or the local memory by the amount that the message gives.",
    ),
    "too-few-groups": (
        "Some compute units stay idle.",
        "Use smaller work-groups, or give each work-item less to do.",
    ),
    "last-wave": (
        "The launch takes as long as if that wave were full.",
        "Choose a size that makes the number of work-groups a multiple of those that are resident at once.",
    ),
    "accidental-double": (
        "Most GPUs run double arithmetic many times more slowly, and some not at all.",
        "Write the constant with the suffix f, as in 0.5f.",
    ),
    "missing-bounds-test": (
        "The global size cannot be rounded up, which may rule out the fastest sizes.",
        "Pass the problem's size as an argument, and skip the work of global ids past it.",
    ),
    "global-accumulator": (
        "The compiler must store it in each iteration, since another pointer might read it.",
        "Keep the sum in a private variable, and store it once after the loop.",
    ),
    "missing-restrict": (
        "A load cannot be issued before an earlier store, so each waits for memory in turn.",
        "Declare the pointer arguments restrict, if the host never passes overlapping memory.",
    ),
    "contended-atomic": (
        "Atomics on one cell run one after another, across the whole device.",
        "Combine within the work-group in local memory first, and update global memory once a group.",
    ),
    "scattered-tree": (
        "Every warp runs every step, or queues for a bank.",
        "Start with a distance of half the group and halve it, so that the first work-items stay active.",
    ),
    "missed-reuse": (
        "Each load takes an instruction and a pass through the cache, even where it hits.",
        "Let each work-item compute several results, or share a tile in local memory.",
    ),
    "slow-function": (
        "A general function or a division takes many instructions.",
        "Write the cheaper form that the message gives, such as x * x for pow(x, 2).",
    ),
    "needless-local-memory": (
        "It costs stores, loads, room and barriers.",
        "Use a private variable, or read the global buffer itself.",
    ),
    "idle-lanes": (
        "A warp takes as long for one active lane as for all.",
        "Fill whole warps with the work-items that take the same path.",
    ),
    "size-constraint": (
        "A host or a driver that chooses another size gets a wrong result without an error.",
        "Declare the size with reqd_work_group_size, or derive tiles and strides from get_local_size.",
    ),
}
"""What each kind of finding costs, and how to mend it."""
_GENERAL_GUIDE = ("The result's message has the evidence.", "Do what the result's message proposes.")


def sarif(analysis: Analysis) -> dict[str, Any]:
    from importlib.metadata import version

    findings = analysis.findings
    kinds = {finding.id: finding.id for finding in findings} | KINDS
    rules = [_rule(kind, summary) for kind, summary in kinds.items()]
    run = {
        "tool": {"driver": {"name": "wgprune", "version": version("wgprune"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, list(kinds).index(finding.id)) for finding in findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(kind: str, summary: str) -> dict[str, Any]:
    cost, remedy = _GUIDES.get(kind, _GENERAL_GUIDE)
    return {
        "id": kind,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary}. {cost}"},
        "help": {"text": remedy},
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    file, line, column = finding.position
    path = Path(file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column}}
    # Square brackets would start a link, and braces a placeholder.
    text = finding.message.translate({ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"})
    return {
        "ruleId": finding.id,
        "ruleIndex": rule_index,
        "level": "warning",
        "message": {"text": text},
        "locations": [{"physicalLocation": place}],
    }
