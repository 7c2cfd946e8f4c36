"""What changed since the baseline, and which change moved the target and cost the model its score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.basis import Basis, basis_of, informative_rows
from featrank.additive.blocks import repeated_cells
from featrank.data.pair import Pair
from featrank.data.psi import psi_of
from featrank.design.pvalues import q_values
from featrank.facts import Fact
from featrank.methods.change import additive
from featrank.methods.change.blame import LOSS_COLUMNS, blame
from featrank.methods.change.moves import move_of
from featrank.methods.change.relations import Relations
from featrank.methods.change.scoring import Scorer, fitted, folds_of, has_seen_baseline, idle_columns
from featrank.methods.change.shifts import mean_test, shift_test, terms_with_spike, ties_of
from featrank.methods.context import Context
from featrank.methods.naming import is_withheld
from featrank.methods.result import Result
from featrank.models.own import OwnModel
from featrank.progress import reporting
from featrank.threads import in_parallel

COLUMNS = ["psi", "q_shift", "mean_change", "q_relation", *LOSS_COLUMNS, "prediction_change", "spread_change"]
# So many features have their move described, and so many their curves drawn.
_MOST_MOVES, _MOST_CURVES = 12, 4
# A cost under this share of what the model gains over a guess is none to speak of, however sure. Nor is a sway of the
# predictions under this share of their standard deviation.
_LEAST_COST, _LEAST_SWAY = 0.02, 0.05
# A feature is named for a change in the mean or the loss from this share of it.
_LEAST_PART = 0.1


@dataclass(frozen=True)
class Moved:
    before: float
    after: float
    is_clear: bool = False  # beyond chance

    @classmethod
    def of(cls, means: np.ndarray, is_clear: bool = False) -> "Moved":
        return cls(float(means[0]), float(means[1]), is_clear)

    @property
    def change(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class ChangeResult(Result):
    """`table` has the features that changed most first. The new rows' target may be unknown, and with it the loss."""

    fdr: float
    sizes: list[list[int]]  # for each side: its rows, those that were read, and those that the models rest on
    unknown: int  # new rows without a target
    label: str | None  # the class whose share the means are
    model: str  # `own`, `fitted`, or `stand_in` for a user's model that has seen the baseline
    prediction: Moved  # its mean
    spread: float  # the predictions' standard deviation on the baseline
    mean: Moved | None
    loss: Moved | None
    loss_name: str
    metric: Moved | None
    metric_name: str
    gain: float  # by how much the model's loss on the baseline is under a guess's
    moves: list[Fact]
    curves: pd.DataFrame
    mismatches: list[Fact]

    @property
    def moved(self) -> list[str]:
        return self.table.index[self.table["q_shift"] <= self.fdr].tolist()

    @property
    def related(self) -> list[str]:
        """Those whose relation to the target changed."""
        return self.table.index[self.table["q_relation"] <= self.fdr].tolist()

    @property
    def suspects(self) -> list[str]:
        """Those that seem to cost the model some of its score, or without a target, that sway its predictions."""
        table, costs = self.table, self.table["loss_change"]
        if self.loss is None:
            return table.index[_sway(table) > _LEAST_SWAY * self.spread].tolist()
        whole = min(self.loss.before, abs(self.loss.change) if self.loss.is_clear else np.inf)
        is_likely = (table["loss_change_low"] > 0) | (costs > _LEAST_PART * whole)
        return table.index[is_likely & (costs > _LEAST_COST * self.gain)].tolist()

    @property
    def harmful(self) -> list[str]:
        """The suspects whose cost is beyond chance."""
        return [name for name in self.suspects if not self.table.at[name, "loss_change_low"] <= 0]

    @property
    def drivers(self) -> list[str]:
        """Those whose moves account for the target's mean. None do if together they leave more to explain."""
        if not (self.mean and self.mean.is_clear):
            return []
        parts = self.table["mean_change"] / self.mean.change
        return parts[parts >= _LEAST_PART].sort_values(ascending=False).index.tolist() * bool(0 < parts.sum() < 2)

    def files(self) -> dict[str, pd.DataFrame]:
        return {"change.csv": self.table.reset_index()}


