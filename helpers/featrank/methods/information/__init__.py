"""Each feature as a credit analyst screens it: bins, weight of evidence, information value and stability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.dataset import even_sample
from featrank.errors import InputError
from featrank.facts import fact
from featrank.methods import evidence, selection
from featrank.methods.bins.binner import Binner
from featrank.methods.context import Context
from featrank.methods.information.feature import SPREAD, Examined, examine
from featrank.methods.information.overlap import closest_better, rows_to_compare, standardised, variance_inflation
from featrank.methods.naming import is_withheld
from featrank.methods.result import Result
from featrank.threads import in_parallel

_FIRST_COLUMNS = (
    *("verdict", "flags", "selected", "iv", "iv_heldout", "ks", "ks_sorted", "gini", "bins", "shape"),
    *("psi", "psi_period", "shifted", "flip_period", "correlation", "correlated_with", "vif"),
    *("missing_rate", "special_rate", *SPREAD),
)


@dataclass(frozen=True)
class InformationResult(Result):
    bins: pd.DataFrame  # bins.csv, with each bin's `low`, `high` and the codes of its `levels`
    periods: list[str]
    development: list[str]  # those of the periods that the PSI compares with
    withheld: list[str]  # the categories whose levels a run does not name

    @property
    def ranked(self) -> pd.DataFrame:
        return _best_first(self.table)

    @property
    def shifted(self) -> list[str]:
        """The features whose distribution moves from period to period, best first."""
        return list(self.ranked.query("shifted").index) if self.periods else []

    @property
    def flipped(self) -> list[str]:
        """Those whose bins change their order."""
        return list(self.ranked.query("flip_period != ''").index) if self.periods else []

    def files(self) -> dict[str, pd.DataFrame]:
        # `bin` has the edges with all their digits, which a CSV file's numbers would lose.
        bins = self.bins.drop(columns=["low", "high", "levels"])
        return {"information.csv": self.ranked.reset_index(), "bins.csv": bins}


def compute(context: Context) -> InformationResult:
    data, design = context.data, context.design
    if data.target.task != "binary":
        raise InputError(fact("information.not_binary", target=data.target.name))
    binner = Binner(design, context.params)
    drawn = even_sample(len(data), rows_to_compare(len(data.features)), context.params.seed)
    vectors, weights = np.empty((len(data.features), len(drawn)), np.float32), data.weights[drawn]

    def of_feature(column: int) -> Examined:
        examined, coded = examine(binner, column, drawn)
        vectors[column] = standardised(coded, weights)
        return examined

    examined = dict(zip(data.names, in_parallel(of_feature, range(len(data.features))), strict=True))
    table = pd.DataFrame([each.figures for each in examined.values()], data.index)
    marks = dict.fromkeys(context.leaks.reasons, "leak") | dict.fromkeys(context.controls, "control")
    table["verdict"] = evidence.compute(context).table["verdict"]
    table["flags"] = [marks.get(name, "") for name in data.names]
    table["selected"] = table.index.isin(selection.compute(context).selected)
    table = table.join(_overlap(table, vectors))
    table = table[[name for name in dict.fromkeys([*_FIRST_COLUMNS, *table]) if name in table]]

    order = _best_first(table).index
    # A category whose order flips matters within periods, though that may cancel over all rows.
    flipped = table.index[table["flip_period"] != ""] if "flip_period" in table else []
    named = {*flipped, *table.index[table["selected"]]}
    withheld = [name for name in order if name not in named and is_withheld(context, name)]
    bins = pd.DataFrame([row for name in order for row in _stored(context, name, examined[name], name in withheld)])
    periods = binner.samples.periods
    labels, inside = (periods.labels, periods.in_development) if periods else ([], [])
    development = [label for label, chosen in zip(labels, inside, strict=True) if chosen]
    # It has no `lead`: these figures stand beside the verdicts, and cast no vote among the methods.
    return InformationResult(table, None, len(data), None, bins, labels, development, withheld)


def _stored(context: Context, name: str, examined: Examined, withheld: bool) -> Iterator[dict[str, Any]]:
    """A feature's bins as a run's folder may hold them: a withheld category's are numbered."""
    codes = {level: code for code, level in enumerate(context.data.features[context.data.position(name)].levels)}
    for number, row in enumerate(examined.bins, 1):
        label = f"#{number}" if withheld and row["kind"] == "levels" else row["bin"]
        levels = [codes[level] for level in row["levels"] if codes]  # a number's are in its label
        yield {"feature": name, **row} | {"bin": label, "levels": levels}


def _best_first(table: pd.DataFrame) -> pd.DataFrame:
    """By held-out IV, which does not flatter many levels."""
    return table.sort_values(["iv_heldout", "iv"], ascending=False, kind="stable")


def _overlap(table: pd.DataFrame, vectors: np.ndarray) -> pd.DataFrame:
    """Each feature's closest better one, which is never a leak, and the VIF among the recommended."""
    names = _best_first(table[table["flags"] != "leak"]).index
    closest, correlation = closest_better(vectors[table.index.get_indexer(names)])
    overlap = pd.DataFrame({"correlation": correlation, "correlated_with": names[closest]}, names)
    overlap = overlap[correlation != 0].reindex(table.index).fillna({"correlated_with": ""})
    chosen = table["selected"].to_numpy()
    return overlap.assign(vif=pd.Series(variance_inflation(vectors[chosen]), table.index[chosen]))
