"""What every method returns."""

from dataclasses import dataclass

import pandas as pd

from featrank.models.score import Score


@dataclass(frozen=True)
class Result:
    table: pd.DataFrame  # one row per feature, indexed by its name
    lead: str | None  # the column that ranks the features, if any does
    rows: int  # how many rows it rests on
    score: Score | None  # of the model that it reads
