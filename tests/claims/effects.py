"""An effect is checked as marginaleffects defines it: the mean change in a statsmodels fit's predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_predict

from tests.claims import Case, checks, events, scene, shared
from tests.claims.regression import (
    cells,
    design_columns,
    fitted,
    products,
    r_squared,
    terms_of,
    unaliased,
    with_constant,
)
from tests.known_effects import effects_of
from tests.support import small_table


def feature_of(case, name):
    data = case.study._context.data
    return data.features[data.position(name)]


@shared
def column(case, name):
    """Numbers, or for a category the text of each level."""
    feature, values = feature_of(case, name), case.table[name].reset_index(drop=True)
    if case.params.relative and not feature.levels:
        periods = values.groupby(cells(case, "time"))
        return (periods.rank() - 0.5) / periods.transform("count")
    if feature.levels:
        texts = values.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value)).where(values.notna())
        # pandas reads TRUE as True.
        return texts.replace({level.title(): level for level in feature.levels}) if values.dtype == bool else texts
    if feature.kind == "date":
        return days(values)
    values, codes = pd.to_numeric(values, errors="coerce").astype(float), case.params.special_values
    return values.mask(values.isin(map(float, codes.get(name, []) if isinstance(codes, dict) else codes)))


def days(values):
    return (pd.to_datetime(values) - pd.Timestamp(0)) / pd.Timedelta(days=1)


def number(case, name, text):
    return days(text) if feature_of(case, name).kind == "date" else float(text)


def weights(case):
    weight = case.table[case.params.weight].to_numpy(float) if case.params.weight else np.ones(len(case.table))
    return weight / weight.mean()


def outcome(case, subject):
    assert subject["target"] == case.y.name
    if case.params.relative:
        periods = case.y.groupby(case.table[case.params.time])
        ranks = (periods.rank() - 0.5) / periods.transform("count")
        return (ranks if case.params.relative == "rank" else case.y - periods.transform("mean")).to_numpy()
    return (case.y if subject["of_class"] is None else case.y.astype(str) == subject["of_class"]).to_numpy(float)


def outcomes(case):
    if case.study._context.data.target.classes:
        return pd.get_dummies(case.y).to_numpy(float)
    return outcome(case, {"target": case.y.name, "of_class": None})[:, None]


def rows_at(case, place):
    name, values = place["feature"], column(case, place["feature"])
    if place["sort"] == "missing":
        return values.isna().to_numpy()
    if place["sort"] == "level":
        return (values == place["exact"][0]).to_numpy()
    low, high = (number(case, name, (place["around"] or place["exact"])[end]) for end in (0, -1))
    return values.between(low - 1e-6 * abs(low), high + 1e-6 * abs(high)).to_numpy()


def value_at(case, place):
    value = place["exact"][0] if place["exact"] else np.nan
    return number(case, place["feature"], value) if place["sort"] == "range" else value


@shared
def own_terms(case, name, knots=None):
    return terms_of(column(case, name), knots=knots)


def terms(case, names, pairs=(), fixed=None):
    """`fixed` sets features to one value in every row."""

    def of(name, knots=None):
        if name not in (fixed or {}):
            return own_terms(case, name, knots)
        return terms_of(column(case, name), [fixed[name]], knots).repeat(len(case.y), axis=0)

    crossed = (products(*(of(name, 3)[:, :24] for name in pair)) for pair in pairs)
    return with_constant(len(case.y), *map(of, names), *crossed)


def pairs_found(case):
    """The largest first."""
    return case.study.effects().interactions[["feature", "partner"]].to_numpy().tolist()


@shared
def reference(case, feature, of_class, held, within):
    """The fit, and its terms with the feature at any value. Features that are held equal may act together."""
    names = [feature, *held]
    pairs = [pair for pair in pairs_found(case) if set(pair) <= set(names)] if held else []
    dummies = [pd.get_dummies(cells(case, key)).to_numpy(float)[:, 1:] for key in within]

    def at(*value):
        return np.column_stack([terms(case, names, pairs, dict(zip([feature], value, strict=False))), *dummies])

    y, keys = outcome(case, {"target": case.y.name, "of_class": of_class}), design_columns(case)
    clusters = cells(case, "group") if "group" in keys else None
    if "time" in keys and clusters is None:
        clusters = pd.qcut(cells(case, "time"), 20, labels=False, duplicates="drop")
    kept = unaliased(at())
    fit = fitted(y, at()[:, kept], weights(case), clusters, is_chance=of_class is not None)
    return fit, lambda value: at(value)[:, kept]


def profile(case, feature, subject, basis, values, *, of_margins=False):
    """The mean prediction at each value, and the covariance of those by the delta method."""
    fit, at = reference(case, feature, subject["of_class"], tuple(basis["held"]), tuple(basis["within"]))
    means, gradients, weight = [], [], weights(case) / len(case.y)
    for X in map(at, values):
        is_linear = of_margins or subject["of_class"] is None
        predicted = X @ fit.params if is_linear else fit.predict(X)
        means.append(weight @ predicted)
        gradients.append(weight * (1 if is_linear else predicted * (1 - predicted)) @ X)
    return np.array(means), np.array(gradients) @ fit.cov_params() @ np.array(gradients).T


def change(case, feature, subject, basis, start, end, **scale):
    if subject.kind == "events.measure":
        return events.change_of(case, feature, subject, basis, start, end), 0
    means, covariance = profile(case, feature, subject, basis, [value_at(case, at) for at in (start, end)], **scale)
    return means[1] - means[0], np.sqrt(max(covariance @ [-1, 1] @ [-1, 1], 0))


def assert_interval(case, found, error, low, high):
    """The two fits differ in their curves. Among independent rows, no interval may owe its cover to its width."""
    assert low - error <= found <= high + error, (found, error)
    assert design_columns(case) or not error or high - low < 3 * 4 * error, error


@checks("effects.seen")
def _(case, feature, subject, basis, means, places):
    if subject.kind == "events.measure":
        found = [events.seen_of(case, rows_at(case, place), subject) for place in places]
        assert [mean["value"] for mean in means] == pytest.approx(found)
        return
    y = outcome(case, subject)
    for mean, place in zip(means, places, strict=True):
        if place["sort"] != "others":
            rows = rows_at(case, place)
            assert mean["value"] == pytest.approx(np.average(y[rows], weights=weights(case)[rows]), abs=0.01 * y.std())
        if place["around"]:
            assert column(case, feature)[rows].min() <= value_at(case, place) + 1e-6 * column(case, feature).std()
            assert column(case, feature)[rows].max() >= value_at(case, place) - 1e-6 * column(case, feature).std()


@checks("effects.gap")
def _(case, feature, subject, basis, start, end, higher, size, low, high, **_):
    found, error = change(case, feature, subject, basis, start, end)
    assert 0 < low["value"] <= size["value"] <= high["value"] and (found > 0) == higher
    assert_interval(case, abs(found), error, low["value"], high["value"])


@checks("effects.no_gap")
def _(case, feature, subject, basis, start, end, low, high, **_):
    assert low["value"] <= 0 <= high["value"]
    if "others" not in (start["sort"], end["sort"]):
        assert_interval(case, *change(case, feature, subject, basis, start, end), low["value"], high["value"])


def change_of(case, left, **scale):
    return change(case, *(left[key] for key in ("feature", "subject", "basis", "start", "end")), **scale)


@checks("effects.as_ratio")
def _(case, of, ratio, left):
    assert ratio[1] < ratio[0] < ratio[2]
    if left["subject"].kind == "events.measure":
        assert of == ("hazard ratio" if case.params.event else "rate ratio")
        assert ratio[1] <= events.ratio_of(case, left) <= ratio[2]
        return
    assert (ratio[0] > 1) == left["higher"]
    assert_interval(case, *change_of(case, left, of_margins=True), *np.log(ratio[1:]))


@checks("effects.higher")
def _(case, feature, subject, basis, higher, lower):
    assert change(case, feature, subject, basis, lower, higher)[0] > 0


@checks("effects.reversed")
def _(case, seen, left):
    y, weight = outcome(case, seen["subject"]), weights(case)
    first, last = (np.average(y, weights=weight * rows_at(case, place)) for place in seen["places"])
    assert (last - first) * change_of(case, left)[0] < 0


@checks("effects.fixed")
def _(case, feature, subject, basis):
    assert closeness(case, feature, basis["held"]) > 0.9


@checks("effects.one_band")
def _(case, feature, is_rare):
    shares = column(case, feature).value_counts(dropna=False, normalize=True)
    assert is_rare == (len(shares) > 1) and (shares > 0.1).sum() < 2


@checks("effects.shape")
def _(case, feature, subject, basis, shape, lowest, highest, flat_until, flat_from):
    """No sure and large move of the reference's curve goes against what is said."""
    low, high = (value_at(case, end) for end in (lowest, highest))
    points = np.union1d(column(case, feature).quantile(np.linspace(0.04, 0.96, 17)), [low, high])
    heights, covariance = profile(case, feature, subject, basis, points)
    first, second = np.triu_indices(len(points), 1)
    moves, variances = heights[second] - heights[first], np.diag(covariance)
    errors = np.sqrt(np.abs(variances[first] + variances[second] - 2 * covariance[first, second]))
    is_sure = (np.abs(moves) > 4 * errors) & (np.abs(moves) > 0.3 * np.ptp(heights))
    assert heights[points == high] > heights[points == low]
    turn = {"rises": np.inf, "falls": -np.inf, "peak": high, "valley": low}.get(shape)
    if turn is None:
        assert (moves > errors).any() and (moves < -errors).any()
    else:
        up, before, after = -moves if shape == "valley" else moves, points[second] <= turn, points[first] >= turn
        assert (not before.any() or up[before].max() > 0) and (not after.any() or up[after].min() < 0)
        assert not (is_sure & ((before & (up < 0)) | (after & (up > 0)))).any()
    assert not (flat_until and is_sure[points[second] <= value_at(case, flat_until)].any())
    assert not (flat_from and is_sure[points[first] >= value_at(case, flat_from)].any())


