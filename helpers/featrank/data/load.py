"""From a raw table to a Dataset: which rows count, and which columns are features."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from featrank.data import account
from featrank.data.columns import Column, Words, interpret, prepare, proven_decimal
from featrank.data.dataset import Dataset, Reading
from featrank.data.matrix import encode_features
from featrank.data.reading.raw import RawTable
from featrank.data.reading.source import read_table
from featrank.data.roles import matching, reasons_to_drop, special_columns
from featrank.data.rows import count_duplicates, without_clutter
from featrank.data.structure import structure_warnings
from featrank.data.target import encode_target
from featrank.errors import InputError, unknown
from featrank.params.model import Params
from featrank.threads import in_parallel
from featrank.words import counted, listed, number

# With fewer rows nothing can be held out.
MIN_ROWS = 6


def load(params: Params, frame: pd.DataFrame | None = None, model_columns: list[str] | None = None) -> Dataset:
    """Read and prepare the table. `model_columns` are the inputs of the user's own model, if there is one."""
    raw = read_table(params, frame)
    special = special_columns(params, raw.header.names)
    cells, notes = without_clutter(raw.cells)
    if not len(cells):
        raise InputError("The table has a header and no rows. Check that it was saved whole.")
    every_row = _interpreted(raw, cells, params)
    for name in special.values():
        _refuse_if_doubtful(every_row[name])
    rows, left_out = _usable_rows(every_row, special)
    columns = every_row if rows.all() else {name: column.take(rows) for name, column in every_row.items()}
    for name in matching(params.categorical, raw.header.names, "categorical"):
        if name not in special.values() or name == special["target"]:
            columns[name] = replace(columns[name].as_category(), warnings=())

    if model_columns is not None:
        # LightGBM keeps names with underscores for spaces.
        spaced = {name.replace(" ", "_"): name for name in columns}
        model_columns = [name if name in columns else spaced.get(name, name.strip()) for name in model_columns]
    others = [column for name, column in columns.items() if name not in special.values()]
    dropped = reasons_to_drop(others, raw.header, params, model_columns)
    used = _features(others, dropped, model_columns)
    features, X, column_notes = encode_features(used)
    if all(feature.constant for feature in features):
        raise InputError(
            f"No feature is left that varies: {listed(c.name for c in used)} never change. Add columns that do."
        )
    target, y, hint = encode_target(columns[special["target"]], params)

    in_use = [*used, *(columns[name] for name in special.values())]
    remarks = dict(zip((c.name for c in in_use), in_parallel(account.remarks_on, in_use), strict=True))
    roles = {name: role for role, name in reversed(special.items())} | dict.fromkeys(dropped, "dropped")
    for name, column in columns.items():
        parts = [raw.header.notes.get(name), dropped.get(name), *column.notes, *column_notes.get(name, [])]
        column_notes[name] = [*filter(None, parts), *remarks.get(name, [])]
    table = account.columns_table(raw, columns, roles, column_notes)
    table.loc[table["role"].isin(special), "missing"] = [
        every_row[name].missing for name in table["column"][table["role"].isin(special)]
    ]

    duplicates = count_duplicates(X, y)
    notes = [*account.source_notes(raw, params), *notes, *left_out]
    reading = Reading(table, raw.rows_in_source, duplicates, notes, [])
    data = Dataset(features, X, target, y, reading, gap=params.gap, **_special_values(columns, special))
    if params.model is not None:
        inputs = {c.name: _as_model_input(cells[c.name].filter(rows), every_row[c.name], rows) for c in used}
        data = replace(data, inputs=pd.DataFrame(inputs))
    warnings = [
        hint,
        *account.as_warnings(remarks),
        account.duplicates_warning(data),
        *structure_warnings(data, others),
    ]
    return replace(data, reading=replace(reading, warnings=list(filter(None, warnings))))


def _interpreted(raw: RawTable, cells: pa.Table, params: Params) -> dict[str, Column]:
    prepared = in_parallel(lambda name: prepare(name, cells[name], params), raw.header.names)
    decimal = proven_decimal(prepared)
    return {
        column.name: interpret(column, params, decimal, raw.separator) if isinstance(column, Words) else column
        for column in prepared
    }


def _refuse_if_doubtful(column: Column) -> None:
    if column.doubt:
        raise InputError(column.doubt)


def _usable_rows(columns: dict[str, Column], special: dict[str, str]) -> tuple[np.ndarray, list[str]]:
    keep = np.ones(len(columns[special["target"]].values), bool)
    notes = []
    for role, name in special.items():
        column = columns[name]
        if role in ("time", "weight") and column.levels:
            raise InputError(
                f"`{role}` needs {'dates or numbers' if role == 'time' else 'numbers'}, and “{name}” holds "
                f"words such as {listed(column.levels, 3)}. Choose another column, or convert it."
            )
        if role == "weight" and (column.values < 0).any():
            raise InputError(
                f"“{name}” holds negative weights, down to {number(np.nanmin(column.values))}. "
                "Make them 0 or more, or choose another `weight`."
            )
        lacking = keep & (~(column.values > 0) if role == "weight" else np.isnan(column.values))
        if role != "group" and lacking.any():
            keep &= ~lacking
            notes.append(f"Left out {counted(int(lacking.sum()), 'row')} without a {role} (“{name}”).")
    if keep.sum() < MIN_ROWS:
        raise InputError(
            f"Only {counted(int(keep.sum()), 'row')} can be used, and at least {MIN_ROWS} are needed. "
            f"{' '.join(notes) or 'Check that the table was saved whole.'}"
        )
    return keep, notes


def _features(others: list[Column], dropped: dict[str, str], model_columns: list[str] | None) -> list[Column]:
    used = {column.name: column for column in others if column.name not in dropped}
    for name in model_columns or []:
        if name not in used:
            if name in dropped:
                raise InputError(f"The model needs “{name}”, which is {dropped[name]}. Keep it as a feature.")
            raise unknown("feature column", name, [c.name for c in others], fix="The model was fitted with it.")
    if not used:
        reasons = "; ".join(f"“{name}” is {reason.split(';')[0]}" for name, reason in list(dropped.items())[:3])
        raise InputError(
            f"No feature is left: {reasons or 'the table has no other column'}. "
            "Check `features`, `drop` and `separator`."
        )
    for column in used.values():
        _refuse_if_doubtful(column)
    return [used[name] for name in model_columns or used]


def _special_values(columns: dict[str, Column], special: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {role: columns[name].values for role, name in special.items() if role != "target"}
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
            raise InputError(
                f"“{special[role]}” has one value, so as `{role}` it lets no row be held out. Leave `{role}` out."
            )
    return values


def _as_model_input(cells: pa.ChunkedArray, column: Column, rows: np.ndarray) -> Any:
    """A column as pandas would have given it to the user's model: typed cells stay as they are."""
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells.to_pandas()
    values = column.values[rows]
    if not column.levels:
        return values if column.kind == "number" else cells.to_pandas()
    is_boolean = {level.lower() for level in column.levels} <= {"true", "false"} and not column.missing
    levels = [level.lower() == "true" for level in column.levels] if is_boolean else [*column.levels, np.nan]
    return np.array(levels, bool if is_boolean else object)[np.nan_to_num(values, nan=-1).astype(int)]
