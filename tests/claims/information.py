"""What the information value page claims. Bins are taken as written, and everything else is counted again."""

import numpy as np
import pandas as pd
import pytest

from featrank.wording import wording
from tests.claims import Case, checks, scene


def bin_of(values, bins):
    """Each value's place in `bins`, from the text of the bins alone."""
    places = np.full(len(values), -1)
    is_date = pd.api.types.is_datetime64_any_dtype(values)
    for place, row in enumerate(bins.itertuples()):
        if row.kind == "range":
            low, high = (pd.Timestamp(e) if is_date and "inf" not in e else float(e) for e in row.bin[1:-1].split(", "))
            inside = values.notna() & (low == -np.inf or values > low) & (high == np.inf or values <= high)
        elif row.kind == "missing":
            inside = values.isna()
        elif row.kind == "special" and pd.api.types.is_numeric_dtype(values):
            inside = values == float(row.bin)
        else:
            inside = values.astype(str).isin(row.bin.split(" | "))
        places[np.asarray(inside)] = place
    # What is left are the levels that the reading pooled.
    pools = np.flatnonzero(bins["bin"].str.contains("(rare levels)", regex=False))
    return np.where(places < 0, pools[0], places) if len(pools) else places


def woe_coded(values, bins):
    return bins["woe"].to_numpy()[bin_of(values, bins)]


def psi_of(expected, actual):
    if pd.api.types.is_numeric_dtype(expected) and expected.nunique() > 10:
        edges = expected.quantile(np.arange(1, 10) / 10, interpolation="lower").unique()
        expected, actual = (pd.cut(part, [-np.inf, *edges, np.inf], labels=False) for part in (expected, actual))
    shares = pd.concat([part.value_counts(normalize=True, dropna=False) for part in (expected, actual)], axis=1)
    before, after = shares.fillna(0.5 / len(actual)).to_numpy().T
    return (after - before) @ np.log(after / before)


def _view(case):
    return case.study.information()


def _positive(case):
    return case.y.astype(str) == case.study._context.data.target.classes[1]


def _coded(case, names):
    return pd.DataFrame({name: woe_coded(case.table[name], _view(case).bins(name)) for name in names})


def _iv(case, feature):
    shares = pd.crosstab(bin_of(case.table[feature], _view(case).bins(feature)), _positive(case), normalize="columns")
    shares = shares + (shares == 0).any(axis=1).to_numpy()[:, None] * 0.5 / _positive(case).value_counts().min()
    return (shares[True] - shares[False]) @ np.log(shares[True] / shares[False])


def _held_out_iv(case, feature):
    """On the bins of all rows, which have seen the held-out ones: so this is, if anything, too high."""
    places, positive, found = bin_of(case.table[feature], _view(case).bins(feature)), _positive(case).to_numpy(), []
    for split in case.study._context.design.folds:
        counts = pd.crosstab(places[split.train], positive[split.train]).reindex(np.unique(places), fill_value=0) + 0.5
        woe = np.log(counts[True] / counts[False]).to_numpy()[places[split.test]]
        found.append(woe[positive[split.test]].mean() - woe[~positive[split.test]].mean())
    return np.mean(found)


def _found(case):
    verdicts, table = case.study.evidence().table["verdict"], _view(case).table
    kept = table[(table["flags"] == "") & (table["iv_heldout"] > 0)]
    return [name for name in kept.index if verdicts[name] in ("signal", "redundant")]


def _rows_of(case, period):
    if case.params.fold and period in set(case.table[case.params.fold].astype(str)):
        return case.table[case.params.fold].astype(str) == period
    times, ends = case.table[case.params.time], period.split("..")
    read = pd.to_numeric if pd.api.types.is_numeric_dtype(times) else pd.to_datetime
    return read(times).between(read(ends[0]), read(ends[-1]))


def _psi(case, feature, period):
    development = np.any([_rows_of(case, each) for each in _view(case).result.development], axis=0)
    return psi_of(case.table[feature][development], case.table[feature][_rows_of(case, period)])


@checks("information.leader")
def _(case, feature, iv, redundant):
    assert iv == pytest.approx(_held_out_iv(case, feature), rel=0.25, abs=0.05)
    assert redundant == (case.study.evidence().table.loc[feature, "verdict"] == "redundant")