@checks("effects.missing")
def _(case, feature, subject, basis, higher, special):
    assert all((pd.to_numeric(case.table[feature], errors="coerce") == float(code)).any() for code in special)
    present = column(case, feature).quantile(np.linspace(0.05, 0.95, 10))
    heights, _ = profile(case, feature, subject, basis, [np.nan, *present])
    assert (heights[0] > heights[1:].mean()) == higher


def gain_of_pair(case, names, y, rows=slice(None)):
    """How much better trees that may join the features predict than trees that may not, row by row."""
    X = pd.DataFrame({name: column(case, name).rank(method="dense") for name in names})[rows]
    models = (
        HistGradientBoostingRegressor(max_iter=40, max_leaf_nodes=6, interaction_cst=allowed, early_stopping=False)
        for allowed in ("no_interactions", None)
    )
    folds = KFold(2, shuffle=True, random_state=0)
    apart, joined = ((y[rows] - cross_val_predict(model, X.to_numpy(), y[rows], cv=folds)) ** 2 for model in models)
    return apart - joined


@checks("effects.together")
def _(case, feature, partner):
    assert sum(gain_of_pair(case, [feature, partner], y).mean() for y in outcomes(case).T[-3:]) > 0


def rows_of_classes(case, subject, against):
    return (
        np.full(len(case.y), True)
        if against is None
        else case.y.astype(str).isin([subject["of_class"], against]).to_numpy()
    )


