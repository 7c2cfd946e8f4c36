"""Which cells hold a value, for `where` and `by`: those that pandas would find equal to it."""

import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

import pyarrow as pa

from featrank.data.missing import is_missing
from featrank.data.reading.raw import Source, as_text, is_text
from featrank.errors import unknown

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_FLAGS = {"true": Decimal(1), "false": Decimal(0)}
# YAML turns an unquoted yes, no, on or off into true or false.
_YAML_WORDS = {"true": ("yes", "on"), "false": ("no", "off")}


def spellings_of(where: Mapping[str, str], source: Source) -> dict[str, list[str]]:
    """For each column of `where`, the texts of the cells that hold its value."""
    texts: dict[str, set[str]] = {name.strip(): set() for name in where}
    for name in texts.keys() - set(source.header.names):
        raise unknown("column", name, source.header.names, key="where")
    declared = set()
    for batch in source.batches() if where else ():
        for name, found in texts.items():
            found.update(as_text(batch[name]).unique().to_pylist())
            if _is_declared_text(batch[name], source):
                declared.add(name)
    wanted = {}
    for name, value in ((name.strip(), value) for name, value in where.items()):
        code = next((code for code, word in source.words_for(name).items() if word == value), value)
        wanted[name] = _matching(code, texts[name], name in declared)
    return wanted


def distinct_values(column: pa.ChunkedArray, source: Source) -> list[str]:
    """One spelling of each value in a column. The missing value is blank."""
    texts = sorted({text if text.strip() else "" for text in as_text(column).unique().to_pylist()})
    if _is_declared_text(column, source) or not _are_values(texts):
        return texts
    return sorted({_meaning(text): text.strip() for text in texts}.values())


def _is_declared_text(column: pa.ChunkedArray, source: Source) -> bool:
    return source.typed and is_text(getattr(column.type, "value_type", column.type))


def _are_values(texts: Iterable[str]) -> bool:
    """Whether pandas would read numbers or flags, in which 1 and 1.0 are one value."""
    return all(is_missing(text) or isinstance(_meaning(text), Decimal) for text in texts)


def _matching(value: str, texts: Collection[str], declared: bool) -> list[str]:
    if value.strip() and value in texts and (declared or not _are_values(texts)):
        return [value]
    meaning = _meaning(value)
    alike = [text for text in texts if _meaning(text) == meaning]
    return alike or [text for text in texts if text.strip().lower() in _YAML_WORDS.get(value, ())]


def _meaning(text: str) -> Decimal | str:
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    if re.match(r"\d{4}-\d\d-\d\d[ T]", text):
        return re.sub(r"( 00:00:00)?(\.0+)?(Z|[-+]\d\d:?\d\d)?$", "", text.replace("T", " "), count=1)
    return _FLAGS.get(text.lower(), text)
