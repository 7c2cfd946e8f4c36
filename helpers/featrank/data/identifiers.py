"""Telling identifiers and free text from features."""

import re

import numpy as np

from featrank.data.columns import Column

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|key|index)$|^id[^a-z])|[a-z]I[Dd]$|编号|序号|代码|单号"
    r"|^[^ABKLM]ID$"  # PID and UID, and no word such as BID or MID
)
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
# In a shorter column any values may be all different, or count up, by chance.
MIN_ROWS = 12
# Words that differ in more of the rows than this name the rows rather than sort them into kinds.
MAX_DISTINCT_SHARE = 0.9
# Categories are labels; longer values that seldom repeat are prose.
MAX_LABEL_LENGTH = 30


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def why_not_a_feature(column: Column, unnamed_first: bool) -> str | None:
    """The kind of fact that says why to leave a column out, if it identifies rows or is prose."""
    if _SAVED_INDEX.fullmatch(column.name) or unnamed_first:
        filled = column.values[~np.isnan(column.values)]
        if column.kind != "date" and (filled % 1 == 0).all():
            return "columns.saved_index"
    if column.kind == "category":
        return _why_not_words(column)
    if column.kind == "number" and not (column.values[:100] % 1 > 0).any():
        return _why_not_integers(column)
    return None


def _why_not_words(column: Column) -> str | None:
    filled = len(column.values) - column.missing
    if filled < MIN_ROWS:
        return None
    distinct = len(column.levels) / filled
    if distinct > 0.5 and all(level[0] + level[-1] in ("[]", "{}") for level in column.levels[:1000]):
        return "columns.nested"
    if distinct > 0.5 and np.mean([len(level) for level in column.levels[:1000]]) > MAX_LABEL_LENGTH:
        return "columns.free_text"
    if distinct > MAX_DISTINCT_SHARE:
        return "columns.identifier"
    return "columns.named_identifier" if distinct > 0.3 and has_id_name(column.name) else None


def _why_not_integers(column: Column) -> str | None:
    filled = column.values[~np.isnan(column.values)]
    if len(filled) < MIN_ROWS or (filled % 1).any():
        return None
    distinct = len(np.unique(filled))
    if distinct == len(filled) and np.ptp(filled) < 1.05 * len(filled):
        return "columns.row_number"
    # Filtered rows leave holes in a count.
    if distinct == len(filled) and (steps := np.diff(filled)).min() > 0 and np.mean(steps == 1) > 0.5:
        return "columns.row_number"
    by_name = has_id_name(column.name) and not column.name.lower().endswith("index")
    return "columns.named_identifier" if by_name and distinct > 0.3 * len(filled) else None