@checks("effects.interaction")
def _(case, feature, partner, subject, against, size, q_value):
    """What the curves and the larger pairs leave of the target must depend on the two together, by about this much."""
    y, rows = outcome(case, subject), rows_of_classes(case, subject, against)
    names = case.study.effects().result.held
    larger = pairs_found(case)[: list(map(set, pairs_found(case))).index({feature, partner})]
    X = terms(case, names, larger)[rows]
    X = X[:, unaliased(X)]
    left = y[rows] - fitted(y[rows], X, is_chance=subject["of_class"] is not None).predict(X)
    bands = [column(case, name)[rows].rank(na_option="top").to_numpy() for name in (feature, partner)]
    bands = [pd.qcut(each, 8, labels=False, duplicates="drop") if len(set(each)) > 30 else each for each in bands]
    sums = pd.DataFrame({"left": left, "square": left**2, "rows": 1}).groupby(bands).sum()
    found = np.sqrt(max(((sums["left"] ** 2 - sums["square"]) / sums["rows"]).sum(), 0) / rows.sum())
    chance = np.sqrt(3 * np.sqrt(2 * len(sums)) * left.var() / rows.sum())
    assert size["value"] / 2 - chance < found < 2 * size["value"] + chance
    assert q_value <= case.params.fdr


@checks("effects.cell")
def _(case, subject, against, conditions, seen, additive):
    if any(place["sort"] == "others" for place in conditions):
        return
    inside = np.logical_and.reduce([rows_of_classes(case, subject, against), *(rows_at(case, p) for p in conditions)])
    y = outcome(case, subject)[inside]
    slack = y.std() * (1e-4 if len(case.y) < 10_000 else 3 / np.sqrt(len(y)))  # a large table is sampled
    assert seen["value"] == pytest.approx(np.average(y, weights=weights(case)[inside]), abs=slack + 1e-9)
    assert additive["value"] != seen["value"]


@checks("summary.depends")
def _(case, feature, partner):
    """Their product explains a good part of what the weaker of the two does."""
    y, names = outcomes(case), case.study.effects().result.held
    apart = r_squared(y, terms(case, names))
    own = [apart - r_squared(y, terms(case, set(names) - {name})) for name in (feature, partner)]
    assert r_squared(y, terms(case, names, [(feature, partner)])) - apart > max(min(own) / 10, 0)


