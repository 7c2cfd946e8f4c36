"""Whose levels a run may name. They can be people's addresses, so a column must have earned its place first."""

from featrank.data.roles import matching
from featrank.methods import evidence
from featrank.methods.context import Context


def is_withheld(context: Context, name: str) -> bool:
    """Whether a feature is a category that was neither shown to matter nor put into the selection by the user."""
    data = context.data
    if not data.features[data.position(name)].levels:
        return False
    if name in (*context.controls, *matching(context.params.keep, data.names, "keep"), *context.leaks.reasons):
        return False
    return evidence.compute(context).table.at[name, "verdict"] not in ("signal", "redundant")
