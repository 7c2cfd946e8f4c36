"""Finding columns that give the target away."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from featrank.data.binned import Binned
from featrank.data.bins import Bins
from featrank.data.dataset import Dataset
from featrank.data.identifiers import has_id_name
from featrank.data.roles import matching
from featrank.design import Design
from featrank.design.encoding import out_of_fold_means
from featrank.design.partitions import Split
from featrank.facts import Fact, fact
from featrank.leaks.events import readings
from featrank.leaks.pairs import MIN_ROWS, leaking_pairs
from featrank.models.boosting import cross_fit, quick
from featrank.params.model import Params
from featrank.threads import in_parallel

# The share of the target's variance that a suspect leaves unexplained on held-out rows, at most. A label or a
# flag that names the class is suspect sooner than a measurement, which may just separate easy classes well.
UNEXPLAINED_BY_LABEL = 0.15
UNEXPLAINED_BY_MEASUREMENT = 0.04
UNEXPLAINED_IN_REGRESSION = 0.015
# Below this a label is the target under another name, however easy the task.
UNEXPLAINED_BY_COPY = 0.005
# Classes are easy, and no leak is needed to tell them apart, if the other columns leave less than this.
UNEXPLAINED_IF_EASY = 0.25
# That other classes lack a column says something once chance would have given it to this many of their rows.
_TELLING_ABSENCES = 15
_FEW_VALUES = 20
_MOST_SUSPECTS = 100


@dataclass(frozen=True)
class Leaks:
    reasons: dict[str, Fact]  # feature → why it is suspected

    def others(self, data: Dataset) -> list[int]:
        """The positions of the features that are neither leaks nor constant."""
        return [j for j, f in enumerate(data.features) if f.name not in self.reasons and not f.constant]


@dataclass(frozen=True)
class _Suspicion:
    reason: Fact
    unexplained: float
    certain: bool


def find_leaks(binned: Binned, params: Params) -> Leaks:
    data, bins = binned.data, binned.whole
    if len(data) < MIN_ROWS:
        return Leaks({})
    if data.target.counts_events:
        return _of_events(data, params)
    trusted = set(matching(params.trusted, data.reading.columns["column"].tolist(), "trusted"))
    trusted |= set(matching(params.controls, data.names, "controls"))
    outcomes = data.outcomes if data.target.classes else pd.Series(data.y).rank().to_numpy()[:, None]
    # A number that sorts the classes may have been taken for the order or the groups. It is a leak all the same.
    numbers = {key for name, key in data.key_features.items() if _is_numbering(data, data.position(name))}
    design = Design(data, params.seed).without(*numbers if data.target.classes else ())
    splits = design.folds
    promise = np.array([_explained_in_sample(data, each, outcomes) for each in bins])
    suspects = [
        j for j in np.argsort(-promise)[:_MOST_SUSPECTS] if promise[j] > 0.2 and data.features[j].name not in trusted
    ]

    def borne_out(columns: list[int]) -> dict[str, _Suspicion]:
        found = in_parallel(lambda j: _suspicion(data, j, bins[j], outcomes, splits), columns)
        return {data.features[j].name: suspicion for j, suspicion in zip(columns, found, strict=True) if suspicion}

    alone = borne_out(suspects)
    # Unless a numbered patient's rows are held out together, any column that tells the patients apart seems to leak.
    if design.group is None and (numberings := [j for j in map(data.position, alone) if _is_numbering(data, j)]):
        splits = Design(replace(design.data, group=data.X[:, numberings[0]]), params.seed).folds
        numbered = {data.features[j].name: alone[data.features[j].name] for j in numberings}
        alone = numbered | borne_out([data.position(name) for name in alone if name not in numbered])
    for j, feature in enumerate(data.features if data.target.classes else ()):
        if feature.name not in trusted | alone.keys() and (found_by_gaps := _filled_for_one_class(data, j)):
            alone[feature.name] = found_by_gaps
    if data.target.classes and not all(suspicion.certain for suspicion in alone.values()):
        # Every suspect is left out at once, so that two leaks cannot vouch for each other.
        others = Leaks({name: each.reason for name, each in alone.items()}).others(data)
        rest = _unexplained_by_model(data.keep(others), splits, params.seed)
        alone = {
            name: each
            for name, each in alone.items()
            if each.certain or rest > max(UNEXPLAINED_IF_EASY, 3 * each.unexplained)
        }
    reasons = {name: suspicion.reason for name, suspicion in alone.items()}
    paired = leaking_pairs(data, Leaks(reasons).others(data))
    return Leaks(reasons | {name: reason for name, reason in paired.items() if name not in trusted})


def _of_events(data: Dataset, params: Params) -> Leaks:
    reasons: dict[str, Fact] = {}
    for told, plain in readings(data):
        if len(plain) >= MIN_ROWS and np.ptp(plain.y):
            for name, why in find_leaks(Binned.of(plain), params).reasons.items():
                partner = next((why[key] for key in ("first", "second") if why.values.get(key, name) != name), None)
                reasons.setdefault(name, fact("events.leak", feature=name, told=told, partner=partner))
    return Leaks(reasons)


def _variance(data: Dataset, rows: np.ndarray | slice, errors: np.ndarray) -> float:
    return float(np.average((errors**2).sum(axis=1), weights=data.weights[rows]))


def _centred(data: Dataset, outcomes: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    return outcomes - np.average(outcomes[rows], axis=0, weights=data.weights[rows])


def _explained_in_sample(data: Dataset, bins: Bins, outcomes: np.ndarray) -> float:
    """A quick upper bound, to choose the columns worth a real check. Neighbouring bins share at least 8 rows."""
    codes = bins.codes.astype(int)
    if not bins.is_category and bins.distinct > len(data) / 8:
        merged = (bins.middles * (len(data) // 8)).astype(int) + 1
        merged[-1] = 0
        codes = merged[codes]
    centred = _centred(data, outcomes)
    mass = np.bincount(codes, data.weights)
    sums = np.column_stack([np.bincount(codes, data.weights * column) for column in centred.T])
    return float(
        ((sums[mass > 0] ** 2).sum(axis=1) / mass[mass > 0]).sum() / len(data) / _variance(data, slice(None), centred)
    )


def _unexplained(data: Dataset, outcomes: np.ndarray, splits: list[Split], departures: np.ndarray) -> float:
    """`departures` are predictions for the splits' held-out rows, less the training rows' mean."""
    rows = np.concatenate([split.test for split in splits])
    actual = np.concatenate([_centred(data, outcomes, split.train)[split.test] for split in splits])
    return _variance(data, rows, actual - departures) / (
        _variance(data, rows, _centred(data, outcomes)[rows]) or np.nan
    )


def _suspicion(data: Dataset, column: int, bins: Bins, outcomes: np.ndarray, splits: list[Split]) -> _Suspicion | None:
    feature, values, amounts = data.features[column], data.X[:, column], data.amounts(column)

    def left_by(codes: np.ndarray) -> float:
        return _unexplained(data, outcomes, splits, out_of_fold_means(data, codes.astype(int), outcomes, splits, 1e-9))

    is_label = bins.is_category or bins.distinct <= _FEW_VALUES
    left = left_by(bins.codes) if is_label else _left_by_curve(data, column, outcomes, splits)
    if not data.target.classes:
        is_leak = left <= UNEXPLAINED_IN_REGRESSION and not _only_trends(data, amounts)
        return _Suspicion(fact("leaks.by_ranks", feature=feature.name, share=1 - left), left, True) if is_leak else None
    usual = int(bins.shares[:-1].argmax())
    marks: list[tuple[str, np.ndarray, dict[str, str]]] = [("leaks.by_presence", ~np.isnan(amounts), {})]
    if not is_label and bins.shares[usual] > 0.05 and not np.ptp(common := values[bins.codes == usual]):
        marks.append(("leaks.by_one_value", bins.codes != usual, {"value": feature.label(common[0])}))
    for kind, marked, details in marks:
        if (left_by_mark := left_by(marked)) <= UNEXPLAINED_BY_LABEL:
            reason = fact(kind, feature=feature.name, share=1 - left_by_mark, **details)
            return _Suspicion(reason, left_by_mark, left_by_mark <= UNEXPLAINED_BY_COPY)
    # A patient's number measures nothing, so easy classes do not excuse it. Its name tells it, or how it counts.
    is_serial = not is_label and _is_numbering(data, column)
    is_serial = is_serial and (has_id_name(feature.name) or _counts_by_class(values, data.y))
    if left <= (UNEXPLAINED_BY_LABEL if is_label or is_serial else UNEXPLAINED_BY_MEASUREMENT):
        is_copy = left <= UNEXPLAINED_BY_COPY and (bins.is_category or bins.distinct <= len(data.target.classes))
        return _Suspicion(fact("leaks.by_values", feature=feature.name, share=1 - left), left, is_copy or is_serial)
    return None


def _is_numbering(data: Dataset, column: int) -> bool:
    """Whether a column has many whole numbers and no gap, as one that numbers patients has."""
    feature = data.features[column]
    values = feature.original(data.X[:, column])
    return feature.kind == "number" and bool((values % 1 == 0).all()) and len(np.unique(values)) > _FEW_VALUES


def _counts_by_class(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether whole numbers count through one class after another, and skip none."""
    order = np.argsort(values, kind="stable")
    return bool(np.diff(values[order]).max() == 1 and np.count_nonzero(np.diff(y[order])) < len(np.unique(y)))


