"""The codes of each column, such as −999: those of `special_values`, and those that are plain to see."""

from dataclasses import replace

import numpy as np
import pandas as pd

from featrank.data.account import codes_fact, merged
from featrank.data.columns import Column
from featrank.data.dataset import Dataset
from featrank.data.dates import date_label
from featrank.data.feature import Feature, as_stored
from featrank.data.roles import matching
from featrank.data.sentinels import sentinels
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.model import Params
from featrank.threads import in_parallel

Given = dict[str, list[str]] | list[str]


def by_column(given: Given, names: list[str]) -> dict[str, list[str]]:
    """The codes of each column that `special_values` names. An empty list says that the column has none."""
    named: dict[str, list[str]] = {}
    for pattern, codes in given.items() if isinstance(given, dict) else ():
        for name in matching([pattern], names, "special_values"):
            named.setdefault(name, []).extend(codes)
    return named


def target_codes(column: Column, params: Params, names: list[str]) -> list[float]:
    """The codes of a target that is a number. Among classes, a code is one more class."""
    if params.task in ("binary", "multiclass") or column.name in matching(params.categorical, names, "categorical"):
        return []
    given = by_column(params.special_values, names).get(column.name)
    return [] if given == [] else sentinels(column, beyond_doubt=True)


def with_codes(data: Dataset, columns: list[Column], given: Given) -> Dataset:
    """`data` with the codes that its numbers and dates hold, and a note on each. `columns` are its features as read."""
    named, declared = by_column(given, data.reading.names), special_codes(data, given)
    plain = in_parallel(lambda column: [] if named.get(column.name) == [] else sentinels(column), columns)
    features, notes, told = [], dict(data.reading.column_notes), []
    for feature, column, values, own, found in zip(data.features, columns, data.X.T, declared, plain, strict=True):
        present = {code: value for code, value in own.items() if not feature.levels and (values == value).any()}
        found = [code for code in found if as_stored(feature, code) not in present.values()]
        if present:
            notes[feature.name] = [*notes[feature.name], fact("columns.special", column=feature.name, codes=[*present])]
        if found:
            told.append(codes_fact("columns.codes", column, found))
            notes[feature.name] = [*notes[feature.name], told[-1]]
        features.append(replace(feature, codes=sorted({*present.values(), *(as_stored(feature, c) for c in found)})))
    reading = replace(data.reading, column_notes=notes, scope=data.reading.scope + merged(told))
    return replace(data, features=features, reading=reading)


def special_codes(data: Dataset, given: Given) -> list[dict[str, float]]:
    """For each feature: a code as it is written → its value in X. A list holds for every column that it suits."""
    named, found = by_column(given, data.reading.names), []
    for feature in data.features:
        values: dict[float, str] = {}
        for code in named.get(feature.name, []) if isinstance(given, dict) else given:
            if (value := stored_code(feature, code)) is not None:
                values.setdefault(value, code)
            elif isinstance(given, dict) and feature.name in given and not feature.levels:
                raise InputError(fact("information.unfit_code", feature=feature.name, code=code))
        for value in feature.codes:
            values.setdefault(value, code_label(feature, value))
        found.append({code: value for value, code in values.items()})
    return found


def contrasts_of(data: Dataset, given: dict[str, list[str]]) -> dict[str, tuple[float, float]]:
    """`contrasts` as values of X. Each must be a level of its feature, or lie within its range."""
    found = {}
    for name, texts in given.items():
        feature = data.features[column := data.position(name)]
        seen = np.setdiff1d(data.X[:, column], feature.codes)
        seen, values = seen[~np.isnan(seen)], [stored_code(feature, text) for text in texts]
        for text, value in zip(texts, values, strict=True):
            if (feature.levels or feature.as_levels) and value not in seen:
                raise unknown("level", text, [feature.label(each) for each in seen], key="contrasts")
            if value is None or not len(seen) or not seen[0] <= value <= seen[-1]:
                ends = [feature.label(each) for each in seen[[0, -1] if len(seen) else []]]
                raise InputError(fact("effects.outside", feature=name, given=text, ends=ends))
        start, end = np.array(values, float)
        if np.abs(seen - start).argmin() == np.abs(seen - end).argmin():
            raise InputError(fact("effects.same_values", feature=name))
        found[feature.name] = start, end
    return found


def code_label(feature: Feature, value: float) -> str:
    own = feature.own(value)
    return date_label(round(own)) if feature.kind == "date" else f"{own:.15g}"


def stored_code(feature: Feature, code: str) -> float | None:
    number = _number(code)
    if feature.levels:
        if code in feature.levels:
            return feature.levels.index(code)
        return next((k for k, level in enumerate(feature.levels) if _number(level) == number), None)
    if feature.kind == "date":
        moment = pd.to_datetime(code, format="ISO8601", errors="coerce")
        number = np.nan if pd.isna(moment) else moment.timestamp() / 86_400
    return as_stored(feature, number) if np.isfinite(number) else None


def _number(text: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return np.nan
