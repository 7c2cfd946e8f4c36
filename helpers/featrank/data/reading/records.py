"""Reading JSON: a record on each line, or one list of records."""

import io
import json
from dataclasses import replace
from typing import Any

import pandas as pd

from featrank.data.reading.archives import Opener
from featrank.data.reading.frames import open_frame
from featrank.data.reading.raw import Source
from featrank.errors import InputError
from featrank.facts import fact


def open_records(open_bytes: Opener, name: str, encoding: str) -> Source:
    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(open_bytes(), "utf-8-sig" if encoding == "utf-8" else encoding)

    with text() as stream:
        is_list = stream.read(4096).lstrip().startswith("[")
    # pandas makes numbers of text, and dates of any large numbers under a name such as `wait_time`.
    records: list[Any] = []
    line = 0
    try:
        with text() as stream:
            for content in [stream.read()] if is_list else stream:
                line += 1
                if content.strip():
                    records += json.loads(content) if is_list else [json.loads(content)]
    except json.JSONDecodeError as error:
        raise InputError(fact("reading.not_json", file=name, line=error.lineno if is_list else line)) from None
    if not all(isinstance(record, dict) for record in records) or _are_columns(records):
        raise InputError(fact("reading.not_json", file=name, line=None))

    # As objects, since pandas would make floats of whole numbers beside a gap.
    source = open_frame(pd.DataFrame(list(map(_flat, records)), dtype=object))

    def frame(names: list[str]) -> pd.DataFrame:
        with text() as stream:
            theirs = open_frame(pd.read_json(stream, lines=not is_list))
        on_top = theirs.frame([name for name in names if name in theirs.header.labels])
        return source.frame(names).infer_objects().assign(**on_top)

    return replace(source, frame=frame, omits_blanks=True)


def _are_columns(records: list[dict[str, Any]]) -> bool:
    """pandas writes one object of columns unless it is asked for records."""
    return len(records) < 2 and all(any(isinstance(cell, dict | list) for cell in r.values()) for r in records)


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"f": {"a": 1}} has the column f.a."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
