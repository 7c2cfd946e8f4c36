"""Binning, against plain NumPy."""

import numpy as np
import pytest

from featrank import Study
from featrank.data.binned import Binned
from featrank.data.bins import BINS, binned, places
from tests.support import small_table


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 255, 256, 300])
def test_places_are_those_of_searchsorted(count):
    random = np.random.default_rng(count)
    edges = np.sort(random.normal(size=count)).astype(np.float32)
    values = np.concatenate([random.normal(size=500), edges, [-np.inf, np.inf]]).astype(np.float32)
    np.testing.assert_array_equal(places(edges, values), np.searchsorted(edges, values))


def test_bins_hold_equal_shares_but_for_a_common_value_and_the_missing():
    values = np.random.default_rng(0).normal(size=10_000)
    values[:1000], values[1000:1500] = 0.5, np.nan
    bins = binned(values, False)
    common, missing = bins.codes[0], len(bins.shares) - 1
    np.testing.assert_array_equal(bins.codes == common, values == 0.5)
    np.testing.assert_array_equal(bins.codes == missing, np.isnan(values))
    assert np.delete(bins.shares, [common, missing]).max() == pytest.approx(0.95 / BINS)
    assert (np.diff(bins.codes[np.argsort(values)].astype(int)) >= 0).all()


def test_a_sample_of_a_fold_has_its_own_rows_in_the_whole_tables_bins():
    table = small_table(2000).assign(label=lambda table: table.label > table.label.quantile(0.98))
    whole, train = Binned.of(Study(table)._context.data), np.arange(300, 2000)
    part = whole.take(train).sample(200, 0)
    np.testing.assert_array_equal(part.data.X, whole.data.take(train).sample(200, 0).X)
    assert np.ptp(part.data.weight)  # the rare class is kept, and weighted down
    for column, values in enumerate(part.data.X.T):
        bins = part.bins(column)
        np.testing.assert_array_equal(bins.codes, whole.bins(column).of(values))
        shares = [part.data.weight[bins.codes == code].sum() / len(values) for code in range(len(bins.shares))]
        np.testing.assert_allclose(bins.shares, shares)
