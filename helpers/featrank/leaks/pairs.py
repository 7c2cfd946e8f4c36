"""Finding two columns that give the target away together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.facts import Fact, fact

# In fewer rows, some column may match the target by chance.
MIN_ROWS = 30
# Two columns must leave less than this share of the target's variance: honest pairs can come close.
UNEXPLAINED_BY_PAIR = 1e-4
# So many rows are taken as right. The others may have been corrected or mistyped.
_SOUND_SHARE = 0.97
# A formula is exact if no row misses by more than this share of the target's size, which float32 alone can cost.
_EXACT_MISS = 1e-6
_SEARCHED_ROWS = 2000
_MOST_SUMMED_COLUMNS = 2000
_MOST_MULTIPLIED_COLUMNS = 500
_MOST_PAIRS = 100

Pair = tuple[int, int]


def leaking_pairs(data: Dataset, columns: list[int]) -> dict[str, Fact]:
    """Two numbers whose weighted sum, product or ratio is the target."""
    numeric = [j for j in columns if not data.features[j].levels]
    if len(numeric) < 2 or len(data.target.classes) > 2:
        return {}
    rows = np.arange(0, len(data), max(1, len(data) // _SEARCHED_ROWS))
    X, y = np.array([data.features[j].original(data.amounts(j)[rows]) for j in numeric]).T, data.y[rows]
    reasons: dict[str, Fact] = {}
    with np.errstate(all="ignore"):  # a zero or a gap gives a value that is not finite, and its row is left out
        for form, pair in _candidates(X, y):
            features = [data.features[numeric[one]] for one in pair]
            if all(feature.name in reasons for feature in features):
                continue
            first, second = X[:, pair[0]], X[:, pair[1]]
            if _gives(_terms(form, first, second, y), y) and not any(_gives_alone(one, y) for one in (first, second)):
                values = [
                    feature.original(data.amounts(numeric[one])) for feature, one in zip(features, pair, strict=True)
                ]
                said = _measured(form, [feature.name for feature in features], values, data.y)
                reasons = dict.fromkeys((feature.name for feature in features), said) | reasons
    return reasons


def _candidates(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[str, Pair]]:
    """Formulas worth a check, the simplest first."""
    by_size = _likeliest_sums(_log_size(X), _log_size(y))
    yield from (("sum", pair) for pair in _likeliest_sums(X, y))
    # Logarithms cannot see a constant that was added, as in a return: close / open − 1.
    few = X[:, :_MOST_MULTIPLIED_COLUMNS]
    yield from (("product", pair) for pair in dict.fromkeys(by_size + _likeliest_products(few, few, y)))
    ratios = by_size + [(second, first) for first, second in by_size] + _likeliest_products(few, 1 / few, y)
    yield from (("ratio", pair) for pair in dict.fromkeys(ratios))
    yield from (("powers", pair) for pair in by_size)


def _log_size(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def _likeliest_sums(X: np.ndarray, y: np.ndarray) -> list[Pair]:
    table = pd.DataFrame(np.column_stack([X, y])[~np.isnan(y)])
    scaled = ((table - table.mean()) / table.std(ddof=0)).fillna(0).to_numpy() / np.sqrt(len(table))
    with_target = scaled[:, :-1].T @ scaled[:, -1]
    chosen = np.argsort(-np.abs(with_target))[:_MOST_SUMMED_COLUMNS]
    between, r = scaled[:, chosen].T @ scaled[:, chosen], with_target[chosen]
    explained = np.triu((r[:, None] ** 2 + r**2 - 2 * np.outer(r, r) * between) / np.maximum(1 - between**2, 1e-9), 1)
    return [(min(chosen[[a, b]]), max(chosen[[a, b]])) for a, b in _best(explained)]


def _likeliest_products(X: np.ndarray, Z: np.ndarray, y: np.ndarray) -> list[Pair]:
    """The columns of `X` and of `Z` whose product is best correlated with `y`, on the rows that have both."""
    has_x, has_z = np.isfinite(X).astype(float), np.isfinite(Z).astype(float)
    X, Z, y = np.where(has_x, X, 0), np.where(has_z, Z, 0), (y - y.mean())[:, None]
    rows = has_x.T @ has_z
    mean, mean_y = X.T @ Z / rows, (has_x * y).T @ has_z / rows
    variances = ((X**2).T @ Z**2 / rows - mean**2) * ((has_x * y**2).T @ has_z / rows - mean_y**2)
    explained = np.nan_to_num(((X * y).T @ Z / rows - mean * mean_y) ** 2 / variances, posinf=0)
    np.fill_diagonal(explained, 0)
    return _best(explained)


def _best(explained: np.ndarray) -> list[Pair]:
    firsts, seconds = np.nonzero(explained > 0.5)
    best = np.argsort(-explained[firsts, seconds], kind="stable")[:_MOST_PAIRS]
    return list(zip(firsts[best], seconds[best], strict=True))


def _terms(form: str, first: np.ndarray, second: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns through which a straight line gives the target, if it has this form."""
    if form == "sum":
        return np.column_stack([first, second])
    if form == "powers":
        return _powers(np.column_stack([first, second]), y)
    return (first * second if form == "product" else first / second)[:, None]


