"""Finding the header among a table's first rows."""

import re
from collections import Counter

from featrank.data.missing import is_missing
from featrank.data.reading.raw import Header, named
from featrank.errors import InputError
from featrank.params.model import Params

# Titles and notes above a header take a few rows, not dozens.
MAX_HEADER_ROW = 40
# Rows that are looked at to learn what the columns hold, and as many columns as that needs.
HEAD_ROWS = 240
_COLUMNS_LOOKED_AT = 200
_VALUE = re.compile(r"[-+−(]?[$€£¥￥]?\s?[-+]?[.,]?\d[\d.,:/'\s\-+TeEZ]*[%)$€£]?")


def find_header(head: list[list[str]], params: Params) -> tuple[Header, int]:
    """Return the header, and how many of the rows in `head` come before the data."""
    rows = [[cell.strip() for cell in row] for row in head]
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("The table is empty. Check that it was saved whole.")
    if params.header is False:
        width = Counter(len(rows[position]) for position in filled).most_common(1)[0][0]
        return Header(named([""] * width).names, {}, frozenset()), filled[0]
    position = params.header - 1 if params.header else _likeliest(rows, filled, params)
    if position not in filled:
        raise InputError(f"Row {position + 1} is empty, so it cannot be the `header`. Rows count from 1.")
    cells = rows[position]
    if _lacks_index_name(cells, [rows[below] for below in filled if below > position]):
        cells = ["", *cells]
    return named(cells, skipped=filled.index(position)), position + 1


def _likeliest(rows: list[list[str]], filled: list[int], params: Params) -> int:
    counts = {position: sum(map(bool, rows[position])) for position in filled}
    usual = sorted(counts.values())[len(counts) // 2]
    candidates = [p for p in filled[:MAX_HEADER_ROW] if counts[p] > usual / 2 and counts[p] >= min(usual, 2)]
    if len(candidates) < 2:
        return (candidates or filled)[0]
    body = [rows[position] for position in filled[len(filled) // 3 + 1 :] or filled[-1:]]
    value_columns = [column for column in range(_COLUMNS_LOOKED_AT) if _holds_values(body, column)]

    def may_be_data(position: int) -> bool:
        row = rows[position]
        if value_columns:
            cells = [row[column] for column in value_columns if column < len(row) and not is_missing(row[column])]
            return sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells) / 2 or not cells
        return _share_recurring(row, [rows[below] for below in filled if below > position and rows[below] != row]) > 0.5

    targets = set(params.target if isinstance(params.target, list) else [params.target])
    for position in candidates:
        # The target's name settles it, unless that name is just one of its column's values.
        for column in (column for column, cell in enumerate(rows[position]) if cell in targets):
            name = rows[position][column]
            recurs = any(row[column : column + 1] == [name] for row in body if row != rows[position])
            if not (may_be_data(position) and recurs) or _counts_up(rows[position]):
                return position
    first_data = next((position for position in candidates if may_be_data(position)), None)
    if first_data == candidates[0]:
        shown = ", ".join(rows[first_data][:4])
        raise InputError(
            f"Row {first_data + 1} ({shown}, …) looks like data, not like a header. Set `header: false` to name "
            f"the columns column_1, column_2 and so on, or `header: {first_data + 1}` if it is the header."
        )
    if first_data is None or not value_columns:
        return candidates[0]
    return candidates[candidates.index(first_data) - 1]


def _holds_values(body: list[list[str]], column: int) -> bool:
    """Whether a column holds numbers or dates, which a name would stand out from."""
    cells = [row[column] for row in body if column < len(row) and not is_missing(row[column])]
    return bool(cells) and sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _share_recurring(row: list[str], below: list[list[str]]) -> float:
    cells = list(enumerate(row[:_COLUMNS_LOOKED_AT]))
    return sum(any(other[column : column + 1] == [cell] for other in below) for column, cell in cells) / len(cells)


def _counts_up(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2 and so on when it was given no names."""
    cells = [cell for cell in row if cell]
    return len(cells) > 2 and cells == [str(position) for position in range(len(cells))]


def _lacks_index_name(header: list[str], body: list[list[str]]) -> bool:
    """R writes row names with no field for them in the header."""
    one_wider = len(body) > 2 and all(len(row) == len(header) + 1 for row in body)
    return one_wider and any(row[-1] for row in body) and [row[0] for row in body[:3]] == ["1", "2", "3"]
