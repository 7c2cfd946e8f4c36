"""What the evidence's figures settle: which signals lead, which are steady, and which act only with a partner."""

import numpy as np

from featrank.methods.evidence import EvidenceResult

# Chance seldom moves a figure by this many standard errors.
_CLEAR_ERRORS = 2
# The line is drawn at a quarter of the mean importance. One stretch is noisy, so it must lie well to one side.
_STEADY_SHARE, _LINE, _UNSTEADY_SHARE = 0.5, 0.25, 0.125
_PAIR_P = 0.001


def clearly_ahead(result: EvidenceResult, units: list[str]) -> int:
    """How many of these signals come before the last one whose share is clearly less than that of the one above."""
    shares, errors = result.table.groupby("unit")[["share", "share_se"]].first().loc[units].to_numpy().T
    is_clear = shares[:-1] - shares[1:] > _CLEAR_ERRORS * np.hypot(errors[:-1], errors[1:])
    return max((place for place, clear in enumerate(is_clear, 1) if clear), default=0)


def steadiness(result: EvidenceResult, units: list[str]) -> dict[str, list[str]]:
    """Those of `units` that are clearly `steady` over the stretches, and those that are clearly `unsteady`."""
    assert result.over_time is not None and result.over_time_errors is not None
    rises, errors = result.over_time.loc[units], result.over_time_errors.loc[units]
    means = rises.mean(axis=1)
    # Not by `heldout_low`, whose interval is wide just where a feature is unsteady.
    has_importance = means > _CLEAR_ERRORS * (errors**2).sum(axis=1) ** 0.5 / rises.shape[1]
    found = rises.index[has_importance & rises.index.isin(result.table.query("verdict != 'no_evidence'")["unit"])]
    shares, errors = (each.loc[found].div(means[found], axis=0) for each in (rises, errors))
    is_clear = (shares - _LINE).abs() > _CLEAR_ERRORS * errors
    return {
        "steady": found[(is_clear & (shares > _STEADY_SHARE)).all(axis=1)].tolist(),
        "unsteady": found[(is_clear & (shares < _UNSTEADY_SHARE)).any(axis=1)].tolist(),
    }


def partner_of(result: EvidenceResult, name: str) -> str | None:
    """The feature beside which this one surely tells much more than it does alone."""
    row = result.table.loc[name]
    return row["partner"] if row["p_pair"] < _PAIR_P and row["in_pair"] > 2 * row["alone"] else None
