"""Turning the target column into a task and the values to predict."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.columns import TRUE_WORDS, Column
from featrank.data.feature import are_years
from featrank.errors import InputError, unknown
from featrank.facts import Fact, fact
from featrank.objective import Task

# Boosting fits one tree per class and round, so time grows with the classes.
MAX_CLASSES = 200
# Whole numbers with no more values than this may well be codes.
_MAX_CLASS_CODES = 12


@dataclass(frozen=True)
class Target:
    name: str
    task: Task
    classes: list[str] = field(default_factory=list)  # binary: the negative, then the positive
    unit: str = ""
    is_year: bool = False
    codes: list[str] = field(default_factory=list)  # of the classes, which differ where a file has value labels
    sentinels: list[float] = field(default_factory=list)  # values such as −999, whose rows are left out
    exposure: str = ""  # of a count, the column that it is counted over
    # Of a duration: the column that tells how it ended, the code of the event, and the other codes.
    event: str = ""
    ending: str = ""
    censored: list[str] = field(default_factory=list)
    horizon: float = 0.0  # the time by which the chance of the event is given

    @property
    def counts_events(self) -> bool:
        """Whether `y` holds each row's number of events: its count, or 1 if its duration ended in the event."""
        return self.task in ("count", "survival")


def encode_target(column: Column, asked: str, positive: str | None) -> tuple[Target, np.ndarray, Fact | None]:
    """Return the target, its values (class positions for classes), and a hint. `asked` is the key `task`."""
    name, values = column.name, column.values
    distinct = np.unique(values)
    if len(distinct) < 2:
        raise InputError(fact("data.target_constant", target=name, value=column.label(distinct[0])))
    task = asked
    if task == "auto":
        task = "binary" if len(distinct) == 2 else "multiclass" if column.levels or column.has_kinds else "regression"
    if task == "regression":
        if column.levels:
            raise InputError(fact("data.target_words", target=name, examples=column.levels[:3]))
        if positive is not None:
            raise InputError(fact("data.positive_of_number", target=name))
        hint, is_date = None, column.kind == "date"
        if is_date:
            hint = fact("data.target_date", target=name)
        elif asked == "auto" and len(distinct) <= _MAX_CLASS_CODES and not (distinct % 1).any():
            hint = fact("data.target_codes", target=name, count=len(distinct))
        is_year = not is_date and are_years(name, distinct)
        return Target(name, "regression", [], "d" if is_date else column.unit, is_year), values.astype(float), hint
    if len(distinct) > MAX_CLASSES or len(distinct) > max(2, len(values) / 2):
        counts = {"count": len(distinct), "rows": len(values), "limit": MAX_CLASSES}
        raise InputError(fact("data.too_many_classes", target=name, why=next(iter(column.warnings), None), **counts))
    if task == "binary" and len(distinct) > 2 and positive is None:
        raise InputError(fact("data.not_binary", target=name, count=len(distinct)))
    labels, codes = ({value: text(value) for value in distinct} for text in (column.label, column.code))
    if len(distinct) == 2 or positive is not None:
        chosen = positive_value(codes if positive is None or positive in codes.values() else labels, values, positive)
        other = next(value for value in distinct if value != chosen)
        classes, coded = (
            [texts[other] if len(distinct) == 2 else f"≠ {texts[chosen]}", texts[chosen]] for texts in (labels, codes)
        )
        return Target(name, "binary", classes, codes=coded), (values == chosen).astype(float), None
    order = sorted(distinct, key=lambda value: codes[value].casefold()) if column.levels else list(distinct)
    positions = np.argsort(order)[np.searchsorted(distinct, values)]
    classes, coded = ([texts[value] for value in order] for texts in (labels, codes))
    return Target(name, "multiclass", classes, codes=coded), positions.astype(float), None


def class_meaning(label: str) -> str:
    """One spelling for labels that mean the same: 1, 1.0, True and yes."""
    word = label.strip().lower().removesuffix(".0")
    return "yes" if word in TRUE_WORDS | {"1"} else "no" if word in ("false", "no", "n", "0") else word


def positive_value(labels: dict[float, str], values: np.ndarray, given: str | None) -> float:
    wanted = class_meaning(given or "yes")
    for matches in (lambda label: label == given, lambda label: class_meaning(label) == wanted):
        if found := [value for value, label in labels.items() if matches(label)]:
            return found[0]
    if given is not None:
        raise unknown("class", given, labels.values(), key="positive")
    return min(sorted(labels, key=labels.__getitem__, reverse=True), key=lambda value: (values == value).sum())


def positive_rows(y: Any) -> np.ndarray:
    """Which rows of a bare binary target are positive, by the rule for a table's."""
    codes, distinct = pd.factorize(pd.Series(np.asarray(y).ravel()))
    if len(distinct) != 2 or (codes < 0).any():
        raise InputError(fact("data.y_not_binary", count=len(distinct), missing=(codes < 0).sum()))
    return codes == positive_value({code: str(value) for code, value in enumerate(distinct)}, codes, None)


def auc_cut(y: np.ndarray, threshold: float | None) -> float:
    """Where a continuous target is cut: at `threshold`, or as near the median as leaves rows on both sides."""
    if threshold is None:
        median = float(np.median(y))
        return median if median < y.max() else float(y[y < median].max())
    if not y.min() <= threshold < y.max():
        raise InputError(fact("data.cut_outside", cut=threshold, low=y.min(), high=y.max()))
    return threshold
