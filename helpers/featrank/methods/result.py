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

    def flags(self) -> dict[str, list[str]]:
        """Flag → the features that get it in feature_importances.csv."""
        return {}

    def files(self) -> dict[str, pd.DataFrame]:
        """File name → table, for the `files` that its stage declares. The index is not written."""
        return {}