@checks("effects.q_values")
def _(case, feature, q_value, q_own):
    row = case.study.evidence().result.table.loc[feature]
    assert q_value == row["q_value"] and (q_own is None or q_own == row["q_own"])


def closeness(case, name, others):
    """How well the others predict a feature, as a share of its variance."""
    own = own_terms(case, name) if feature_of(case, name).levels else column(case, name).rank(na_option="top")
    return r_squared(own, terms(case, others))


@checks("effects.moves_with")
def _(case, feature, others):
    assert max(closeness(case, feature, others), *(closeness(case, other, [feature]) for other in others[:5])) > 0.3


@checks("effects.carried")
def _(case, feature, by):
    y = outcomes(case)
    others = list(dict.fromkeys([by, *case.study.effects().result.held]))
    assert r_squared(y, terms(case, [feature, *others])) - r_squared(y, terms(case, others)) < 0.02 + 10 / len(y)


@checks("effects.share_missing")
def _(case, feature, share):
    assert share == pytest.approx(column(case, feature).isna().mean())


def _table(seed, rows=1500):
    random = np.random.default_rng(seed)
    names = ["rising", "No. of refunds", "peak", "wave", "left", "right", "masked", "spare"]
    table = pd.DataFrame(random.normal(size=(rows, len(names))), columns=names)
    table["masked"] = 0.7 * (table["masked"] + table["rising"])
    table["land"] = random.choice(["Trinidad and Tobago", "Peru", "Chad"], rows)
    table["label"] = (
        table.eval("2.5 * rising - masked - abs(peak) + sin(3 * wave) + 1.5 * left * right")
        + 2 * table["No. of refunds"].clip(lower=0)
        + 2 * (table["land"] == "Peru")
        + random.normal(size=rows)
    )
    gone = random.random(rows) < 0.1
    table["peak"], table["label"] = table["peak"].mask(gone), table["label"] + 2 * gone
    table["echo"] = table["wave"] + 0.15 * random.normal(size=rows)
    table["spare copy"] = table["spare"] + 0.1 * random.normal(size=rows)
    return table.assign(copy=2 * table["rising"], same=1.0).round(4)


def _told(case, cards=()):
    effects = case.study.effects()
    effects.pairs()
    for view in (effects, effects.of(*effects.unmeasured)):
        for name in view.features:
            view.sentence(name), view.direction(name)
    for name in cards:
        case.study.feature(name).answer()
    return case


@scene
def _(seed):
    case = Case.of(_table(seed), target="label", seed=seed, methods=["evidence", "effects"])
    case.study.importances()
    case.study.feature("peak").plot_distribution()
    return _told(case, ["left", "rising", "copy", "echo", "spare"])


@scene
def _(seed):
    """Two features that are all but the same, with a target that hangs on their difference."""
    first, apart, error = np.random.default_rng(seed).normal(size=(3, 600))
    table = pd.DataFrame({"first": first, "second": first + 0.06 * apart, "label": first + apart + 0.3 * error})
    case = Case.of(table, target="label", seed=seed)
    effects_of(case.study, ["first", "second"]).answer()
    return case


@scene
def _(seed):
    """A category in which most levels have one row, as tickets do."""
    random, table = np.random.default_rng(seed), small_table(900, seed)[["a", "b"]]
    ticket = np.where(table.index < 240, table.index // 12, table.index)
    label = table.a + table.b + 3 * (ticket < 6) + random.logistic(size=900) > 0.5
    case = Case.of(table.assign(ticket=[f"no. {k}" for k in ticket], label=label.astype(int)), target="label")
    effects_of(case.study, ["a", "b", "ticket"]).answer()
    return case


@scene
def _(seed):
    """A level that two features share, as “no internet” is shared by a firm's services."""
    random = np.random.default_rng(seed)
    line = random.choice(["fibre", "copper", "none"], 2000)
    backup = np.where(line == "none", "no line", random.choice(["yes", "no"], 2000))
    label = 1.0 * (line == "fibre") - (line == "none") - 0.7 * (backup == "yes") + random.logistic(size=2000) > 0.5
    case = Case.of(pd.DataFrame({"line": line, "backup": backup, "label": label.astype(int)}), target="label")
    effects_of(case.study, ["line", "backup"]).answer()
    return case


@scene
def _(seed):
    random, table = np.random.default_rng(seed), _table(seed)[["rising", "left", "right", "land", "label"]]
    table = table.assign(label=np.where(table["label"] > 1, "yes", "no"), size=random.uniform(0.5, 2, len(table)))
    return _told(Case.of(table, target="label", weight="size", controls=["land"], seed=seed))
