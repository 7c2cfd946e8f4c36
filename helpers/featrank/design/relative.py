"""`relative`: the target and the number features as they stand against the other rows of their period."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.data.target import Target
from featrank.design import PANEL_ROWS, Design
from featrank.design.periods import Periods
from featrank.design.series import span_of_means
from featrank.errors import InputError
from featrank.facts import fact
from featrank.threads import in_parallel


@dataclass(frozen=True)
class Ranked(Feature):
    """A feature whose values are its percentiles within the period, from 0 to 1, and not the user's own."""

    by_period: bool = False  # the user's values differ only between periods, so no row ranks above another
    unranked: list[float] = field(default_factory=list)  # its codes, as the user has them


@dataclass(frozen=True)
class Compared(Target):
    """A target that is taken within its period. Its periods' means are gone, so what they showed is kept here."""

    span_of_means: int = 1


def relative(data: Dataset, how: Literal["demean", "rank"] | None) -> Dataset:
    """Take the period's mean off the target, or make it a percentile; make number features percentiles.

    A code has no percentile. Levels stay as they are, and so do `inputs`: the user's own model was fitted on them.
    """
    if how is None:
        return data
    data = within_periods(data, how, _periods(data))
    if all(feature.constant for feature in data.features):
        raise InputError(fact("relative.no_feature_varies"))
    return data


def within_periods(data: Dataset, how: Literal["demean", "rank"], periods: Periods) -> Dataset:
    """The change itself, of any rows whose periods are whole."""
    order, X, y = periods.order, data.X.copy(order="F"), np.empty(len(data))

    def ranked(position: int) -> Feature:
        feature, values = data.features[position], data.amounts(position)[order]
        if feature.levels or feature.as_levels or feature.constant:
            return feature
        X[order, position] = periods.percentiles(periods.ranks(values))
        by_period = only_tells_period(values, periods)
        constant, codes = by_period and not np.isnan(values).any(), [feature.own(code) for code in feature.codes]
        return Ranked(feature.name, "number", constant=constant, by_period=by_period, unranked=codes)

    features = in_parallel(ranked, range(len(data.features)))
    means = periods.sums((data.y * data.weights)[order]) / periods.sums(data.weights[order])
    target = replace(Compared(**vars(data.target)), span_of_means=span_of_means(means, data.y.std()))
    if how == "rank":
        y[order] = periods.percentiles(periods.ranks(data.y[order]))
        return replace(data, features=features, X=X, y=y, target=replace(target, unit=""))
    y[order] = data.y[order] - means[periods.period]
    return replace(data, features=features, X=X, y=y, target=target)


def only_tells_period(values: np.ndarray, periods: Periods) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values) and not periods.varies(values).any())


def _periods(data: Dataset) -> Periods:
    if data.time is None or "time" in data.found:
        raise InputError(fact("relative.needs_time"))
    if data.target.classes:
        raise InputError(fact("relative.needs_number", target=data.target.name, task=data.target.task))
    periods = Periods.of(data.time)
    if not Design(data, 0).is_panel:
        raise InputError(fact("relative.needs_panel", rows=len(data), periods=len(periods), least=PANEL_ROWS))
    if not periods.varies(data.y[periods.order]).any():
        raise InputError(fact("relative.target_is_flat", target=data.target.name))
    return periods
