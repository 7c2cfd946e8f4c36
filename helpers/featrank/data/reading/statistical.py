"""Reading Stata, SPSS and SAS files, with their value labels."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.reading.frames import open_frame
from featrank.data.reading.raw import Source
from featrank.errors import InputError
from featrank.facts import fact

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# Where no more of a column's values than this have labels, they mark its ends or its gaps, and it is a number.
_MAX_LABELLED_SHARE = 0.5
# Stata counts months, quarters and half-years from 1960, and pyreadstat leaves them as counts.
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}


def open_statistical(path: Path, encoding: str) -> Source:
    if not find_spec("pyreadstat"):
        raise InputError(fact("reading.needs_formats", file=path.name))
    import pyreadstat

    # These files say their encoding, though old ones may say it wrongly.
    given = {} if encoding == "utf-8" or path.suffix.lower() == ".por" else {"encoding": encoding}
    try:
        frame, described = getattr(pyreadstat, READERS[path.suffix.lower()])(str(path), **given)
        labels = dict(described.variable_value_labels)
        if catalog := _catalog(path):
            formats = pyreadstat.read_sas7bcat(str(catalog), given.get("encoding"))[1].value_labels
            formats = {_format_name(key): meanings for key, meanings in formats.items()}
            keys = {name: _format_name(key) for name, key in described.variable_to_label.items()}
            labels |= {name: formats[key] for name, key in keys.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(fact("reading.unreadable", file=path.name, cause=str(error).rstrip("."))) from None
    for name, shown_as in described.original_variable_types.items():
        if (months := _STATA_MONTHS.get(str(shown_as)[:3])) and frame[name].dtype.kind in "iuf":
            starts = np.datetime64("1960-01") + (frame[name].to_numpy(float) * months).astype("timedelta64[M]")
            frame[name] = starts.astype("datetime64[s]")
    notes = {}
    for name, meanings in labels.items():
        values = sorted(frame[name].dropna().unique()) if name in frame else []
        labelled = [value for value in values if value in meanings]
        if len(labelled) > _MAX_LABELLED_SHARE * len(values):
            frame[name] = _as_category(frame[name], values, meanings)
        elif labelled and frame[name].dtype.kind in "if":
            codes = [f"{_plain(value)} = {meanings[value]}" for value in labelled]
            notes[name] = fact("columns.partly_labelled", column=name, codes=codes)
    source = open_frame(frame)
    return replace(source, header=replace(source.header, notes=source.header.notes | notes))


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file beside the table."""
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    return next(filter(Path.exists, beside), None) if path.suffix.lower() == ".sas7bdat" else None


def _format_name(key: str) -> str:
    """A column may give its format a width, as in REGION8."""
    return key.upper().rstrip("0123456789.")


def _as_category(column: pd.Series, values: list[Any], meanings: dict[Any, str]) -> pd.Categorical:
    words = {value: meanings.get(value) or _plain(value) for value in values}
    return pd.Categorical(column.map(words), list(dict.fromkeys(words.values())), ordered=True)


def _plain(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
