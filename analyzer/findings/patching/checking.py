"""Executes a patched kernel beside the original."""

from dataclasses import replace

import numpy as np

from ...execution.budget import Budget
from ...ir.build import rebuild
from ...ir.types import Scalar
from ...ir.values import Op, Value, node, walk
from ...passes.facts import Facts, find_facts
from ...safety.comparison import Tolerance
from ...safety.examination import Report
from ...safety.examiner import Examiner
from ...safety.reasons import Reason, reason_for
from ...safety.space import Space
from ...safety.standard import differs
from ...trace.evaluation.launches import Batch
from ..drafts import change_of, changed, roots_of

_BUDGET = 3e9
_ARITHMETIC = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.CALL, Op.CAST)


class Check:
    """Against one launch of the original. With `rounds`, floats have their real precision, and may differ."""

    def __init__(self, original: Space, rounds: bool, tolerance: Tolerance) -> None:
        self._facts, self._rounds = original.batches[0].facts, rounds
        original = self._prepared(original)
        tolerance = tolerance if rounds else Tolerance(allows_rounding=False)
        self._examiner = Examiner(original, original, frozenset(), tolerance, _BUDGET)
        self._reference = self._examiner.reference(original)
        self.obstacle = _objection(
            self._examiner.examine(original, np.arange(1), None, Budget(_BUDGET)).get(0)
        )
        """Why the original has no result to compare with."""

    def objection(self, patched: Space) -> Reason | None:
        reports = self._examiner.examine(
            self._prepared(patched), np.arange(1), self._reference, Budget(_BUDGET)
        )
        return _objection(reports.get(0))

    def _prepared(self, space: Space) -> Space:
        kernel = space.batches[0].facts.kernel
        kernel = changed(kernel, change_of(_rounded(space.batches[0].facts) if self._rounds else {}))
        # Long loops leap alike only if they have one name, which follows from their place in the text.
        headers = ([block for block in each.blocks if block.site] for each in (kernel, self._facts.kernel))
        for header, original in zip(*headers, strict=False):
            header.site = original.site
        return replace(space, batches=[Batch(find_facts(kernel), np.arange(1))])


def _rounded(facts: Facts) -> dict[Value, Value]:
    """The executor holds floats as doubles, unless they pass through their bits."""
    table: dict[Value, Value] = {}
    for value in walk(roots_of(facts.kernel)):
        table[value] = rebuild(value, tuple(table[arg] for arg in value.args))
        if value.type is Scalar.FLOAT and value.op in _ARITHMETIC:
            table[value] = node(Op.BITCAST, Scalar.FLOAT, (node(Op.BITCAST, Scalar.UINT, (table[value],)),))
    return table


def _objection(report: Report | None) -> Reason | None:
    if report is None:
        return Reason("budget")
    if report.difference:
        return differs(report.difference, "the original")
    return next(map(reason_for, report.faults.values()), report.open)
