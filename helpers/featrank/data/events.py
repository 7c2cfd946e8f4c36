"""Targets that come with a second column: a count with its exposure, and a duration with the flag of its event."""

from dataclasses import replace

import numpy as np
import pandas as pd

from featrank.data.columns import Column
from featrank.data.target import Target, class_meaning, positive_value
from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.model import Params

# What a duration and the flag that ends it are called.
_DURATIONS = frozenset(
    {"time", "futime", "duration", "tenure", "survival", "lifetime", "followup", "day", "week", "month", "year"}
    | {"时间", "时长", "天数", "月数", "生存期"}
)
_EVENTS = frozenset(
    {"event", "status", "censor", "censored", "dead", "death", "died", "churn", "churned", "attrition", "arrest"}
    | {
        "relapse",
        "recurrence",
        "failed",
        "failure",
        "default",
        "defaulted",
        "事件",
        "结局",
        "死亡",
        "复发",
        "流失",
        "违约",
    }
)
# A count is in proportion to a column if its elasticity is in this range, and this many standard errors above 0.
# The range is wide since an event often ends the exposure, as a crash ends a policy.
_PROPORTIONAL, _CLEARLY = (0.6, 1.5), 5
# Given its exposure a count varies about as Poisson's law says. A grade varies less, and a price far more.
_COUNT_DISPERSIONS = (0.8, 5)
_ROWS_LOOKED_AT, _COLUMNS_LOOKED_AT = 20_000, 100


def encode_events(
    columns: dict[str, Column], special: dict[str, str], params: Params
) -> tuple[Target, np.ndarray, dict[str, np.ndarray]]:
    """The target, each row's number of events, and its `exposure` or `duration`."""
    column = _amounts(columns[special["target"]], "duration" if "event" in special else "count")
    if "event" in special:
        return _survival(column, columns[special["event"]], params)
    if not column.values.any():
        raise InputError(fact("events.no_event", column=column.name))
    target = Target(column.name, "count", unit=column.unit)
    if "exposure" not in special:
        if not np.ptp(column.values):
            raise InputError(fact("data.target_constant", target=column.name, value=column.label(column.values[0])))
        return target, column.values.astype(float), {}
    exposure = _amounts(columns[special["exposure"]], "exposure")
    check_counts(column.values, exposure.values, special)
    return replace(target, exposure=exposure.name), column.values.astype(float), {"exposure": exposure.values}


def _amounts(column: Column, role: str) -> Column:
    if column.kind != "number":
        examples = [column.label(value) for value in np.unique(column.values)[:3]]
        raise InputError(fact("events.not_amounts", column=column.name, role=role, examples=examples))
    _refuse_negative(column.values, column.name, role)
    return column


def _refuse_negative(values: np.ndarray, name: str, role: str) -> None:
    if (lowest := values.min(initial=0)) < 0:
        raise InputError(fact("events.negative", column=name, role=role, lowest=lowest))


def check_counts(counts: np.ndarray, exposure: np.ndarray | None, special: dict[str, str]) -> None:
    """Of the usable rows, which have no exposure of 0 unless they have a count."""
    _refuse_negative(counts, special["target"], "count")
    if exposure is not None:
        _refuse_negative(exposure, special["exposure"], "exposure")
        if count := int((exposure == 0).sum()):
            raise InputError(
                fact("events.unexposed", target=special["target"], column=special["exposure"], count=count)
            )


def _survival(time: Column, flag: Column, params: Params) -> tuple[Target, np.ndarray, dict[str, np.ndarray]]:
    distinct, positive = np.unique(flag.values), params.positive
    labels, codes = ({value: text(value) for value in distinct} for text in (flag.label, flag.code))
    meanings = set(map(class_meaning, codes.values()))
    if positive is None and meanings == {"no"}:
        raise InputError(fact("events.no_event", column=flag.name))
    # Of 1 and 2, or “alive” and “dead”, the rarer may well be the censored.
    if positive is None and not meanings <= {"yes", "no"}:
        raise InputError(fact("events.needs_positive", column=flag.name, codes=list(labels.values())))
    chosen = positive_value(codes if positive is None or positive in codes.values() else labels, flag.values, positive)
    event = flag.values == chosen
    first, last = time.values[event].min(), time.values.max()
    horizon = _horizon(time.values, event) if params.horizon is None else params.horizon
    if not first <= horizon <= last:
        raise InputError(fact("events.horizon_outside", horizon=horizon, low=first, high=last))
    others = [label for value, label in labels.items() if value != chosen]
    target = Target(time.name, "survival", event=flag.name, ending=labels[chosen], censored=others, horizon=horizon)
    return replace(target, unit=time.unit), event.astype(float), {"duration": time.values.astype(float)}


