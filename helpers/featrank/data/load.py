"""From a source's cells to a Dataset: which rows count, and which columns are features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from featrank.data import account
from featrank.data.columns import Column
from featrank.data.dataset import Dataset
from featrank.data.events import encode_events, likely_keys
from featrank.data.feature import POOLED, Feature
from featrank.data.identifiers import has_id_name
from featrank.data.kinds import typed_columns
from featrank.data.matrix import encode_features
from featrank.data.reading.gathering import RawTable, gather
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Header
from featrank.data.reading.source import opened
from featrank.data.roles import BY_CHOICE, matching, reasons_to_drop, special_columns
from featrank.data.rows import count_duplicates, without_clutter
from featrank.data.special_values import target_codes, with_codes
from featrank.data.target import encode_target
from featrank.errors import InputError, unknown
from featrank.facts import Fact, fact
from featrank.params.model import Params

# With fewer rows nothing can be held out.
MIN_ROWS = 6
# Each dropped column that is kept for the search for ties costs eight bytes a row.
_MOST_LABELS = 8


@dataclass(frozen=True)
class Read:
    """A table's columns, before any row or column is chosen."""

    header: Header
    special: dict[str, str]  # role → column
    raw: RawTable
    columns: dict[str, Column]
    positions: np.ndarray  # of the columns' rows among the source's
    notes: list[Fact]


def load(params: Params, frame: pd.DataFrame | None = None, model_columns: list[str] | None = None) -> Dataset:
    """Read and prepare the table. `model_columns` are the inputs of the user's own model, if there is one."""
    return dataset_of(read_columns(params, frame), params, model_columns)


def read_columns(params: Params, frame: pd.DataFrame | None, may_lack: Sequence[str] = ()) -> Read:
    options = ReadOptions.of(params)
    with opened(params.data, frame, options) as source:
        header = source.header
        special = special_columns(params, [*header.names, *may_lack], source.elsewhere)
        raw = gather(source, params)
    cells, is_data, clutter = without_clutter(raw.cells, is_whole=not raw.is_sample)
    if not len(cells):
        raise InputError(fact("reading.no_rows"))
    columns = typed_columns(cells, options, source)
    return Read(header, special, raw, columns, raw.positions[is_data], [*source.notes, *clutter])


def dataset_of(
    read: Read, params: Params, model_columns: list[str] | None, judged: dict[str, Column] | None = None
) -> Dataset:
    """`judged` are the columns on the rows that decide which are features, if not all rows do."""
    header, special, raw, every_row = read.header, read.special, read.raw, read.columns
    codes = target_codes(every_row[special["target"]], params, header.names)
    rows, left_out = _usable_rows(every_row, special, codes)
    columns = dict(every_row) if rows.all() else {name: column.take(rows) for name, column in every_row.items()}
    roles = {name: role for role, name in reversed(special.items())}
    for name in matching(params.categorical, header.names, "categorical"):
        if roles.get(name, "target") == "target":
            columns[name] = replace(columns[name].as_category(), notes=(), warnings=())

    if model_columns is not None:
        # pandas has names of its own for repeats and blanks, and LightGBM puts underscores for spaces.
        spelled = {name.replace(" ", "_"): name for name in columns} | {str(v): k for k, v in header.labels.items()}
        model_columns = [name if name in columns else spelled.get(name, name.strip()) for name in model_columns]
        for name in (name for name in model_columns if name in roles):
            raise InputError(fact("data.role_and_input", column=name, role=roles[name]))
    others = [column for name, column in columns.items() if name not in roles]
    dropped = reasons_to_drop([(judged or columns)[each.name] for each in others], header, params, model_columns)
    used = _features(others, dropped, model_columns)
    if params.model is not None and model_columns is None and params.features:
        # A model without names goes by position, and `features` is the user's one way to give its order.
        order = dict.fromkeys(name for each in params.features for name in matching([each], header.names, "features"))
        places = {name: place for place, name in enumerate(order)}
        used.sort(key=lambda column: places.get(column.name, len(places)))
    features, X, encoding_notes = encode_features([column.named() for column in used])
    if all(feature.constant for feature in features):
        raise InputError(fact("data.nothing_varies", names=[column.name for column in used]))
    if params.task == "count" or special.keys() & {"event", "exposure"}:
        (target, y, spans), hint = encode_events(columns, special, params), None
    else:
        (target, y, hint), spans = encode_target(columns[special["target"]], params.task, params.positive), {}

    in_use = [*used, *(columns[name] for name in roles)]
    remarks = {column.name: account.warnings_on(column, roles.get(column.name)) for column in in_use}
    # A column with neither a name nor a value is padding.
    listed = [c for c in columns.values() if c.name not in header.unnamed or c.missing < len(c.values)]
    column_notes = {}
    for column, name in ((column, column.name) for column in listed):
        # Notes on the reading quote values, which a column that is left out must not show.
        notes = [header.notes.get(name), *([dropped[name]] if name in dropped else column.notes)]
        notes += [*encoding_notes.get(name, []), *remarks.get(name, [])]
        column_notes[name] = [note for note in notes if note] or [account.plain_note(column, roles.get(name))]
    reading = account.Reading(
        # A column with a role has lost the rows in which it is missing, so its gaps are counted before that.
        columns=account.columns_table((every_row[c.name] if c.name in roles else c for c in listed), roles, dropped),
        column_notes=column_notes,
        dropped={name: why for name, why in dropped.items() if name in column_notes},
        rows_in_source=raw.rows_in_source,
        rows_used=len(y),
        # Not in X, where pooled levels make different rows equal.
        duplicate_rows=count_duplicates([*(column.values for column in used), *spans.values()], y),
        scope=_scope(raw, params.where, every_row[target.name], codes),
        notes=[*read.notes, *left_out],
        warnings=[],
        other_question=None if target.counts_events else likely_keys(columns[target.name], used, params),
    )
    per_row = {"rows": read.positions[rows], **_special_values(columns, special), **spans}
    data = Dataset(features, X, replace(target, sentinels=codes), y, reading, gap=params.gap, **per_row)
    data = with_codes(data, used, params.special_values)
    warnings = [hint] if hint else []
    warnings += account.merged(remark for each in remarks.values() for remark in each)
    return replace(data, reading=replace(data.reading, warnings=warnings), labels=_labels(others, features, dropped))


