"""Showing the keys in `help` and in completion, for the functions that take them as `**keys`."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from featrank.params.model import KEYS, Params

Function = TypeVar("Function", bound=Callable[..., Any])

MEANINGS = {
    "params": "A params file to start from.",
    "data": "A DataFrame, a Polars or Arrow table, a path, or a built-in table such as `demo`.",
    "target": "The column to explain.",
    "name": "The report's title and folder; by default the table's stem.",
    "out": "Results go to `<out>/<name>/`.",
    "language": "`en` or `zh`, for sentences and figures.",
    "task": "`auto`, `regression`, `binary`, `multiclass`, `count` or `survival`.",
    "positive": "The positive class; by default 1, true or yes, else the rarer one. With `event`, its code.",
    "event": "The column that says whether the duration in `target` ended in the event, or was censored.",
    "horizon": "With `event`: the time by which the chance of the event is given; by default the median duration.",
    "exposure": "The column of years, visits or size over which `target` was counted.",
    "auc_threshold": "ROC AUC counts a continuous target as positive above this; by default the median.",
    "features": "The only columns to use. Here and below, names may hold `*`.",
    "drop": "Columns to leave out.",
    "categorical": "Number-coded columns to treat as categories.",
    "time": "The column that orders the rows. Folds and standard errors go by blocks of time.",
    "group": "The column that ties rows together. A group is never both trained on and held out.",
    "weight": "The column that weighs the rows.",
    "fold": "The column that fixes the held-out folds.",
    "structure": "`auto` finds the order and the groups that are not given; `none` takes the rows as they are.",
    "contrasts": "Column → the two values between which its effect is given.",
    "trusted": "Columns that you vouch are no leaks.",
    "controls": "Columns that are always held equal, and never judged.",
    "keep": "Columns that the selection must include.",
    "size": "How many features to select: a number, or the least and the most. It counts `keep`, and not `controls`.",
    "min_iv": "For two classes: the least held-out information value that a selected feature may have.",
    "estimator": "An unfitted estimator, or a name such as `logistic` or `lightgbm`, that scores the selection's sets.",
    "bins": "Column → edges, or groups of levels, in place of the automatic bins.",
    "relative": "`demean` or `rank`: take the target, and rank the features, within each period.",
    "gap": "Periods of `time` left out between training and held-out rows. With 0, the labels' overlap is found.",
    "feature_groups": "Name → columns to judge as one.",
    "by": "One run for each value of this column.",
    "where": "Column → value: use only those rows.",
    "header": "The header's row, from 1, or False for none; by default it is found.",
    "encoding": "The text file's encoding. It is never guessed.",
    "separator": "The text file's separator; by default it is found.",
    "decimal": "The decimal mark, `.` or `,`; by default each column shows it.",
    "day_first": "For dates such as 01/02/2024, where the column does not show it.",
    "sheet": "A workbook's sheet, by name or by position from 1.",
    "na_values": "More values that mean “missing”: a list, or column → list.",
    "special_values": "Codes such as -999 that are no amounts: a list, or column → list. Plain ones are found.",
    "methods": "The stages to run; by default all that suit the table.",
    "xgboost_params": "Settings of the XGBoost model, merged over the defaults.",
    "forest_params": "Settings of the random forest, merged over the defaults.",
    "model": "Your own fitted model, or its path, to explain in place of the XGBoost model.",
    "baseline": "The earlier table, or the value of `time` at which the new rows begin, to say what changed.",
    "shap_rows": "The most rows that SHAP explains.",
    "sample_rows": "The most rows for the forest and for refitted models.",
    "max_rows": "The most rows loaded; a larger table is sampled.",
    "fdr": "The false discovery rate that verdicts hold.",
    "seed": "The same seed gives the same tables.",
}


def takes_keys(function: Function) -> Function:
    """Put the keys in place of `**keys` in the function's signature, and their meanings after its docstring."""
    signature = inspect.signature(function)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    # The defaults of `name` and `methods` depend on the table.
    defaults = Params().model_dump(exclude={"name", "methods"})
    keys = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(key))
        for key in KEYS
        if key not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *keys])  # type: ignore[attr-defined]
    meanings = "\n".join(f"{key}\n    {MEANINGS[key]}" for key in KEYS)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOther Parameters\n----------------\n{meanings}"
    return function
