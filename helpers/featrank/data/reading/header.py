"""Finding the header among a table's first rows."""

import re
from collections import Counter

from featrank.data.missing import PLACEHOLDERS, is_missing
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Header, named
from featrank.data.reading.stacked import stacked
from featrank.errors import InputError
from featrank.facts import Fact, fact

# Titles and notes above a header take a few rows, not dozens.
MAX_HEADER_ROW = 40
# Rows that are looked at to learn what the columns hold, and as many columns as that needs.
HEAD_ROWS = 240
_COLUMNS_LOOKED_AT = 200
# A survey's export has the questions, and then their ids, under the header.
_MAX_SUBHEADINGS = 2
# Fewer rows do not show what a column holds.
_MIN_BODY_ROWS = 6
_YEAR = re.compile(r"(19|20)\d\d")
_VALUE = re.compile(r"[-+−(<>≤≥]?=?[$€£¥￥]?\s?[-+]?[.,]?\d[\d.,:/'\s\-+TeEZ]*[%)$€£]?")


def find_header(head: list[list[str]], options: ReadOptions) -> tuple[Header, int, list[Fact]]:
    """Return the header, how many of the rows in `head` come before the data, and what to tell the user."""
    rows = [[cell.strip() for cell in row] for row in head]
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(fact("reading.empty"))
    if options.header is False:
        width = Counter(len(rows[position]) for position in filled).most_common(1)[0][0]
        return named([f"column_{place + 1}" for place in range(width)]), filled[0], []
    first = last = options.header - 1 if options.header else _likeliest(rows, filled, options.targets)
    if first not in filled:
        raise InputError(fact("reading.empty_header", row=first + 1))

    def below(position: int) -> list[list[str]]:
        return [rows[other] for other in filled if other > position]

    def continues(upper: int) -> bool:
        return upper + 1 in filled and _is_no_data(rows[upper + 1], below(upper + 1), rows[upper])

    cells, notes = head[first], []
    if not options.header and first - 1 in filled and (both := stacked(rows[first - 1], rows[first], options.targets)):
        cells, first = both, first - 1
    elif continues(first) and (both := stacked(rows[first], rows[first + 1], options.targets)):
        cells, last = both, last + 1
    start = last + 1
    while start <= last + _MAX_SUBHEADINGS and continues(start - 1):
        start += 1
    if skipped := filled.index(first):
        notes.append(fact("data.above_header", count=skipped))
    if last > first:
        notes.append(fact("data.two_row_header", row=first + 1))
    if start > last + 1:
        notes.append(fact("data.below_header", count=start - last - 1, row=last + 2))
    return named(["", *cells] if _lacks_index_name(cells, below(start - 1)) else cells), start, notes


def _is_no_data(row: list[str], body: list[list[str]], upper: list[str]) -> bool:
    """Whether a row under a header has words of its own, such as questions or units, where the body has none."""
    if len(body) < _MIN_BODY_ROWS or row == upper:
        return False
    signs = 0.0
    for column, cell in enumerate(row[:_COLUMNS_LOOKED_AT]):
        others = [other[column] for other in body if column < len(other) and not is_missing(other[column])]
        if is_missing(cell) or cell.lower() in PLACEHOLDERS or not others:
            continue
        # Years head the columns of a group, whose name above them is written once.
        is_year = _YEAR.fullmatch(cell) and "" in upper[1:] and "" in row and not any(map(_YEAR.fullmatch, others))
        if cell in others or (_VALUE.fullmatch(cell) and not is_year):
            return False
        if _holds_values(body, column):
            signs += bool(is_year or re.search(r"[^\W\d_]|%", cell))
        elif len(set(others)) <= len(others) / 4:
            signs += 0.7  # a rare level looks the same, so it takes three
    return signs >= 1.7


def _likeliest(rows: list[list[str]], filled: list[int], targets: frozenset[str]) -> int:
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

    for position in candidates:
        # The target's name settles it, unless that name is just one of its column's values.
        for column in (column for column, cell in enumerate(rows[position]) if cell in targets):
            name = rows[position][column]
            recurs = any(row[column : column + 1] == [name] for row in body if row != rows[position])
            if not (may_be_data(position) and recurs) or _counts_up(rows[position]):
                return position
    first_data = next((position for position in candidates if may_be_data(position)), None)
    if first_data == candidates[0]:
        raise InputError(fact("reading.header_or_data", row=first_data + 1, cells=", ".join(rows[first_data][:4])))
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
    names = [row[0] for row in body]
    is_index = all(map(str.isdigit, names)) or not any(map(_VALUE.fullmatch, names))
    return one_wider and any(row[-1] for row in body) and is_index and len(set(names)) == len(names)