def _horizon(duration: np.ndarray, event: np.ndarray) -> float:
    """The median duration, or that of the events if it is later. It is rounded unless many rows end just then."""
    middle = float(max(np.quantile(each, 0.5, method="lower") for each in (duration, duration[event])))
    rounded = float(f"{middle:.2g}")
    return (
        rounded if np.mean(duration == middle) < 0.1 and duration[event].min() <= rounded <= duration.max() else middle
    )


def likely_keys(target: Column, others: list[Column], params: Params) -> Fact | None:
    """Where the table plainly has such a pair: the keys that would ask that question."""
    if params.task != "auto" or target.kind == "date":
        return None
    rows = np.arange(0, len(target.values), -(-len(target.values) // _ROWS_LOOKED_AT))
    for other in others[:_COLUMNS_LOOKED_AT]:
        for time, flag in ((target, other), (other, target)):
            if (chosen := _ending(time, flag, rows, is_asked=time is target)) is not None:
                keys = {"target": time.name, "event": flag.name}
                is_plain = {class_meaning(flag.code(each)) for each in np.unique(flag.values[rows])} <= {"yes", "no"}
                keys |= {} if is_plain and class_meaning(chosen) == "yes" else {"positive": chosen}
                return fact("events.looks_censored", keys=keys)
    counts = target.values[rows]
    if target.kind != "number" or counts.min() != 0 or counts.max() < 2 or (counts % 1).any():
        return None
    sizes = {c.name: c.values[rows] for c in others[:_COLUMNS_LOOKED_AT] if c.kind == "number"}
    gains = {name: _gain_as_exposure(counts, values) for name, values in sizes.items() if (values > 0).all()}
    if not any(gains.values()):
        return None
    keys = {"target": target.name, "exposure": max(gains, key=gains.__getitem__)}
    return fact("events.looks_exposed", keys=keys)


def _is_named(name: str, words: frozenset[str]) -> bool:
    parts = "".join(f" {c}" if c.isupper() and not name.isupper() else c if c.isalpha() else " " for c in name)
    found = {form for part in parts.lower().split() for form in (part, part.removesuffix("s"))}
    return bool(found & words) or any(word in name for word in words if not word.isascii())


def _ending(time: Column, flag: Column, rows: np.ndarray, *, is_asked: bool) -> str | None:
    """The code of `flag` whose rows end early, if the others are all cut off at one time or the names say so."""
    is_named = _is_named(time.name, _DURATIONS) and _is_named(flag.name, _EVENTS)
    if time.kind != "number" or not (is_named or is_asked):
        return None
    times, codes = time.values[rows], flag.values[rows]
    if not 2 <= len(distinct := np.unique(codes)) <= 2 + 2 * is_named or np.isnan(times + codes).any():
        return None
    if times.min() < 0 or len(np.unique(times)) < 10:
        return None
    ranks = pd.Series(times).rank().to_numpy() / (len(times) + 1) - 0.5
    lateness = [ranks[codes == each].sum() / np.sqrt(np.var(codes == each) * len(times) / 12) for each in distinct]
    chosen = distinct[np.argmin(lateness)]
    is_cut_off = (times[codes != chosen] == times.max()).all() and np.mean(times[codes == chosen] == times.max()) < 0.1
    return flag.code(chosen) if min(lateness) < -_CLEARLY and (is_named or is_cut_off) else None


def _gain_as_exposure(counts: np.ndarray, sizes: np.ndarray) -> float:
    """The z-score of the counts' elasticity in `sizes`, by Newton's steps; 0 if they are not in proportion."""
    logs, slope, information = np.log(sizes), 1.0, 0.0
    for _ in range(4):
        means = np.exp(slope * (logs - logs.max()))
        means *= counts.sum() / means.sum()
        information = means @ (logs - means @ logs / means.sum()) ** 2 + 1e-12
        slope = float(np.clip(slope + (counts - means) @ logs / information, 0, 2))
    dispersion = ((counts - means) ** 2).sum() / means.sum()
    z = slope * np.sqrt(information / max(dispersion, 1))
    suits = all(
        low <= value <= high for value, (low, high) in ((slope, _PROPORTIONAL), (dispersion, _COUNT_DISPERSIONS))
    )
    return float(z) if suits and z > _CLEARLY else 0.0
