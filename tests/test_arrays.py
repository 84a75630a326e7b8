"""The shared array idioms, against numpy's own slower forms of them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wgprune.arrays import distinct, distinct_rows, first_of_each

NUMBERS = st.integers(-2, 2) | st.sampled_from([-(1 << 62), 100, 1 << 62])
TABLES = arrays(np.int64, st.tuples(st.integers(0, 40), st.integers(1, 4)), elements=NUMBERS)


@given(TABLES, TABLES)
def test_distinct_values(a, b):
    assert distinct(a, b).tolist() == np.union1d(a, b).tolist()


@given(TABLES, st.sampled_from([np.int64, np.int8, np.uint64, bool, float]))
def test_distinct_rows(table, dtype):
    table = table.astype(dtype)
    _, first, inverse = np.unique(table, axis=0, return_index=True, return_inverse=True)
    assert first_of_each(table).tolist() == first.tolist()
    assert [each.tolist() for each in distinct_rows(table.T, len(table))] == [
        first.tolist(),
        inverse.ravel().tolist(),
    ]
