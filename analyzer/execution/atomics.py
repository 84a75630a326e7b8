"""Atomic updates, taken in the order of their arrays."""

import numpy as np

from ..arrays import Array, run_starts
from ..ir.kernel import Update
from ..ir.semantics import OPERATIONS
from ..ir.values import Op
from .budget import Budget


def apply(
    update: Update, held: Array, rows: Array, operands: list[Array], wanted: bool, budget: Budget
) -> Array:
    """Changes `held`, and returns what each update found there if that is `wanted`."""
    if update.expected:
        return _compare_and_exchange(held, rows, *operands)
    if isinstance(update.action, Op) and not wanted:
        OPERATIONS[update.action].at(held, rows, operands[0])  # type: ignore[attr-defined]
        return operands[0]
    order = np.argsort(rows, kind="stable")
    rows, values, found = rows[order], operands[0][order], np.empty(len(rows), held.dtype)
    starts = run_starts(rows)
    counts = np.diff(starts, append=len(rows))
    if update.action in (Op.ADD, Op.SUB):
        values = values if update.action is Op.ADD else -values
        before = np.cumsum(values, dtype=values.dtype) - values
        found[order] = held[rows] + before - np.repeat(before[starts], counts)
        np.add.at(held, rows, values)
        return found
    for turn in range(counts.max()):
        now = starts[counts > turn] + turn
        old = found[order[now]] = held[rows[now]]
        held[rows[now]] = (
            OPERATIONS[update.action](old, values[now]) if update.action != "exchange" else values[now]
        )
        budget.spend(10, len(starts))
    return found


def _compare_and_exchange(held: Array, rows: Array, values: Array, expected: Array) -> Array:
    """One of those that would succeed goes first, and the others then see what it left."""
    found, pending = np.empty(len(rows), held.dtype), np.arange(len(rows))
    while len(pending):
        found[pending] = held[rows[pending]]
        hopeful = pending[(found[pending] == expected[pending]) & (values[pending] != expected[pending])]
        winners = hopeful[np.unique(rows[hopeful], return_index=True)[1]]
        held[rows[winners]] = values[winners]
        pending = np.setdiff1d(pending[np.isin(rows[pending], rows[winners])], winners, assume_unique=True)
    return found