def _sway(table: pd.DataFrame) -> pd.Series:
    return np.hypot(table["prediction_change"], table["spread_change"])


def compute(context: Context) -> ChangeResult:
    with reporting("Comparing with the baseline"):
        assert context.pair is not None
        return _compare(context, context.pair())


def _compare(context: Context, whole: Pair) -> ChangeResult:
    params, data, seed = context.params, whole.data, context.params.seed
    pair = whole.sample(params.sample_rows, seed)
    judged = [
        j for j, feature in enumerate(data.features) if not (feature.constant or feature.name in data.key_features)
    ]
    table = pd.DataFrame(np.nan, range(len(data.features)), COLUMNS)
    table["psi"] = in_parallel(
        lambda j: psi_of(data.features[j], data.X[:, j], whole.is_new, data.weights), table.index
    )
    scorer, model = _scorer(context, pair)
    predicted = data.objective.predictions(scorer.margins)
    shares = whole.known().means(whole.known().data.outcomes) if whole.is_labelled else pair.means(predicted)
    output = int(np.abs(shares[1] - shares[0]).argmax())

    bases, ties = _bases(pair, judged), ties_of(pair.data)
    shifts = in_parallel(lambda basis: shift_test(*terms_with_spike(basis, pair.data), pair, ties), bases.values())
    p_values = {("q_shift", j): p_value for j, p_value in zip(judged, shifts, strict=True)}
    if whole.is_labelled:
        known, margins = pair.known(), scorer.margins[pair.is_known]
        losses = data.objective.losses(margins, known.data.y)
        signals = additive.signals_of(known.side(0), judged, seed)
        held = list(dict.fromkeys([*signals, *additive.signals_of(known.side(1), judged, seed)]))
        # So many are shifts whatever the other half of the tests may show.
        surely = [j for j, q in zip(judged, q_values(np.array(shifts)), strict=True) if q <= params.fdr / 2]
        relations = Relations(known, bases, held, margins).p_values(surely, params.fdr / (2 * len(judged) + 2))
        p_values |= {("q_relation", j): relations.get(j, 1.0) for j in judged}
        p_mean = mean_test(whole.known().data.outcomes[:, output], whole.known()) * data.objective.outputs
        p_values |= {("mean", -1): min(p_mean, 1), ("loss", -1): mean_test(losses, known)}
    q = dict(zip(p_values, q_values(np.array([*p_values.values()])).tolist(), strict=True))
    for column, j in (key for key in q if key[0] in COLUMNS):
        table.at[j, column] = q[column, j]

    moved, related = (table.index[table[column] <= params.fdr].tolist() for column in ("q_shift", "q_relation"))
    table[COLUMNS[-2:] + ["mean_change", *LOSS_COLUMNS] * whole.is_labelled] = 0.0
    if moved or related:
        table.update(blame(scorer, moved, related, output, seed))
    order = table.assign(sway=_sway(table)).sort_values(["loss_change", "sway", "psi"], ascending=False).index
    # Those that changed come first, even where the change helps.
    order = sorted(order, key=lambda j: j not in (*moved, *related))
    mean = loss = metric = None
    metric_name, gain, curves = "", 0.0, pd.DataFrame(columns=additive.CURVE_COLUMNS)
    if whole.is_labelled:
        drawn = [j for j in order if j in related][:_MOST_CURVES]
        models = [
            additive.smoothed(known.side(k), [*signals, *drawn], output)
            for k in (0, 1)[: bool(moved or drawn) + bool(drawn)]
        ]
        if moved:
            table.loc[moved, "mean_change"] = additive.mean_changes(models[0].fit, whole.known(), moved, output)
        curves = additive.curves(models, drawn)
        mean = Moved.of(shares[:, output], q["mean", -1] <= params.fdr)
        loss = Moved.of(known.means(losses), q["loss", -1] <= params.fdr)
        metric_name, metric, gain = _scores(known, margins)
    described = [j for j in order if j in moved][:_MOST_MOVES]
    classes = data.target.classes
    return ChangeResult(
        *(table.loc[order].set_axis(data.index[order]), None, len(pair.data), None),
        fdr=params.fdr,
        sizes=[[total, len(a), len(b)] for total, a, b in zip(whole.totals, whole.sides, pair.sides, strict=True)],
        unknown=int((~whole.is_known).sum()),
        label=classes[output + (len(classes) == 2)] if classes else None,
        model=model,
        prediction=Moved.of(pair.means(predicted[:, output])),
        spread=float(np.sqrt(np.cov(predicted[~pair.is_new, output], aweights=pair.data.weights[~pair.is_new]))),
        mean=mean,
        loss=loss,
        loss_name=data.objective.loss_name,
        metric=metric,
        metric_name=metric_name,
        gain=gain,
        moves=[move_of(whole, j, names_levels=_may_name(context, whole, j)) for j in described],
        curves=_labelled(context, whole, curves),
        mismatches=whole.mismatches,
    )


