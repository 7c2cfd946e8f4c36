"""Giving each column its role, from what the user said and from what the column holds."""

from collections.abc import Sequence

from featrank.data.columns import Column
from featrank.data.identifiers import why_not_a_feature
from featrank.data.reading.options import wildcard
from featrank.data.reading.raw import Header
from featrank.errors import InputError, unknown
from featrank.facts import Fact, fact
from featrank.params.model import Params

ROLE_KEYS = ("target", "time", "group", "weight", "fold", "event", "exposure")
_DEFAULT_TARGET = Params.model_fields["target"].default

# The reasons for leaving a column out that say nothing of what it holds.
BY_CHOICE = ("columns.in_drop", "columns.not_in_features", "columns.not_in_model")


def matching(patterns: Sequence[str], names: Sequence[str], key: str) -> list[str]:
    """The columns that a key's names and `*` patterns stand for. A name that exists is never a pattern."""
    known, found = set(names), set()
    for pattern in (pattern if pattern in known else pattern.strip() for pattern in patterns):
        if pattern in known:
            found.add(pattern)
            continue
        if not (matches := set(filter(wildcard(pattern).fullmatch, names))):
            raise unknown("column", pattern, names, key=key)
        found |= matches
    return [name for name in names if name in found]


def special_columns(params: Params, names: list[str], elsewhere: Fact | None) -> dict[str, str]:
    """Role → the column that the user gave it. `elsewhere` says where else a missing one may be."""
    if isinstance(params.target, list) or params.by:
        raise InputError(fact("data.several_runs"))
    special = {key: name.strip() for key in ROLE_KEYS if (name := getattr(params, key)) is not None}
    for key, name in special.items():
        if name not in names:
            if key == "target" and name == _DEFAULT_TARGET and name not in map(str.casefold, names):
                raise InputError(fact("data.no_target", default=name, known=names, elsewhere=elsewhere))
            raise unknown("column", name, names, fix=fact("data.set_to_column", key=key, elsewhere=elsewhere))
        # Folds by group or by period are a fair wish; any other double role is a slip.
        other = next(role for role in special if special[role] == name)
        if other != key and not (key == "fold" and other in ("time", "group")):
            raise InputError(fact("data.two_roles", column=name, first=other, second=key))
    for key in ("controls", "keep"):
        for role, name in special.items():
            if name in getattr(params, key):
                raise InputError(fact("data.role_and_feature", column=name, role=role, key=key))
    if (refusal := _unfit_for_task(params)) is not None:
        raise InputError(refusal)
    if params.gap and "time" not in special:
        raise InputError(fact("data.gap_without_time"))
    if isinstance(params.na_values, dict):
        for name in params.na_values.keys() - set(names):
            raise unknown("column", name, names, key="na_values")
    return special


def _unfit_for_task(params: Params) -> Fact | None:
    asked = f"task: {params.task}" if params.task != "auto" else "event" if params.event else "exposure"
    if params.task == "survival" and params.event is None:
        return fact("events.needs_event", key=asked)
    if params.horizon is not None and params.event is None:
        return fact("events.needs_event", key="horizon")
    task = params.task if params.task != "auto" else "survival" if params.event else "count" * bool(params.exposure)
    of_numbers = ["relative", "auc_threshold"]
    unfit = {"survival": ["exposure", *of_numbers], "count": ["event", "positive", *of_numbers]}
    given = (key for key in unfit.get(task, ["event", "exposure"]) if getattr(params, key) is not None)
    return next((fact("events.unfit_key", key=key, asked=asked) for key in given), None)


def reasons_to_drop(
    columns: list[Column], header: Header, params: Params, model_columns: list[str] | None
) -> dict[str, Fact]:
    """Column → why it is no feature, for those of `columns` that are left out."""

    def named_in(key: str) -> set[str]:
        patterns = [name for name in getattr(params, key) if name in header.names or name not in params.feature_groups]
        return set(matching(patterns, header.names, key))

    kept = named_in("controls") | named_in("keep")
    by_name = {name.strip(): key for key in ("keep", "controls") for name in getattr(params, key)}
    # A column's own name counts for more than a pattern.
    dropped = {name for name in named_in("drop") if name not in by_name or name in params.drop}
    chosen = kept | (set(header.names) if params.features is None else named_in("features"))
    insisted = {*(params.features or []), *named_in("categorical"), *kept}
    needed, where = set(model_columns or []), {name.strip() for name in params.where}

    def reason(column: Column) -> str | None:
        name = column.name
        if name in dropped:
            return "columns.in_drop"
        if name not in chosen:
            return "columns.not_in_features"
        if model_columns is not None:
            return None if name in needed else "columns.not_in_model"
        if name in where and name not in kept:
            return "columns.in_where"
        if column.missing == len(column.values):
            return "columns.empty"
        unnamed_first = name in header.unnamed and name == header.names[0]
        return None if name in insisted else why_not_a_feature(column, unnamed_first)

    reasons = {column.name: fact(kind, columns=[column.name]) for column in columns if (kind := reason(column))}
    for name in (name for name in by_name if name in reasons):
        raise InputError(fact("data.cannot_stay", column=name, key=by_name[name], why=reasons[name]))
    return reasons


def units(params: Params, names: list[str]) -> dict[str, list[int]]:
    """What is judged as one: each of `feature_groups`, and each other feature alone, with their positions."""
    position = {name: place for place, name in enumerate(names)}
    owner: dict[str, str] = {}
    for group, patterns in params.feature_groups.items():
        members = matching(patterns, names, "feature_groups")
        if group in position and group not in members:
            raise InputError(fact("data.group_name_taken", group=group))
        for name in members:
            if owner.setdefault(name, group) != group:
                raise InputError(fact("data.two_groups", column=name, first=owner[name], second=group))
    grouped: dict[str, list[int]] = {}
    for name in names:
        grouped.setdefault(owner.get(name, name), []).append(position[name])
    return grouped
