"""The scores, against brute force, scipy and sums done on paper."""

from itertools import permutations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from wgprune.harness.metrics import Prediction, Scores, Truth, combine, expected_best, score, spearman

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 5)), min_size=1, max_size=5)


def over_all_orders(rows, picks):
    orders = (sorted(order, key=lambda row: row[0]) for order in permutations(rows))
    return fmean(min(t for _, t in rows) / min(t for _, t in order[:picks]) for order in orders)


@given(st.lists(ROWS, min_size=1, max_size=3))
def test_the_expectation_is_that_over_every_order_of_the_ties(groups):
    group, cost, time_ms = np.array([(7 - g, *row) for g, rows in enumerate(groups) for row in rows]).T
    wanted = [fmean(over_all_orders(rows, picks) for rows in groups) for picks in range(1, 7)]
    assert expected_best(cost, time_ms, range(1, 7), group) == pytest.approx(wanted)


def test_random_picks_stay_exact_in_a_large_table():
    time_ms = np.append(1.0, np.full(199_999, 2.0))
    found = expected_best(np.zeros(200_000), time_ms, [1, 50_000])
    assert found == pytest.approx([0.5 + 0.5 / 200_000, 0.625], rel=1e-7)


@given(ROWS.filter(lambda rows: all(len(set(column)) > 1 for column in zip(*rows, strict=True))))
def test_spearman_equals_scipys(rows):
    a, b = np.array(rows).T
    assert spearman(a, b) == pytest.approx(spearmanr(a, b).statistic, abs=1e-12)


def test_each_score_of_a_small_table():
    nan = np.nan
    measured = np.array([2, 4, 1.25, 1, 5, 8, 10, nan, nan])
    predicted = np.array([1, 2, 2.5, 3, 5, 10, nan, 20, nan])
    kept = np.array([1, 1, 1, 1, 0, 0, 0, 1, 0])
    prediction = Prediction(np.arange(9), predicted, predicted / 2, predicted * 2, kept)
    scores = score(prediction, Truth(measured, np.zeros(9, int), True), runs=4)
    assert scores.curve == pytest.approx((0.5, 0.5, 0.8, 1))
    # Only three survivors count in so small a table. The ranks differ by 2, 2, 1, 3, 0 and 0.
    assert scores.values == pytest.approx(
        {"pick1": 0.5, "shape1": 0.5, "shape3": 0.8, "kept_best": 0.8, "tuned": 1, "kept": 4}
        | {"spearman": 1 - 6 * 18 / (6 * 35), "error": 4.25 / 6, "error50": 0.5, "coverage": 5 / 6}
        | {"refused": 1, "missed": 1}
    )
    relative = score(prediction, Truth(measured, np.zeros(9, int), False), runs=0)
    assert scores.values.keys() - relative.values.keys() == {"error", "error50", "coverage", "tuned"}


def test_short_and_slow_sweeps_are_not_scored():
    measured = np.array([1, 9, *[3, 1.5, 4, 4, 4, 4], *[9, 2.1, 9, 9, 9, 9]])
    truth = Truth(measured, np.repeat([0, 1, 2], [2, 6, 6]), True)
    values = score(Prediction(np.arange(14)), truth, runs=0).values
    assert (values["shape1"], values["shape3"]) == pytest.approx((0.5, 1))


def test_faults_add_up_and_the_rest_is_averaged_where_present():
    both = combine(
        [Scores({"pick1": 1, "error": 0.2, "refused": 2}, (1,)), Scores({"pick1": 0.5, "refused": 3}, (0,))]
    )
    assert both == Scores({"pick1": 0.75, "error": 0.2, "refused": 5}, (0.5,))
