"""`special_values`: the user's codes, such as −999, as values of X."""

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature, as_stored
from featrank.data.roles import matching
from featrank.errors import InputError, unknown
from featrank.facts import fact


def special_codes(data: Dataset, given: dict[str, list[str]] | list[str]) -> list[dict[str, float]]:
    """For each feature: a code as the user wrote it → its value in X. A list holds for every column that it suits."""
    by_column: dict[str, list[str]] = {}
    for pattern, codes in given.items() if isinstance(given, dict) else ():
        for name in matching([pattern], data.reading.columns["column"].tolist(), "special_values"):
            by_column.setdefault(name, []).extend(codes)
    found = []
    for feature in data.features:
        values: dict[float, str] = {}
        for code in by_column.get(feature.name, []) if isinstance(given, dict) else given:
            if (value := _stored(feature, code)) is not None:
                values.setdefault(value, code)
            elif isinstance(given, dict) and feature.name in given and not feature.levels:
                raise InputError(fact("information.unfit_code", feature=feature.name, code=code))
        found.append({code: value for value, code in values.items()})
    return found


def contrasts_of(data: Dataset, given: dict[str, list[str]]) -> dict[str, tuple[float, float]]:
    """`contrasts` as values of X. Each must be a level of its feature, or lie within its range."""
    found = {}
    for name, texts in given.items():
        feature = data.features[column := data.position(name)]
        seen = np.setdiff1d(data.X[:, column], feature.codes)
        seen, values = seen[~np.isnan(seen)], [_stored(feature, text) for text in texts]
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


def _stored(feature: Feature, code: str) -> float | None:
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