@checks("information.leaders", "information.no_leader")
def _(case, leaders=()):
    highest = _view(case).table.loc[_found(case), "iv_heldout"].nlargest(3)
    assert [leader["feature"] for leader in leaders] == list(highest.index)


@checks("information.sign")
def _(case, target, positive, rate, weighted):
    is_positive = case.table[target].astype(str) == positive
    weights = case.table[case.params.weight] if weighted else pd.Series(1.0, case.table.index)
    assert weighted == bool(case.params.weight) and rate == pytest.approx(np.average(is_positive, weights=weights))
    first = _view(case).table.index[0]
    places = bin_of(case.table[first], _view(case).bins(first))
    rates = (is_positive * weights).groupby(places).sum() / weights.groupby(places).sum()
    assert list(rates > rate) == list(_view(case).bins(first)["woe"] > 0)


@checks("information.shift")
def _(case, feature, psi, period):
    assert psi >= 0.1 and psi == pytest.approx(_psi(case, feature, period), rel=0.2)


@checks("information.steady")
def _(case, limit):
    for feature, period in _view(case).table["psi_period"].items():
        by_chance = 2 * 30 / _rows_of(case, period).sum()
        assert (case.table[feature].nunique() > 20 and not pd.api.types.is_numeric_dtype(case.table[feature])) or (
            _psi(case, feature, period) < max(1.2 * limit, by_chance)
        )


@checks("information.flip")
def _(case, feature, period, rises, falls):
    view = _view(case)
    names = list(view._named_bins(feature).index)
    places, inside = bin_of(case.table[feature], view.bins(feature)), _rows_of(case, period).to_numpy()
    rates = _positive(case).groupby([inside, places]).mean()
    up, down = (names.index(wording(case.params.language)(name)) for name in (rises, falls))
    assert rates[True, up] > rates[True, down] and rates[False, up] < rates[False, down]


@checks("information.flattered_one")
def _(case, feature, iv, heldout):
    assert iv == pytest.approx(_iv(case, feature), rel=0.05) and heldout < min(0.02, iv / 2)


@checks("information.pair")
def _(case, feature, better, correlation):
    assert correlation == pytest.approx(_coded(case, [feature, better]).corr().iloc[0, 1], abs=0.01)
    assert _view(case).table.loc[better, "iv_heldout"] >= _view(case).table.loc[feature, "iv_heldout"]


@checks("information.none_close")
def _(case, limit):
    correlations = _coded(case, _found(case)).corr().abs().fillna(0).to_numpy()
    assert np.tril(correlations, -1).max(initial=0) < limit


@checks("information.highest_vif")
def _(case, count, feature, vif, high):
    selection = case.study.selection().table
    coded = _coded(case, selection.index[selection["selected"]])
    varying = coded.loc[:, coded.nunique() > 1]
    factors = pd.Series(np.diag(np.linalg.inv(varying.corr())), varying.columns)
    assert count == coded.shape[1] and high == (factors.max() >= 5)
    assert [factors[feature], factors.max()] == pytest.approx([vif, vif], rel=0.01)


def _told(table, **keys):
    case = Case.of(table, target="label", **keys)
    view = _view(case)
    view.answer(), view.cautions(), view.overlap()
    return case


@scene
def shifting(seed):
    random, rows = np.random.default_rng(seed), 1500
    t = np.arange(rows) // 30
    a, b, turn = random.normal(size=(3, rows))
    table = pd.DataFrame({"t": t, "No. of refunds": a, "copy": a + 0.2 * random.normal(size=rows), "b": b + (t >= 40)})
    table = table.assign(turn=turn, branch=[f"b{level}" for level in random.integers(0, 60, rows)])
    log_odds = 2 * a + 2 * b + turn * np.where(t >= 40, -2, 2)
    return _told(table.assign(label=(random.logistic(size=rows) < log_odds).astype(int)), time="t")


@scene
def two_related_causes(seed):
    random = np.random.default_rng(seed)
    a, own = random.normal(size=(2, 800))
    table = pd.DataFrame({"a": a, "b": 0.5 * a + own})
    return _told(table.assign(label=(random.logistic(size=800) < 1.5 * (table.a + table.b)).astype(int)))


@scene
def noise(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"])
    table = table.assign(part=random.choice(["train", "train", "test"], 300), label=random.integers(0, 2, 300))
    case = _told(table, fold="part", fdr=0.001)
    _view(case).stability()
    return case
