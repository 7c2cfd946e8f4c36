"""A panel with more rows than `max_rows`."""

import numpy as np
import pytest

from featrank import Study
from tests import panels
from tests.clusters import as_folder


def sampled(table, **keys):
    study = Study(table, time="time", **keys)
    return study, table.iloc[study._context.data.rows]


def test_assets_stay_whole_and_keep_their_turnover():
    table = panels.panel(np.random.default_rng(0), 200, 30, a=0.2).assign(asset=lambda t: "s" + t.asset.astype(str))
    study, rows = sampled(table, group="asset", max_rows=1510)
    assert rows["asset"].value_counts().tolist() == [30] * 50
    found = study.factors().table.loc["a", ["rank_autocorrelation", "turnover"]]
    assert found.tolist() == pytest.approx(panels.persistence(rows["a"], rows["time"], rows["asset"]))
    in_files = Study(as_folder(table), time="time", group="asset", max_rows=1510)
    assert in_files._context.data.rows.tolist() == rows.index.tolist()
    assert set(sampled(table, group="asset", max_rows=1510, seed=1)[1]["asset"]) != set(rows["asset"])


@pytest.mark.parametrize("keys", [{"group": "asset"}, {"drop": ["asset"]}])
def test_periods_stay_whole_where_too_few_assets_would(keys):
    study, rows = sampled(panels.panel(np.random.default_rng(0), 12, 200, a=0.2), max_rows=490, **keys)
    assert rows["time"].value_counts().tolist() == [12] * 40
    assert study.factors().table.filter(["turnover", "ic_lag_1"]).isna().all(axis=None)


def test_rows_are_drawn_where_neither_can_stay_whole_and_give_no_turnover():
    study, rows = sampled(panels.panel(np.random.default_rng(0), 30, 10, a=0.2), group="asset", max_rows=150)
    assert (len(rows), rows["time"].nunique()) == (150, 10) and study.factors().table["turnover"].isna().all()


def test_a_query_on_tidied_values_finds_the_sampled_rows():
    table = panels.panel(np.random.default_rng(0), 100, 10, a=0.2)
    study, rows = sampled(table.assign(a=table["a"].map("${:.4f}".format)), group="asset", max_rows=300)
    assert study.subset("a > 0.5")._context.data.rows.tolist() == rows.index[table["a"][rows.index] > 0.5].tolist()
