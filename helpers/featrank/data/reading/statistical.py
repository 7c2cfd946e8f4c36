"""Reading Stata, SPSS and SAS files, with their value labels."""

import codecs
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from featrank.data.reading.display_formats import as_displayed
from featrank.data.reading.frames import open_frame
from featrank.data.reading.raw import Source, ValueLabels
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.table_files import sas_catalog

# Suffix → pyreadstat's reader, and the program whose display formats the file has.
READERS = {
    ".dta": ("read_dta", "Stata"),
    ".sav": ("read_sav", "SPSS"),
    ".zsav": ("read_sav", "SPSS"),
    ".por": ("read_por", "SPSS"),
    ".sas7bdat": ("read_sas7bdat", "SAS"),
    ".xpt": ("read_xport", "SAS"),
}
# Where no more of a column's values than this have labels, they mark its ends or its gaps, and it is a number.
_MAX_LABELLED_SHARE = 0.5
_TRIAL_ROWS = 10_000


def open_statistical(path: Path, encoding: str) -> Source:
    if not find_spec("pyreadstat"):
        raise InputError(fact("reading.needs_formats", file=path.name))
    import pyreadstat

    reader, program = READERS[path.suffix.lower()]
    # pyreadstat knows only some formats of dates, and wraps a duration at 24 hours.
    read = partial(getattr(pyreadstat, reader), str(path), disable_datetime_conversion=True)
    try:
        given = {} if reader == "read_por" else {"encoding": _iconv_name(encoding, read)}
        frame, described = read(**given)
        labels = dict(described.variable_value_labels)
        if catalog := sas_catalog(path):
            formats = pyreadstat.read_sas7bcat(str(catalog), given["encoding"])[1].value_labels
            formats = {_format_name(key): meanings for key, meanings in formats.items()}
            keys = {name: _format_name(key) for name, key in described.variable_to_label.items()}
            labels |= {name: formats[key] for name, key in keys.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(fact("reading.unreadable", file=path.name, cause=str(error).rstrip("."))) from None
    for name, shown_as in described.original_variable_types.items():
        frame[name] = as_displayed(frame[name], str(shown_as), program)
    value_labels, shown = {}, frame.copy(deep=False)
    for name in labels.keys() & set(frame):
        codes = sorted(frame[name].dropna().unique())
        if not (words := _distinct({code: labels[name][code] for code in codes if labels[name].get(code)})):
            continue
        is_mostly = len(words) > _MAX_LABELLED_SHARE * len(codes)
        is_measured = described.variable_measure.get(name) in ("ordinal", "scale")
        value_labels[name] = ValueLabels({_plain(code): words[code] for code in words}, is_mostly and not is_measured)
        if is_mostly:
            levels = {code: words.get(code, _plain(code)) for code in codes}
            shown[name] = pd.Categorical(frame[name].map(levels), list(dict.fromkeys(levels.values())), ordered=True)
    return replace(open_frame(frame), frame=open_frame(shown).frame, value_labels=value_labels)


def _iconv_name(encoding: str, read: Callable[..., Any]) -> str | None:
    """None for the encoding that the file names. Old files name none or a wrong one, so text in UTF-8 overrules it."""
    if not (codec := codecs.lookup(encoding).name).startswith("utf-8"):
        return codec.replace("_", "-").upper()
    frame, described = read(encoding="ISO-8859-1", row_limit=_TRIAL_ROWS)  # which keeps every byte
    labels = (label for meanings in described.value_labels.values() for label in meanings.values())
    cells = frame.select_dtypes(exclude="number").to_numpy().ravel()
    content = "\n".join(map(str, [*frame, *labels, *cells])).encode("latin-1", "replace")
    return None if content.isascii() or content.decode(errors="ignore").encode() != content else "UTF-8"


def _format_name(key: str) -> str:
    """A column may give its format a width, as in REGION8."""
    return key.upper().rstrip("0123456789.")


def _distinct(words: dict[Any, str]) -> dict[Any, str]:
    """Two codes with one label stay two values."""
    uses = Counter(words.values())
    return {code: word if uses[word] == 1 else f"{word} ({_plain(code)})" for code, word in words.items()}


def _plain(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()
