"""Turning the target column into a task and the values to predict."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.columns import TRUE_WORDS, Column
from featrank.errors import InputError, unknown
from featrank.objective import Task
from featrank.params.model import Params
from featrank.words import listed, number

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


def encode_target(column: Column, params: Params) -> tuple[Target, np.ndarray, str | None]:
    """Return the target, its values (class positions for classes), and a hint for the user."""
    name, values = column.name, column.values
    distinct = np.unique(values)
    if len(distinct) < 2:
        raise InputError(
            f"The target “{name}” has one value, {column.label(distinct[0])}, so there is nothing to explain. "
            "Set `target` to a column that varies."
        )
    task = params.task
    if task == "auto":
        task = "binary" if len(distinct) == 2 else "multiclass" if column.levels else "regression"
    if task == "regression":
        if column.levels:
            raise InputError(
                f"The target “{name}” holds words such as {listed(column.levels, 3)}, so `task` cannot be "
                "regression. Leave `task` out, or list the words that mean “missing” in `na_values`."
            )
        if params.positive is not None:
            raise InputError(f"`positive` needs a binary target, and “{name}” is a number. Use `auc_threshold`.")
        coded = params.task == "auto" and len(distinct) <= _MAX_CLASS_CODES and not (distinct % 1).any()
        hint = (
            f"“{name}” has {len(distinct)} whole values and is treated as a number. If they are classes, set "
            "`task: multiclass`."
        )
        unit = "days since 1970" if column.kind == "date" else column.unit
        return Target(name, task, unit=unit), values.astype(float), hint if coded else None
    if len(distinct) > MAX_CLASSES or len(distinct) > max(2, len(values) / 2):
        why = f" {column.warnings[0].capitalize()}." if column.warnings else ""
        raise InputError(
            f"The target “{name}” has {len(distinct):,} classes in {len(values):,} rows. The limit is "
            f"{MAX_CLASSES}, and half the rows.{why} Merge rare classes, or set another `target` or `task`."
        )
    if task == "binary" and len(distinct) > 2 and params.positive is None:
        raise InputError(
            f"The target “{name}” has {len(distinct)} values, so `task` cannot be binary. Leave `task` out, or "
            "set `positive` to the class to tell from the rest."
        )
    labels = {value: column.label(value) for value in distinct}
    if len(distinct) == 2 or params.positive is not None:
        positive = _positive(labels, values, params.positive)
        rest = [label for value, label in labels.items() if value != positive]
        negative = rest[0] if len(rest) == 1 else f"not {labels[positive]}"
        return Target(name, "binary", [negative, labels[positive]]), (values == positive).astype(float), None
    order = sorted(distinct, key=lambda value: labels[value].casefold()) if column.levels else list(distinct)
    positions = np.argsort(order)[np.searchsorted(distinct, values)]
    return Target(name, task, [labels[value] for value in order]), positions.astype(float), None


def class_meaning(label: str) -> str:
    """One spelling for labels that mean the same: 1, 1.0, True and yes."""
    word = label.strip().lower().removesuffix(".0")
    return "yes" if word in TRUE_WORDS | {"1"} else "no" if word in ("false", "no", "n", "0") else word


def _positive(labels: dict[float, str], values: np.ndarray, given: str | None) -> float:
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
        raise InputError(
            f"`y` must have two values and none missing, and has {len(distinct)} values and {(codes < 0).sum()} "
            "missing."
        )
    return codes == _positive({code: str(value) for code, value in enumerate(distinct)}, codes, None)


def auc_cut(y: np.ndarray, threshold: float | None) -> float:
    """Where a continuous target is cut: at `threshold`, or as near the median as leaves rows on both sides."""
    if threshold is None:
        median = float(np.median(y))
        return median if median < y.max() else float(y[y < median].max())
    if not y.min() <= threshold < y.max():
        raise InputError(
            f"`auc_threshold` is {threshold:g}, which leaves no row "
            f"{'above' if threshold >= y.max() else 'at or below'} it: the target runs from {number(y.min())} to "
            f"{number(y.max())}. Choose a value between those."
        )
    return threshold