def _powers(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The product of powers of `X`'s columns that is nearest to `y`, with the signs of those that carry its sign."""
    size = np.exp(_line(_log_size(X), _log_size(y))[0])
    signs = [np.ones(len(y)), np.sign(X[:, 0]), np.sign(X[:, -1]), np.sign(X).prod(axis=1)]
    return (size * max(signs, key=lambda sign: abs(np.nansum(sign * np.sign(y)))))[:, None]


def _line(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values of the straight line through `X` that fits the sound rows of `y`, and which rows those are."""
    complete = np.isfinite(X).all(axis=1) & np.isfinite(y)
    if complete.sum() < MIN_ROWS:
        return np.full(len(y), np.nan), np.zeros(len(y), bool)
    X = X - X[complete].mean(axis=0)
    design, sound = (
        np.column_stack([X / np.maximum(np.abs(X[complete]).max(axis=0), 1e-300), np.ones(len(y))]),
        complete,
    )
    for _ in range(3):
        fitted = design @ np.linalg.lstsq(design[sound], y[sound])[0]
        errors = np.where(complete, np.abs(y - fitted), np.inf)
        sound = errors <= np.quantile(errors[complete], _SOUND_SHARE)
    return fitted, sound


def _gives(terms: np.ndarray, y: np.ndarray) -> bool:
    fitted, sound = _line(terms, y)
    if sound.sum() < _SOUND_SHARE * len(y) / 2:
        return False
    # A few huge values make any line through them fit, so it must hold without them too.
    distance = np.abs(y - np.median(y[sound]))
    usual = sound & (distance <= np.quantile(distance[sound], _SOUND_SHARE))
    return all(
        np.ptp(y[rows]) > 0 and np.mean((y - fitted)[rows] ** 2) < UNEXPLAINED_BY_PAIR * y[rows].var()
        for rows in (sound, usual if np.ptp(y[usual]) else sound)
    )


def _gives_alone(values: np.ndarray, y: np.ndarray) -> bool:
    return _gives(values[:, None], y) or _gives(_powers(values[:, None], y), y)


def _measured(form: str, names: list[str], values: list[np.ndarray], y: np.ndarray) -> Fact:
    """What can be said of the formula on all rows."""
    terms = _terms(form, values[0], values[1], y)
    complete = np.isfinite(terms).all(axis=1)
    rescaled = form in ("product", "ratio") and np.median(np.abs(y - terms[:, 0])[complete]) > 0.01 * y.std()
    fitted = _line(terms, y)[0] if rescaled or form in ("sum", "powers") else terms[:, 0]
    misses, y = np.abs(y - fitted)[complete], y[complete]
    said = {"form": form, "first": names[0], "second": names[1], "rescaled": rescaled}
    if (misses <= _EXACT_MISS * (np.abs(y) + np.abs(fitted[complete]).mean())).all():
        return fact("leaks.exact_formula", **said)
    return fact("leaks.near_formula", **said, miss=np.quantile(misses, 0.95), deviation=y.std())
