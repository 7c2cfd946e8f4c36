"""Panels for tests, and plain, slow twins of what featrank computes on them."""

import numpy as np
import pandas as pd
from scipy import stats


def panel(random, assets=40, periods=60, span=1, memory=0.9, **ics):
    """A column for each of `ics`, with about that IC (one for all periods, or one for each), and labels that cover
    `span` periods."""
    length = periods + span - 1
    shocks = random.normal(size=(length, assets)) + random.normal(size=(length, 1))
    label = np.lib.stride_tricks.sliding_window_view(shocks, span, axis=0).sum(axis=2) / np.sqrt(span)
    table = {"time": np.repeat(np.arange(periods), assets), "asset": np.tile(np.arange(assets), periods)}
    for name, ic in ics.items():
        values = random.normal(size=(periods, assets))
        for period in range(1, periods):
            values[period] = memory * values[period - 1] + np.sqrt(1 - memory**2) * values[period]
        label = label + np.reshape(ic, (-1, 1)) * values
        table[name] = values.ravel().astype(np.float32)
    return pd.DataFrame(table).assign(label=label.ravel())


def untidy(table, random):
    """Assets come and go, some appear twice, dates have gaps, and the rows are in no order."""
    table = table[(random.random(len(table)) > 0.1) & (table["time"] % 7 != 3)]
    twice = table.sample(6, random_state=0).assign(label=random.normal(size=6))
    return pd.concat([table, twice]).sample(frac=1, random_state=0).reset_index(drop=True)


def ic_by_period(x, y, time):
    frame = pd.DataFrame({"x": x, "y": y, "time": time}).dropna()
    ranks = frame.groupby("time")[["x", "y"]].rank()
    centred = ranks - ranks.groupby(frame["time"]).transform("mean")
    sums = pd.DataFrame({"xy": centred.x * centred.y, "xx": centred.x**2, "yy": centred.y**2}).groupby(frame["time"])
    sums = sums.sum()[sums.size() >= 3]
    return (sums.xy / np.sqrt(sums.xx * sums.yy)).dropna()


def quantiles(values):
    """`qcut`, from 0; where ties defeat it, the ends are the bottom and the top, and wide ties go by mean rank."""
    if values.count() < 3 or values.nunique() < 2:
        return values * np.nan
    last = values.count() - 1
    low, high = values.rank(method="min") - 1, values.rank(method="max") - 1
    usual = (np.ceil(5 * low / last) - 1).clip(0)
    wide = 5 * high >= (usual + 2) * last
    return usual.mask(wide, 5 * (low + high) // (2 * last)).mask(low == 0, 0).mask(high == last, 4)


def quantile_means(x, y, time):
    """Periods × quantiles."""
    quantile = x.groupby(time).transform(quantiles)
    y = y.where(quantile.notna())
    return (y - y.groupby(time).transform("mean")).groupby([time, quantile]).mean().unstack()


def earlier(values, time, asset, lag):
    """Each row's asset's value `lag` periods before, and whether the asset appears twice in either period."""
    period = time.rank(method="dense")
    twice = pd.concat([asset, period], axis=1).duplicated(keep=False)
    known = pd.DataFrame({"value": values.mask(twice), "twice": twice}).groupby([asset, period + lag]).first()
    found = known.reindex(pd.MultiIndex.from_arrays([asset, period])).set_axis(values.index)
    return found["value"].mask(twice), twice | found["twice"].eq(True)


def persistence(x, time, asset):
    """The mean rank autocorrelation, and the top quantile's mean turnover, over the periods that have values."""
    filled = x.groupby(time).transform("count") >= 3
    x, time, asset = x[filled], time[filled], asset[filled]
    ranks, quantile = x.groupby(time).rank(), x.groupby(time).transform(quantiles)
    pairs = pd.DataFrame({"now": ranks, "then": earlier(ranks, time, asset, 1)[0]})
    autocorrelation = pairs.groupby(time).corr(min_periods=3).xs("now", level=1)["then"].mean()
    before, ambiguous = earlier(quantile, time, asset, 1)
    top = (quantile == 4) & ~ambiguous
    new = (before != 4).where(top).astype(float).groupby(time).mean()
    return autocorrelation, new[top.groupby(time).any().shift(fill_value=False)].mean()


def neutral_ic_by_period(table, name, controls, time, target, degree):
    ics = {}
    for when, rows in table.groupby(time):
        terms = [np.ones((len(rows), 1))]
        for control in controls:
            values = rows[control]
            if pd.api.types.is_numeric_dtype(values):
                centred = (values.rank() - 0.5) / values.count() - 0.5
                terms += [centred.fillna(0) ** power for power in range(1, degree + 1)] + [values.isna()]
            else:
                terms.append(pd.get_dummies(values, dummy_na=True))
        present = rows[name].notna().to_numpy()
        inputs, ranks = np.column_stack(terms).astype(float)[present], rows[name].rank().to_numpy()[present]
        if present.sum() >= 3 and np.ptp(ranks) and present.sum() - np.linalg.matrix_rank(inputs) >= 2:
            left = ranks - inputs @ np.linalg.lstsq(inputs, ranks)[0]
            y = rows[target].rank().to_numpy()[present]
            ics[when] = stats.pearsonr(left, y).statistic if left.std() > 1e-6 else 0.0
    return pd.Series(ics)


def by_alphalens(table, name):
    """What alphalens and featrank both compute, from a table whose `time` counts days."""
    from alphalens import performance, utils

    days = pd.date_range("2020-01-01", periods=table["time"].max() + 1)
    assets, codes = np.unique(table["asset"], return_inverse=True)
    index = pd.MultiIndex([days, assets], [table["time"], codes], names=["date", "asset"])
    returns = pd.DataFrame({"1D": table["label"].to_numpy()}, index)
    data = utils.get_clean_factor(pd.Series(table[name].to_numpy(float), index), returns)
    ic = performance.factor_information_coefficient(data)["1D"]
    means = performance.mean_return_by_quantile(data, by_date=True)[0]
    spread = means.xs(5, level="factor_quantile")["1D"] - means.xs(1, level="factor_quantile")["1D"]
    return {
        "ic": ic.mean(),
        "icir": ic.mean() / ic.std(),
        "ic_positive": (ic > 0).mean(),
        **{f"quantile_{int(number)}": mean for number, mean in means["1D"].groupby("factor_quantile").mean().items()},
        "spread": spread.mean(),
        "spread_sum": spread.sum(),
        "turnover": performance.quantile_turnover(data["factor_quantile"], 5).mean(),
        "rank_autocorrelation": performance.factor_rank_autocorrelation(data).mean(),
    }


def factor_panel(seed, slopes, days=100, stocks=50, fades=()):
    """Skewed factors, each with its slope on the next return. Those in `fades` stop working halfway."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"day": np.repeat(np.arange(days), stocks), "stock": np.tile(np.arange(stocks), days)})
    label = random.normal(size=len(table)) + 2 * random.normal(size=days)[table.day]
    for name, slope in slopes.items():
        table[name] = np.exp(values := random.normal(size=len(table)))
        label += slope * values * ((table.day < days / 2) | (name not in fades))
    return table.assign(label=label)
