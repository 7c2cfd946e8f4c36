"""Rows of sums are known by their arithmetic, and records never are."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from featrank.data import sums
from featrank.data.rows import without_clutter
from tests.data.test_files import assert_holds, read


def sales(rows=60, seed=0):
    random = np.random.default_rng(seed)
    amounts = {name: random.gamma(4, 10, rows).round(2) for name in ("cost", "label")}
    return pd.DataFrame(
        {"region": np.sort(random.choice(list("NSEW"), rows)), "units": random.poisson(9, rows)} | amounts
    )


def summary(table, label, how="sum"):
    return pd.DataFrame([{"region": label, **table.drop(columns="region").agg(how)}])


@pytest.mark.parametrize("label", ["", "All", "TOTAL 2024", "小计", "Итого", "N"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_total_is_left_out_whatever_its_label(label, suffix):
    table = pd.concat([sales(), summary(sales(), label)])
    getattr(table, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(f"t.{suffix}", index=False)
    assert_holds(read(f"t.{suffix}"), sales())


LAYOUTS = {
    "on top": lambda t: [summary(t, "All"), t],
    "rounded": lambda t: [t, summary(t, "All").round()],
    "with means": lambda t: [t, summary(t, "Σ"), summary(t, "Ø", "mean").round(2)],
    "with a rate": lambda t: [t, summary(t, "All").assign(cost=41.5)],
    "subtotals": lambda t: [each for key, part in t.groupby("region") for each in (part, summary(part, f"{key} 小计"))],
    "both": lambda t: [*LAYOUTS["subtotals"](t), summary(t, "合计")],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_as_reports_lay_them_out(layout):
    pd.concat(LAYOUTS[layout](sales())).to_csv("t.csv", index=False, sep=";", decimal=",")
    assert_holds(read("t.csv"), sales())


def test_each_file_of_a_folder_may_end_with_its_total():
    Path("t").mkdir()
    for month in range(3):
        pd.concat([part := sales(seed=month), summary(part, "All")]).to_csv(f"t/{month}.csv", index=False)
    assert_holds(read("t"), pd.concat(sales(seed=month) for month in range(3)))


def test_a_sample_loses_the_total_of_all_rows():
    table = sales(2000)
    pd.concat([table, summary(table, "All")]).to_csv("t.csv", index=False)
    samples = [read("t.csv", max_rows=1500, seed=seed).y for seed in range(4)]
    assert min(map(len, samples)) == 1499 and max(map(max, samples)) <= table.label.max()


def test_subtotals_are_found_above_very_many_groups_of_one():
    table = sales(3000).assign(region=[f"r{row // 8 if row < 2400 else row:04}" for row in range(3000)])
    totals = table.groupby("region", as_index=False).sum().assign(is_total=True)
    written = pd.concat([table.assign(is_total=False), totals]).sort_values("region", kind="stable")
    kept = without_clutter(pa.table(written.drop(columns="is_total").to_dict("list")), is_whole=True)[1]
    np.testing.assert_array_equal(kept, ~written.is_total)


KEYS = {
    "dates and codes": lambda row: {"date": 20200101 + row // 500, "code": 600000 + row % 500},
    "serial numbers": lambda row: {"id": row + 1, "year": 2000 + row // 5000},
    "traits of customers": lambda row: {"age": 50 + 20 * np.sin(row // 12), "income": np.exp(np.cos(row // 12))},
    "traits of pairs": lambda row: {"age": 50 + 20 * np.sin(row // 2), "income": np.exp(np.cos(row // 2))},
}


@pytest.mark.parametrize("kind", KEYS)
def test_the_keys_of_a_long_table_are_not_followed_to_the_top(kind):
    row, random = np.arange(24_000), np.random.default_rng(0)
    keys = KEYS[kind](row)
    with mock.patch.object(sums, "_run_above", wraps=sums._run_above) as looks:
        cells = pa.table(keys | {name: random.normal(size=len(row)) for name in "abcd"})
        assert without_clutter(cells, is_whole=True)[1].all()
    assert looks.call_count < 1000


def test_a_record_may_be_called_total():
    table = sales().assign(region=lambda t: t.region.mask(t.index == 59, "Total"))
    assert_holds(read(table), table)


RECORDS = {
    "flags": lambda random, rows: random.integers(0, 2, rows),
    "ratings": lambda random, rows: random.integers(1, 6, rows),
    "rare counts": lambda random, rows: random.poisson(0.5, rows),
    "waves": lambda random, rows: np.resize([1, 2, 3], rows),
    "sorted wealth": lambda random, rows: np.sort(random.pareto(1, rows)).round(2),
    "returns": lambda random, rows: random.normal(size=rows).round(2),
}


@pytest.mark.parametrize("kind", RECORDS)
def test_records_do_not_add_up_by_chance(kind):
    random = np.random.default_rng(0)
    for rows, others in np.ndindex(20, 3):
        rows = 24 + 6 * rows
        columns = {f"x{k}": RECORDS[random.choice(list(RECORDS))](random, rows) for k in range(others)}
        cells = pa.table({"name": [f"p{row}" for row in range(rows)], "label": RECORDS[kind](random, rows)} | columns)
        assert without_clutter(cells, is_whole=True)[1].all()
