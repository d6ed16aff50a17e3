import numpy as np
import pytest

from reliaudit.arrays import renumbered, row_order


@pytest.mark.parametrize("rows", [0, 1, 2, 500])
@pytest.mark.parametrize("distinct", [1, 5, 10**6])
def test_rows_are_ordered_as_by_lexsort(rows, distinct):
    rng = np.random.default_rng(rows)
    keys = [rng.integers(2, size=rows) > 0, rng.integers(3, size=rows), rng.integers(distinct, size=rows) / 7]
    keys[-1][::50] = np.nan
    for order in (keys, keys[::-1]):
        assert row_order(order).tolist() == np.lexsort(order).tolist()


@pytest.mark.parametrize("codes", [[], [4], [7, 0, 7, 3]])
def test_codes_are_renumbered_as_by_unique(codes):
    codes = np.array(codes, dtype=int)
    assert renumbered(codes).tolist() == np.unique(codes, return_inverse=True)[1].tolist()