def _left_by_curve(data: Dataset, column: int, outcomes: np.ndarray, splits: list[Split]) -> float:
    values, amounts, departures = data.X[:, column], data.amounts(column), []
    for split in splits:
        tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=max(2, len(data) // 500), random_state=0)
        tree.fit(
            values[split.train, None], _centred(data, outcomes, split.train)[split.train], data.weights[split.train]
        )
        departures.append(tree.predict(values[split.test, None]).reshape(len(split.test), -1))
    left = _unexplained(data, outcomes, splits, np.concatenate(departures))
    if data.target.classes or np.isnan(amounts).mean() > 0.5:
        return left
    # A tree cannot follow a trend into later periods, and a rank correlation can.
    return float(np.fmin(left, 1 - pd.Series(amounts).corr(pd.Series(data.y), method="spearman") ** 2))


def _only_trends(data: Dataset, values: np.ndarray) -> bool:
    """Whether a column matches the target merely because both move with time."""
    if data.time is None:
        return False
    order = np.argsort(data.time, kind="stable")
    steps = pd.DataFrame({"x": values[order], "y": data.y[order]}).diff()
    return not (steps.std() > 0).all() or not abs(steps.corr(method="spearman").iloc[0, 1]) > 0.5


def _filled_for_one_class(data: Dataset, column: int) -> _Suspicion | None:
    """A column such as a cancellation date, which only one outcome gets, though not always."""
    filled = ~np.isnan(data.amounts(column))
    if filled.sum() < MIN_ROWS or filled.all():
        return None
    label = np.bincount(data.y[filled].astype(int)).argmax()
    within = data.y == label
    # Where the class is the usual one anyway, a single exception makes the column a mere predictor.
    purity = 1 if within[~filled].mean() > 0.5 else 0.99
    others_by_chance = filled.sum() * (~within).mean()
    if within[filled].mean() < purity or others_by_chance < _TELLING_ABSENCES or filled[within].mean() < 0.1:
        return None
    reason = fact(
        "leaks.one_class",
        feature=data.features[column].name,
        label=data.target.classes[label],
        share=filled[within].mean(),
        only=within[filled].all(),
    )
    return _Suspicion(reason, 0.0, False)


def _unexplained_by_model(data: Dataset, splits: list[Split], seed: int) -> float:
    departures = []
    for fit in cross_fit(data, splits, quick(data), seed):
        mean = np.average(data.outcomes[fit.split.train], axis=0, weights=data.weights[fit.split.train])
        departures.append(data.objective.predictions(fit.margins) - mean)
    return _unexplained(data, data.outcomes, splits, np.concatenate(departures))
