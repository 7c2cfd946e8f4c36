"""What the first lines of a text table show: its separator, and its columns of plain numbers."""

import csv
import re
from collections import Counter

from featrank.data.missing import is_missing
from featrank.data.numbers import BARE_CODE
from featrank.data.reading.options import ReadOptions

SEPARATORS = (",", ";", "\t", "|")
# Longer integers are ids, which a float would round.
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?([eE][-+]?\d+)?")
_COMMA_NUMBER = re.compile(r"[^\d]{0,3}[\d.]+,\d[\d.,]*[^\d]{0,4}")
_SURE_POINT = re.compile(r"-?(\d+\.(\d{1,2}|\d{4,})|0\.\d+)([eE][-+]?\d+)?")


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of fields."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]

    def regularity(separator: str) -> tuple[int, bool, int]:
        rows = csv.reader(lines[:60], delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        # Decimal commas cut every row evenly too, but semicolons and tabs are seldom there by chance.
        return count, count > 0 and separator != ",", width

    best = max(SEPARATORS, key=regularity)
    # Spaces are in words too, so they separate only where nothing else does.
    return " " if 2 * regularity(best)[0] < regularity(" ")[0] else best


def plainly_numeric(names: list[str], rows: list[list[str]], separator: str, options: ReadOptions) -> set[str]:
    """The columns that Arrow may parse as floats, which takes a fraction of the memory of text."""
    if options.decimal == ",":
        return set()
    columns = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    cells = {
        name: [cell.strip() for cell in column if not is_missing(cell)]
        for name, column in zip(names, columns, strict=False)
    }
    numeric = {name for name in cells if cells[name] and all(map(_PLAIN_NUMBER.fullmatch, cells[name]))}
    if separator == ";" or any(
        _COMMA_NUMBER.fullmatch(cell) for name in cells.keys() - numeric for cell in cells[name]
    ):
        # Here 1.234 may be a thousand and more, which only the text of the whole column can tell.
        numeric = {name for name in numeric if any(map(_SURE_POINT.fullmatch, cells[name]))}
    return {
        name for name in numeric - options.spelled if not (options.holds_labels(name) or _may_be_codes(cells[name]))
    }


def _may_be_codes(cells: list[str]) -> bool:
    """Further down, 600519 may be followed by 000001, whose zeros a float would lose."""
    return len(set(map(len, cells))) == 1 and all(re.fullmatch(BARE_CODE, cell) for cell in cells)
