"""A choice of rows that stays right when the table or the parameters change."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.fingerprint import Fingerprints, digest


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
        return cls(rows, {name: variables[name] for name in names if name in variables})

    def within(self, data: Dataset, fingerprints: Fingerprints, frame: pd.DataFrame | None) -> "Choice":
        """The same choice, with its `positions` among the rows of `data`."""
        is_query = isinstance(self.rows, str)
        table = fingerprints.data if is_query else [fingerprints.table_hash, fingerprints.params.sheet]
        made_on = digest(table, len(data))
        if made_on == self.made_on:
            return self
        if self.made_on and not is_query:
            raise InputError(fact("study.mask_outdated"))
        positions = np.flatnonzero(data.frame().eval(self.rows) if is_query else self.rows)
        return replace(self, positions=positions, made_on=made_on)
