"""Giving each column its role, from what the user said and from what the column holds."""

import re
from collections.abc import Sequence

from featrank.data.columns import Column
from featrank.data.identifiers import why_not_a_feature
from featrank.data.reading.raw import Header
from featrank.errors import InputError, unknown
from featrank.params.model import Params

ROLE_KEYS = ("target", "time", "group", "weight", "fold")


def matching(patterns: Sequence[str], names: Sequence[str], key: str) -> list[str]:
    """The columns that a key's names and `*` patterns stand for. A name that exists is never a pattern."""
    known, found = set(names), set()
    for pattern in (pattern if pattern in known else pattern.strip() for pattern in patterns):
        if pattern in known:
            found.add(pattern)
            continue
        wildcard = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.DOTALL)
        if not (matches := set(filter(wildcard.fullmatch, names))):
            raise unknown("column", pattern, names, key=key)
        found |= matches
    return [name for name in names if name in found]


def special_columns(params: Params, names: list[str]) -> dict[str, str]:
    """Role → the column that the user gave it."""
    if isinstance(params.target, list) or params.by:
        raise InputError("A list of targets, or `by`, makes several runs. Use `featrank run` or `featrank.run`.")
    special = {key: name.strip() for key in ROLE_KEYS if (name := getattr(params, key)) is not None}
    for key, name in special.items():
        if name not in names:
            raise unknown("column", name, names, fix=f"Set `{key}` to one of the table's columns.")
        # Folds by group or by period are a fair wish; any other double role is a slip.
        other = next(role for role in special if special[role] == name)
        if other != key and not (key == "fold" and other in ("time", "group")):
            raise InputError(f"“{name}” is both `{other}` and `{key}`. Give each its own column.")
    if params.gap and "time" not in special:
        raise InputError("`gap` counts periods of `time`, and no `time` is set. Set `time`, or leave `gap` out.")
    if isinstance(params.na_values, dict):
        for name in params.na_values.keys() - set(names):
            raise unknown("column", name, names, key="na_values")
    return special


def reasons_to_drop(
    columns: list[Column], header: Header, params: Params, model_columns: list[str] | None
) -> dict[str, str]:
    """Column → why it is no feature, for those of `columns` that are left out."""
    dropped = set(matching(params.drop, header.names, "drop"))
    chosen = set(header.names if params.features is None else matching(params.features, header.names, "features"))
    insisted = {*(params.features or []), *matching(params.categorical, header.names, "categorical")}
    needed = set(model_columns or [])
    reasons = {}
    for column in columns:
        name = column.name
        if name in dropped:
            reason = "named in `drop`"
        elif name not in chosen:
            reason = "not in `features`"
        elif model_columns is not None and name not in needed:
            reason = "not an input of the model"
        elif name in needed:
            reason = None
        elif name in params.where:
            reason = f"“{params.where[name]}” in all of this run's rows"
        elif column.missing == len(column.values):
            reason = "empty"
        elif name in insisted:
            reason = None
        elif reason := why_not_a_feature(column, name in header.unnamed and name == header.names[0]):
            reason += "; name it in `features` or `categorical` to keep it"
        if reason:
            reasons[name] = reason
    return reasons


def units(params: Params, names: list[str]) -> dict[str, list[int]]:
    """What is judged as one: each of `feature_groups`, and each other feature alone, with their positions."""
    position = {name: place for place, name in enumerate(names)}
    owner: dict[str, str] = {}
    for group, patterns in params.feature_groups.items():
        members = matching(patterns, names, "feature_groups")
        if group in position and group not in members:
            raise InputError(f"The feature group “{group}” has the name of another feature. Rename the group.")
        for name in members:
            if owner.setdefault(name, group) != group:
                raise InputError(
                    f"“{name}” is in both “{owner[name]}” and “{group}” of `feature_groups`. Keep it in one."
                )
    grouped: dict[str, list[int]] = {}
    for name in names:
        grouped.setdefault(owner.get(name, name), []).append(position[name])
    return grouped
