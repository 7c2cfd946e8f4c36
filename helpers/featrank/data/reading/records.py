"""Reading JSON: a record on each line, or one list of records."""

import io
import json
from dataclasses import replace

import pandas as pd

from featrank.data.reading.archives import Opener
from featrank.data.reading.frames import as_frame, open_frame
from featrank.data.reading.raw import Source
from featrank.errors import InputError
from featrank.facts import fact


def open_records(open_bytes: Opener, name: str, encoding: str) -> Source:
    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(open_bytes(), "utf-8-sig" if encoding == "utf-8" else encoding)

    with text() as stream:
        is_list = stream.read(4096).lstrip().startswith("[")
    # pandas makes numbers of text, and dates of any large numbers under a name such as `wait_time`.
    records: list[object] = []
    line = 0
    try:
        with text() as stream:
            for content in [stream.read()] if is_list else stream:
                line += 1
                if content.strip():
                    records += json.loads(content) if is_list else [json.loads(content)]
    except json.JSONDecodeError as error:
        raise InputError(fact("reading.not_json", file=name, line=error.lineno if is_list else line)) from None
    if not all(isinstance(record, dict) for record in records) or len(records) < 2:
        raise InputError(fact("reading.not_json", file=name, line=None))

    def frame(names: list[str]) -> pd.DataFrame:
        with text() as stream:
            return open_frame(pd.read_json(stream, lines=not is_list)).frame(names)

    return replace(open_frame(as_frame(pd.DataFrame(records))), frame=frame)
