"""A choice of rows that stays right when the table or the parameters change."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.load import MIN_ROWS
from featrank.data.matrix import is_constant
from featrank.data.user_table import user_table
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.fingerprint import Fingerprints, digest
from featrank.params.model import Params

_QUERY_ERRORS = (NameError, SyntaxError, TypeError, ValueError, AttributeError, LookupError, NotImplementedError)


@dataclass(frozen=True)
class Choice:
    """A query is asked again of another table. A mask means nothing there, and is refused."""

    rows: str | Iterable[bool]
    variables: dict[str, Any]  # those that the query names with @
    positions: np.ndarray | None = None
    made_on: str = ""

    @classmethod
    def of(cls, rows: str | Iterable[bool], variables: Mapping[str, Any]) -> "Choice":
        names = re.findall(r"@(\w+)", rows) if isinstance(rows, str) else []
        rows = list(rows) if isinstance(rows, Iterator) else rows
        return cls(rows, {name: variables[name] for name in names if name in variables})

    def within(self, data: Dataset, fingerprints: Fingerprints, frame: pd.DataFrame | None) -> "Choice":
        """The same choice, with its `positions` among the rows of `data`."""
        params, is_query = fingerprints.params, isinstance(self.rows, str)
        table = fingerprints.data if is_query else [fingerprints.table_hash, params.sheet]
        made_on = digest(table, sha256(np.asarray(data.rows).tobytes()).hexdigest())
        positions = self.positions
        if positions is None or made_on != self.made_on:
            if self.made_on and not is_query:
                raise InputError(fact("study.mask_outdated"))
            positions = np.flatnonzero(self._mask(data, params, frame))
        if len(positions) < MIN_ROWS or not data.keep([]).take(positions).varies:
            raise InputError(fact("study.small_subset", rows=len(positions), least=MIN_ROWS))
        return replace(self, positions=positions, made_on=made_on)

    def _mask(self, data: Dataset, params: Params, frame: pd.DataFrame | None) -> np.ndarray:
        mask: Any = self.rows
        if isinstance(mask, str):
            mask = self._answer(mask, data, params, frame)
        elif isinstance(mask, pd.Series):
            mask = _aligned(mask, data, params, frame)
        truths = pd.Series(mask) if np.ndim(mask) == 1 else pd.Series()
        is_boolean = pd.api.types.infer_dtype(truths) == "boolean"
        if not is_boolean or len(truths) not in (len(data), data.reading.rows_in_source):
            raise InputError(fact("study.no_mask", rows=len(data)))
        chosen = truths.to_numpy(bool, na_value=False)
        return chosen if len(chosen) == len(data) else chosen[data.rows]

    def _answer(self, query: str, data: Dataset, params: Params, frame: pd.DataFrame | None) -> Any:
        """pandas' answer. Where it has none, as for “$1,200” > 5, the answer on the values as they were read."""
        columns = data.reading.columns
        dates = columns["column"][columns["kind"] == "date"]
        # A file's dates are text to pandas, and text such as 31/01/2024 does not sort by time.
        orders_dates = frame is None and bool(re.search("[<>]", query)) and any(name in query for name in dates)
        errors = []
        for as_read in (orders_dates, not orders_dates):
            table = user_table(params, frame, data, as_read=as_read)
            if frame is None and (coded := _compared_with_numbers(table, query)):
                table[coded] = user_table(params, frame, data, as_read=True)[coded]
            # Pages show names without the spaces around them, so a query may too.
            stripped = {name.strip(): table[name] for name in table if isinstance(name, str) and name != name.strip()}
            resolvers = [{name: column for name, column in stripped.items() if name not in table}]
            try:
                return table.eval(query, local_dict=self.variables, global_dict={}, resolvers=resolvers)
            except _QUERY_ERRORS as error:
                errors.append(error)
        raise InputError(fact("study.bad_query", query=query, cause=str(errors[0])))


def _compared_with_numbers(table: pd.DataFrame, query: str) -> list[str]:
    """The categories that a query asks for by a number, as it does for the codes behind value labels."""
    names = table.select_dtypes("category").columns
    return [name for name in names if re.search(rf"{re.escape(str(name))}`? *([=!]=|(not )?in)[ \[(-]*\d", query)]


def narrowed(data: Dataset, positions: np.ndarray) -> Dataset:
    """These rows. A feature that the choice has fixed, as `sex == "f"` does, is a constant among them."""
    data = data.take(positions)
    features = [
        replace(each, constant=is_constant(values)) for each, values in zip(data.features, data.X.T, strict=True)
    ]
    if all(feature.constant for feature in features):
        raise InputError(fact("data.nothing_varies", names=data.names))
    return replace(data, features=features)


def _aligned(mask: pd.Series, data: Dataset, params: Params, frame: pd.DataFrame | None) -> pd.Series:
    """The mask's value for each row of `data`, by the index of the user's table."""
    if isinstance(frame, pd.DataFrame) and mask.index.equals(frame.index):  # labels may repeat
        return mask.iloc[data.rows]
    index = user_table(params, frame, data).index
    if mask.index.equals(index):
        return mask
    if mask.index.is_unique and mask.index.nlevels == index.nlevels and index.isin(mask.index).all():
        return mask.loc[index]
    if mask.index.equals(pd.RangeIndex(len(data))):  # made from `data().frame()`
        return mask
    raise InputError(fact("study.unaligned_mask"))