def _bases(pair: Pair, columns: list[int]) -> dict[int, Basis]:
    rows, cells = informative_rows(pair.known().side(0).keep([])) * 2, repeated_cells(pair.data).values()
    return dict(
        zip(columns, in_parallel(lambda j: basis_of(pair.data, j, rows, cells, additive.WAVES), columns), strict=True)
    )


def _scorer(context: Context, pair: Pair) -> tuple[Scorer, str]:
    params = context.params
    splits = folds_of(pair, params.seed)
    if context.model is not None:
        # It is matched to the classes on the baseline, where nothing has broken yet.
        model = OwnModel(context.model, pair.side(0))
        own = Scorer(pair, [(split.test, model) for split in splits])
        if not (pair.is_labelled and has_seen_baseline(own, splits, params)):
            return own, "own"
    ours = fitted(pair, splits, params, idle_columns(pair, params.seed))
    return ours, "fitted" if context.model is None else "stand_in"


def _scores(pair: Pair, margins: np.ndarray) -> tuple[str, Moved, float]:
    """The familiar score, and what the model gains over a guess on the baseline."""
    objective, found = pair.data.objective, []
    for rows in pair.sides:
        y, weights = pair.data.y[rows], pair.data.weights[rows]
        guessed = np.repeat(objective.baseline(y, weights), len(rows), axis=0)
        gain = np.average(objective.losses(guessed, y) - objective.losses(margins[rows], y), weights=weights)
        found.append((*objective.metric(margins[rows], guessed, y, weights), float(gain)))
    return found[0][0], Moved(found[0][1], found[1][1]), max(found[0][3], 0)


def _may_name(context: Context, pair: Pair, column: int) -> bool:
    """A category that the run's own table lacks, or holds as a number, has not earned its place."""
    feature, data = pair.data.features[column], context.data
    is_judged = feature.name in data.names and bool(data.features[data.position(feature.name)].levels)
    return not feature.levels or (is_judged and not is_withheld(context, feature.name))


def _labelled(context: Context, pair: Pair, curves: pd.DataFrame) -> pd.DataFrame:
    """With `value` on the user's scale, and a `label` for each level: its name, or else its number."""
    curves = curves.assign(label="", is_numbered=False)
    for name, rows in curves.groupby("feature"):
        feature, values = pair.data.features[j := pair.data.position(name)], rows["value"].to_numpy()
        if feature.levels or feature.as_levels:
            curves.loc[rows.index, "is_numbered"] = is_numbered = not _may_name(context, pair, j)
            write = (lambda value: f"#{value + 1:.0f}") if is_numbered else feature.label
            curves.loc[rows.index, "label"] = [*map(write, values)]
        else:
            curves.loc[rows.index, "value"] = feature.original(values)
    return curves
