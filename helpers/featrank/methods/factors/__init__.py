"""Factor analysis of a panel: how well each feature ranks the rows of a period, and whether it still does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.design import PANEL_ROWS
from featrank.design.panel import Panel, constant_within_periods
from featrank.design.pvalues import q_values
from featrank.errors import InputError
from featrank.facts import fact
from featrank.methods.context import Context
from featrank.methods.factors.change import faded
from featrank.methods.factors.figures import Figures, Meter
from featrank.methods.result import Result
from featrank.partitioned.panel import panel_of
from featrank.stages import STAGES

# Best first. The first three rank the target beyond chance, or did.
STATUSES = ("works", "faded", "stands_in", "no_evidence", "leak", "control", "constant_within_periods", "unranked")
# A factor stands in for the controls when they take its evidence, and leave less than this share of its IC.
STANDS_IN_SHARE = 0.5


@dataclass(frozen=True)
class FactorsResult(Result):
    ic: pd.DataFrame  # periods × features, indexed by `time`
    spread: pd.DataFrame  # likewise
    stretch_starts: list[int]  # the first period of each stretch
    label_span: int  # how many periods a label seems to cover
    between_periods: float  # the share of the target's variance that the periods' means account for
    ambiguous_rows: int  # that share their asset and period with another
    controls: list[str]

    def having(self, *statuses: str) -> list[str]:
        status = self.ranked["status"]
        return list(status.index[status.isin(statuses)])

    @property
    def ranked(self) -> pd.DataFrame:
        """By status, and then by the size of the IC: with controls, of what they leave of it."""
        table = self.table
        ic = table.get("ic_neutral", table["ic"]).fillna(table["ic"])
        return table.iloc[np.lexsort((-ic.abs(), table["status"].map(STATUSES.index)))]

    def flags(self) -> dict[str, list[str]]:
        return {flag: self.having(flag) for flag in ("faded", "constant_within_periods")}

    def files(self) -> dict[str, pd.DataFrame]:
        return {"factors.csv": self.ranked.reset_index()}


def compute(context: Context) -> FactorsResult:
    """Made once, since the selection leaves out what has faded."""
    return context.remember("factor figures", STAGES["factors"].keys, lambda: _measure(context))  # type: ignore[no-any-return]


def _measure(context: Context) -> FactorsResult:
    data, fdr = context.data, context.params.fdr
    if not context.is_panel:
        raise InputError(fact("factors.needs_panel", least=PANEL_ROWS))
    if data.target.task == "multiclass":
        raise InputError(fact("factors.needs_order", target=data.target.name))
    panel = panel_of(data, context.spread)
    sampling = None if context.spread else data.reading.sampling
    is_torn = sampling is not None and sampling["whole"] != (context.params.group or "").strip()
    meter = Meter(panel, [data.position(name) for name in context.controls], is_torn=is_torn)
    found = meter.measure()
    measured = {name: figures for name, figures in zip(data.names, found, strict=True) if figures}

    table = pd.DataFrame([each.numbers if each else {} for each in found], data.index, meter.columns, dtype=float)
    table = table.replace([np.inf, -np.inf], np.nan).rename(columns={"p_value": "q_value", "p_neutral": "q_neutral"})
    set_aside = [*context.controls, *context.leaks.reasons]
    for column in table.columns.intersection(["q_value", "q_neutral"]):
        table[column] = _q_values(table[column].drop(set_aside))
    judged = {name: figures for name, figures in measured.items() if name not in set_aside}
    changes, gone = _changes(judged, panel, fdr)
    table = table.join(changes)
    table.insert(0, "status", _statuses(table, gone, context))
    # A category of two levels is ranked as 0 and 1, so the sign of its IC needs this. That of noise means nothing.
    table["high_level"] = [
        feature.levels[1] if len(feature.levels) == 2 and status in (*STATUSES[:3], "leak", "control") else None
        for feature, status in zip(data.features, table["status"], strict=True)
    ]

    def by_period(series: dict[str, np.ndarray]) -> pd.DataFrame:
        return pd.DataFrame(series, pd.Index(panel.times, name="time"), dtype=np.float32)

    return FactorsResult(
        *(table, None, panel.rows, None),
        ic=by_period({name: figures.ic for name, figures in measured.items()}),
        spread=by_period({name: figures.spread for name, figures in measured.items()}),
        stretch_starts=np.unique(meter.stretch, return_index=True)[1].tolist(),
        label_span=panel.label_span,
        between_periods=panel.between_periods,
        ambiguous_rows=panel.ambiguous_rows,
        controls=context.controls,
    )


def _q_values(p_values: pd.Series) -> pd.Series:
    tested = p_values.dropna()
    return pd.Series(q_values(tested.to_numpy(float)), tested.index, dtype=float)


def _changes(judged: dict[str, Figures], panel: Panel, fdr: float) -> tuple[pd.DataFrame, list[str]]:
    """The columns on change, and who has faded. Noise has a best step too, so only a tested one is described."""
    changes = {name: figures.change for name, figures in judged.items() if figures.change}
    q_change = _q_values(pd.Series({name: change.p_value for name, change in changes.items()}, dtype=float))
    changed = {name: change for name, change in changes.items() if q_change[name] <= fdr}
    columns = {
        "q_change": q_change,
        "changed_at": pd.Series(
            {name: panel.data.time_label(panel.times[change.period]) for name, change in changed.items()}, dtype=object
        ),
        "ic_before": pd.Series({name: change.before for name, change in changed.items()}, dtype=float),
        "ic_after": pd.Series({name: change.after for name, change in changed.items()}, dtype=float),
    }
    return pd.DataFrame({name: column.reindex(panel.data.index) for name, column in columns.items()}), faded(
        changes, fdr
    )


def _statuses(table: pd.DataFrame, faded: list[str], context: Context) -> np.ndarray:
    fdr = context.params.fdr
    works, stands_in = table["q_value"] <= fdr, np.zeros(len(table), bool)
    if "ic_neutral" in table:
        little_left = table["ic_neutral"].abs() < STANDS_IN_SHARE * table["ic"].abs()
        stands_in = works & (table["q_neutral"] > fdr) & little_left
        works = table["q_neutral"].fillna(table["q_value"]) <= fdr
    first_that_holds = {
        "control": table.index.isin(context.controls),
        "leak": table.index.isin(list(context.leaks.reasons)),
        "constant_within_periods": table.index.isin(constant_within_periods(context.data)) & table["ic"].isna(),
        "unranked": table["ic"].isna(),
        "faded": table.index.isin(faded),
        "stands_in": stands_in,
        "works": works,
    }
    return np.select(list(first_that_holds.values()), list(first_that_holds), "no_evidence")