def _labels(others: list[Column], features: list[Feature], dropped: dict[str, Fact]) -> dict[str, np.ndarray]:
    """What X lacks of the columns that could tie rows together. Those that the user left out by choice come last."""
    pooled = {feature.name for feature in features if POOLED in feature.levels}
    unused = [c for c in others if c.name in dropped and (c.kind != "number" or not (c.values[:100] % 1 > 0).any())]
    unused.sort(key=lambda c: c.kind != "date" and not has_id_name(c.name) and dropped[c.name].kind in BY_CHOICE)
    return {c.name: c.values for c in (*unused[:_MOST_LABELS], *(c for c in others if c.name in pooled))}


def _scope(raw: RawTable, where: dict[str, str], target: Column, codes: list[float]) -> list[Fact]:
    scope = [fact("data.where", column=name.strip(), value=value) for name, value in where.items()]
    if raw.is_sample:
        scope.append(fact("data.sampled", count=len(raw.cells), total=raw.rows_matching, whole=raw.unit))
    return [*scope, account.codes_fact("columns.target_codes", target, codes)] if codes else scope


def _usable_rows(
    columns: dict[str, Column], special: dict[str, str], codes: list[float]
) -> tuple[np.ndarray, list[Fact]]:
    keep = ~np.isin(columns[special["target"]].values, codes)
    notes = []
    for role, name in special.items():
        column = columns[name]
        if column.doubt:
            raise InputError(column.doubt)
        if role in ("time", "weight") and column.levels:
            raise InputError(fact(f"data.{role}_words", column=name, examples=column.levels[:3]))
        if role == "weight" and (column.values < 0).any():
            raise InputError(fact("data.negative_weights", column=name, lowest=np.nanmin(column.values)))
        lacking = keep & (~(column.values > 0) if role == "weight" else np.isnan(column.values))
        if role == "exposure" and not column.levels:  # such a row says nothing; with a count, it is refused later
            lacking |= keep & (column.values == 0) & (columns[special["target"]].values == 0)
        if role != "group" and lacking.any():
            keep &= ~lacking
            notes.append(fact("data.rows_without", count=lacking.sum(), role=role, column=name))
    if keep.sum() < MIN_ROWS:
        raise InputError(fact("data.too_few_rows", count=keep.sum(), least=MIN_ROWS, why=notes))
    return keep, notes


def _features(others: list[Column], dropped: dict[str, Fact], model_columns: list[str] | None) -> list[Column]:
    used = {column.name: column for column in others if column.name not in dropped}
    for name in model_columns or []:
        if name in dropped:
            raise InputError(fact("data.model_needs", column=name, why=dropped[name]))
        if name not in used:
            raise unknown("feature column", name, [column.name for column in others], fix=fact("data.fitted_with"))
    if not used:
        raise InputError(fact("data.no_feature", why=account.merged(dropped.values())[:3]))
    for column in used.values():
        if column.doubt:
            raise InputError(column.doubt)
    return [used[name] for name in model_columns or used]


def _special_values(columns: dict[str, Column], special: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {
        role: columns[name].values for role, name in special.items() if role in ("time", "group", "weight", "fold")
    }
    if "weight" in values:
        values["weight"] = values["weight"] / values["weight"].mean()
    if "time" in values:
        values["time_is_date"] = columns[special["time"]].kind == "date"
    if "fold" in values:
        values["fold_names"] = tuple(map(columns[special["fold"]].label, np.unique(values["fold"])))
    for role in values.keys() & {"group", "fold"}:
        codes = pd.factorize(values[role], sort=role == "fold")[0]
        # A row without a group is tied to no other.
        codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
        values[role] = codes
    for role in values.keys() & {"time", "group", "fold"}:
        if np.ptp(values[role]) == 0:
            raise InputError(fact("data.role_constant", column=special[role], role=role))
    return values
