"""Cross-fitted models in which each fold has columns of its own."""

from dataclasses import dataclass

import numpy as np

from featrank.design import Design
from featrank.design.partitions import Split
from featrank.design.uncertainty import CROSS_FIT_ALLOWANCE
from featrank.models.boosting import FoldFit, cautious, cross_fit
from featrank.models.score import RANK_IC, Score, row_losses, score
from featrank.threads import in_parallel


@dataclass(frozen=True)
class Fits:
    """A model for each of some folds."""

    design: Design
    columns: list[np.ndarray]
    fits: list[FoldFit]

    @classmethod
    def of(cls, design: Design, splits: list[Split], columns: list[list[int]]) -> "Fits":
        data, kept = design.data, [np.array(sorted(each), int) for each in columns]
        fits = in_parallel(
            lambda k: cross_fit(data.keep(kept[k]), [splits[k]], cautious(data), design.seed)[0], range(len(splits))
        )
        return cls(design, kept, fits)

    @property
    def score(self) -> Score:
        splits, margins = [fit.split for fit in self.fits], [fit.margins for fit in self.fits]
        return score(self.design.data, splits, margins, self.design.scored_on)

    def is_beaten_by(self, other: "Fits") -> bool:
        """Whether `other`, on the same rows, is better by more than chance."""
        tally, by_ic = self.design.tally(1), other.score.metric == RANK_IC
        for ours, theirs in zip(self.fits, other.fits, strict=True):
            rows = ours.split.test
            lost, won = (row_losses(self.design.data, rows, fit.margins, by_ic=by_ic) for fit in (ours, theirs))
            tally.add(rows, (lost - won)[:, None])
        gain = tally.estimate(CROSS_FIT_ALLOWANCE)
        return bool(gain.mean[0] > gain.margin[0])
