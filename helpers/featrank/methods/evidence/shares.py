"""The signals' shares of the target, on the rows and in the terms of the search that found them."""

import numpy as np
import pandas as pd

from featrank.additive.shares import Game
from featrank.additive.targets import normal_scores, outputs
from featrank.methods.evidence.units import Units
from featrank.signals import Signals

# Each set of absorbed players costs a Gram matrix. Any further one plays with the terms of its common levels.
_MOST_ABSORBED = 3


def with_shares(table: pd.DataFrame, units: Units, signals: Signals, *, of_ranks: bool) -> pd.DataFrame:
    """Add `share` with its interval, and `adds`. With `of_ranks` they are of the target's normal scores."""
    table = table.assign(**dict.fromkeys(["share", "share_low", "share_high", "share_se", "adds"], np.nan))
    players = table.index[table["verdict"] == "signal"].difference(units.leaks).tolist()
    if not players:
        return table
    candidates, data = signals.search.candidates, signals.search.candidates.data
    absorbed = [unit for unit in units.controls if candidates.is_lumped(unit)]
    absorbed += [unit for unit in players if candidates.is_absorbable(unit)][:_MOST_ABSORBED]
    inside = [unit for unit in (*units.controls, *players) if unit not in absorbed]
    game = Game(
        candidates.design,
        [target.of(data) for target in ([normal_scores(data)] if of_ranks else outputs(data))],
        [*candidates.blocks(inside), *signals.search.products([*units.controls, *players])],
        tuple(units.members[unit][0] for unit in absorbed),
        [units.members[unit] for unit in players],
    )
    shares = game.shares()
    ends = np.clip([shares.mean - shares.margin, shares.mean + shares.margin], 0, 1)
    adds = game.adds(np.argsort(-shares.mean, kind="stable").tolist())
    table.loc[players, ["share", "share_low", "share_high", "share_se", "adds"]] = np.c_[
        shares.mean, ends.T, shares.error, adds
    ]
    return table
