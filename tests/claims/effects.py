"""The reference is a least-squares fit of its own, with other knots than the stage has and a plain error."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from featrank.design.relative import Ranked
from tests.claims import Case, checks, events, scene, shared
from tests.known_effects import effects_of


def feature_of(case, name):
    data = case.study._context.data
    return data.features[data.position(name)]


@shared
def column(case, name):
    """Numbers, or for a category the text of each level."""
    feature, values = feature_of(case, name), case.table[name].reset_index(drop=True)
    if isinstance(feature, Ranked):
        data = case.study._context.data
        return pd.Series(feature.original(data.X[:, data.position(name)]), dtype=float)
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
        return case.study._context.data.y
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
    low, high = (number(case, name, place["exact"][end]) for end in (0, -1))
    return values.between(low - 1e-6 * abs(low), high + 1e-6 * abs(high)).to_numpy()


def spread_out(values, quantiles):
    """Quantiles; and where most rows share one value, as amounts that are mostly 0 do, those of the rest too."""
    rest = values[values != values.mode()[0]].dropna()
    parts = [values, rest] if 0 < len(rest) < values.count() / 2 else [values]
    return np.unique([part.quantile(quantiles, interpolation="nearest") for part in parts])


def basis_of(case, name, at=None):
    """A feature's terms at its own values, or at those of `at`."""
    values = column(case, name)
    at = values if at is None else pd.Series(at, dtype=values.dtype)
    if levels := feature_of(case, name).levels:  # those that were pooled have no term
        terms = [at == level for level in values.value_counts().index[: min(120, len(levels))]]
    else:
        count = int(np.clip(len(values) // 100, 3, 12))
        knots = np.unique(values.dropna()) if values.nunique() <= 31 else spread_out(values, np.linspace(0, 1, count))
        terms = [np.nan_to_num(np.interp(at, knots, height)) for height in np.eye(len(knots))]
    return np.column_stack([*terms, at.isna()]).astype(float)


def fitted(case, names, y, within=False, extra=()):
    """The coefficients, their covariances with even noise and with each row's own, and the share explained."""
    terms, weight = np.hstack([*(basis_of(case, name) for name in names), *extra, np.ones((len(y), 1))]), weights(case)
    if within:
        period = case.table[case.params.time].to_numpy()
        sums = pd.DataFrame(np.column_stack([terms * weight[:, None], weight])).groupby(period).transform("sum")
        terms = terms - sums.to_numpy()[:, :-1] / sums.to_numpy()[:, -1:]
    gram = terms.T @ (terms * weight[:, None])
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    heights = inverse @ (terms.T * weight) @ y
    left, freedom = y - terms @ heights, len(y) - np.trace(inverse @ gram)
    noise = np.sum(weight @ left**2) / freedom
    whole = np.sum(weight @ (y - np.average(y, axis=0, weights=weight)) ** 2) / (len(y) - 1)
    pulls = (terms * (weight * np.linalg.norm(left.reshape(len(y), -1), axis=1))[:, None]) @ inverse
    return heights, np.array([noise * inverse, pulls.T @ pulls]), 1 - noise / whole


def broad_terms(case, name):
    """For a product: a cubic of the ranks where a number has many values, and else the feature's own terms."""
    values = column(case, name)
    if feature_of(case, name).levels or values.nunique() <= 31:
        return basis_of(case, name)[:, :25]
    return np.vander(values.rank(pct=True).fillna(0.5) - 0.5, 4)


def crossed(case, pairs):
    blocks = (np.einsum("ij,ik->ijk", *(broad_terms(case, name) for name in pair)) for pair in pairs)
    return [block.reshape(len(block), -1) for block in blocks]


def pairs_found(case):
    """The largest first."""
    return case.study.effects().interactions[["feature", "partner"]].to_numpy().tolist()


@shared
def adjusted(case, feature, of_class, held, within):
    """Features that are held equal may act together."""
    pairs = [pair for pair in pairs_found(case) if set(pair) <= set(held)] if len(held) > 1 else []
    y = outcome(case, {"target": case.y.name, "of_class": of_class})
    return fitted(case, [feature, *held], y, within, crossed(case, pairs))[:2]


def compared(case, feature, subject, basis, rows):
    """The adjusted comparisons that `rows` make of the feature's terms, and their errors."""
    heights, covariance = adjusted(case, feature, subject["of_class"], tuple(basis["held"]), basis["within"])
    own = slice(rows.shape[1])
    # Where a rare class is common, the noise is far above its mean.
    return rows @ heights[own], np.sqrt(((rows @ covariance[:, own, own]) * rows).sum(axis=2).max(axis=0, initial=0))


def terms_at(case, place):
    name = place["feature"]
    value = place["exact"][0] if place["exact"] else np.nan
    return basis_of(case, name, [number(case, name, value) if place["sort"] == "range" else value])


def change(case, feature, subject, basis, start, end):
    if subject.kind == "events.measure":
        return iter([events.change_of(case, feature, subject, basis, start, end), 0])
    return (each[0] for each in compared(case, feature, subject, basis, terms_at(case, end) - terms_at(case, start)))


def change_by_rows(case, subject, basis, *places):
    """Where a jagged number has rows at both values, the change between just those, with no curve drawn."""
    rows = [rows_at(case, place) for place in places]
    if (
        subject.kind != "events.measure"
        and min(each.sum() for each in rows) >= 10
        and column(case, places[0]["feature"]).nunique() > 31
    ):
        marks = np.column_stack(rows).astype(float)
        heights, covariance, _ = fitted(case, basis["held"], outcome(case, subject), basis["within"], [marks])
        yield heights[-2] - heights[-3], np.sqrt(covariance[0, -3:-1, -3:-1] @ [-1, 1] @ [-1, 1])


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
            if place["mark"] is not None:
                values = column(case, feature)[rows]
                assert values.min() - 0.01 <= place["mark"] / 100 <= values.max() + 0.01
            assert mean["value"] == pytest.approx(np.average(y[rows], weights=weights(case)[rows]), abs=1e-3 * y.std())


@checks("effects.gap")
def _(case, feature, subject, basis, start, end, higher, size, low, high, level):
    estimates = [change(case, feature, subject, basis, start, end), *change_by_rows(case, subject, basis, start, end)]
    found, error = np.array([list(each) for each in estimates]).T
    found = np.minimum(found if higher else -found, 1 if size["is_share"] else np.inf)
    assert 0 < low["value"] <= size["value"] <= high["value"] and found[0] > 0
    assert (found + error).max() >= low["value"] and (found - error).min() <= high["value"]


@checks("effects.no_gap")
def _(case, feature, subject, basis, start, end, higher, size, low, high, level):
    assert low["value"] <= 0 <= high["value"]
    if "others" not in (start["sort"], end["sort"]):
        found, error = change(case, feature, subject, basis, start, end)
        assert low["value"] - error <= found <= high["value"] + error


@checks("effects.higher")
def _(case, feature, subject, basis, higher, lower):
    assert next(change(case, feature, subject, basis, lower, higher)) > 0


@checks("effects.reversed")
def _(case, seen, left):
    y, weight = outcome(case, seen["subject"]), weights(case)
    first, last = (np.average(y, weights=weight * rows_at(case, place)) for place in seen["places"])
    found, _ = change(case, *(left[key] for key in ("feature", "subject", "basis", "start", "end")))
    assert (last - first) * found < 0


@checks("effects.fixed")
def _(case, feature, subject, basis):
    assert fitted(case, basis["held"], basis_of(case, feature))[2] > 0.9


@checks("effects.shared")
def _(case, feature, others, held):
    unexplained = [1 - closeness(case, feature, names) for names in ([*others, *held], held)]
    assert unexplained[0] < min(0.1, 0.7 * unexplained[1])


@checks("effects.one_band")
def _(case, feature, is_rare):
    assert is_rare == (column(case, feature).nunique(dropna=False) > 1)
    assert (column(case, feature).value_counts(dropna=False) >= np.clip(len(case.y) // 60, 5, 20)).sum() < 2


@checks("effects.shape")
def _(case, feature, subject, basis, shape, lowest, highest, flat_until, flat_from, unsure_below, unsure_above):
    values = column(case, feature).dropna()
    named = [number(case, feature, end["exact"][0]) for end in (lowest, highest)]
    points = np.union1d(spread_out(values, np.linspace(0.02, 0.98, 49)), named)
    terms = basis_of(case, feature, points)
    first, second = np.triu_indices(len(points), 1)
    moves, errors = compared(case, feature, subject, basis, terms[second] - terms[first])
    extent = np.abs(moves).max()
    against = (np.abs(moves) > 4 * errors) & (np.abs(moves) > 0.3 * extent)
    if subject["of_class"] is not None:  # where all rows have the class, or none, only a sum of curves can go further
        seen = terms @ np.linalg.lstsq(basis_of(case, feature), outcome(case, subject), rcond=None)[0]
        lower, higher = seen[np.where(moves > 0, [first, second], [second, first])]
        against &= (lower < 1 - 0.05 * np.ptp(seen)) & (higher > 0.05 * np.ptp(seen))
    assert next(change(case, feature, subject, basis, lowest, highest)) > 0
    if shape in ("rises", "falls"):
        start = number(case, feature, unsure_below["exact"][0]) if unsure_below else -np.inf
        end = number(case, feature, unsure_above["exact"][0]) if unsure_above else np.inf
        is_back = (moves < 0) == (shape == "rises")
        assert not (against & is_back & (points[first] >= start) & (points[second] <= end)).any()
        assert not (against & ~is_back & ((points[second] <= start) | (points[first] >= end))).any()
    elif shape == "irregular":
        assert (moves > errors).any() and (moves < -errors).any()
    else:
        turn = number(case, feature, (highest if shape == "peak" else lowest)["exact"][0])
        up = moves if shape == "peak" else -moves
        before, after = points[second] <= turn, points[first] >= turn
        assert up[before].max() > 0 > up[after].min()
        assert not (against & ((before & (up < 0)) | (after & (up > 0)))).any()
    if flat_until:
        assert not against[points[second] <= number(case, feature, flat_until["exact"][0])].any()
    if flat_from:
        assert not against[points[first] >= number(case, feature, flat_from["exact"][0])].any()


@checks("effects.missing")
def _(case, feature, subject, basis, higher, special):
    assert all((pd.to_numeric(case.table[feature], errors="coerce") == float(code)).any() for code in special)
    terms, missing = basis_of(case, feature), column(case, feature).isna().to_numpy()
    rows = terms[missing][:1] - np.average(terms, axis=0, weights=weights(case) * ~missing)
    assert (compared(case, feature, subject, basis, rows)[0][0] > 0) == higher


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
    terms = np.hstack([*(basis_of(case, name) for name in names), *crossed(case, larger)])[rows]
    if subject["of_class"] is None:
        left = y[rows] - terms @ np.linalg.lstsq(terms, y[rows], rcond=1e-8)[0]
    else:
        left = (
            y[rows] - LogisticRegression(C=20, solver="newton-cholesky").fit(terms, y[rows]).predict_proba(terms)[:, 1]
        )
    cells = [basis_of(case, name)[rows].argmax(axis=1) for name in (feature, partner)]
    sums = pd.DataFrame({"left": left, "square": left**2, "rows": 1}).groupby(cells).sum()
    found = np.sqrt(max(((sums["left"] ** 2 - sums["square"]) / sums["rows"]).sum(), 0) / rows.sum())
    chance = np.sqrt(3 * np.sqrt(2 * len(sums)) * left.var() / rows.sum())
    assert size["value"] / 2 - chance < found < 2 * size["value"] + chance
    assert q_value is None or q_value <= case.params.fdr


@checks("effects.cell")
def _(case, subject, against, rows, conditions, seen, additive):
    if any(place["sort"] == "others" for place in conditions):
        return
    inside = np.logical_and.reduce([rows_of_classes(case, subject, against), *(rows_at(case, p) for p in conditions)])
    y = outcome(case, subject)[inside]
    # A large table is sampled.
    slack = 1e-4 * y.std() + 4 * y.std() * np.sqrt(max(1 / rows - 1 / len(y), 0))
    assert rows <= len(y) and seen["value"] == pytest.approx(np.average(y, weights=weights(case)[inside]), abs=slack)
    assert additive["value"] != seen["value"]


def assert_share(case, names, share, pairs=()):
    found = fitted(case, names, outcomes(case), extra=crossed(case, pairs))[2]
    assert share == pytest.approx(max(found, 0), abs=0.05 + 1 / np.sqrt(len(case.y)))


@checks("effects.explained")
def _(case, features, share):
    assert_share(case, features, share, pairs_found(case))


@checks("effects.share")
def _(case, feature, share):
    assert_share(case, [feature], share)
    for other in case.study.effects().features:
        assert fitted(case, [other], outcomes(case))[2] < share + 0.05 + 1 / np.sqrt(len(case.y))


@checks("effects.q_values")
def _(case, feature, q_value, q_own):
    row = case.study.evidence().result.table.loc[feature]
    assert q_value == row["q_value"] and (q_own is None or q_own == row["q_own"])


def closeness(case, name, others):
    """How well the others predict a feature, as a share of its variance."""
    values = column(case, name)
    own = basis_of(case, name) if feature_of(case, name).levels else values.rank(na_option="top").to_numpy()
    return fitted(case, others, own)[2]


@checks("effects.moves_with")
def _(case, feature, others):
    assert max(closeness(case, feature, others), *(closeness(case, other, [feature]) for other in others[:5])) > 0.3


@checks("effects.one_of")
def _(case, features):
    for other in features[1:]:
        assert max(closeness(case, other, features[:1]), closeness(case, features[0], [other])) > 0.3


@checks("effects.carried")
def _(case, feature, by):
    y = outcomes(case)
    others = list(dict.fromkeys([by, *case.study.effects().result.held]))
    assert fitted(case, [feature, *others], y)[2] - fitted(case, others, y)[2] < 0.02 + 10 / len(y)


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
    effects.shares(), effects.interaction_sentences()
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
    random, table = np.random.default_rng(seed), _table(seed)[["rising", "left", "right", "land", "label"]]
    table = table.assign(label=np.where(table["label"] > 1, "yes", "no"), size=random.uniform(0.5, 2, len(table)))
    return _told(Case.of(table, target="label", weight="size", controls=["land"], seed=seed))
