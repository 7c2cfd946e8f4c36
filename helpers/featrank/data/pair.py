"""The baseline's rows and the new ones as one Dataset, so that a value means the same in both."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrank.data import dates
from featrank.data.columns import Column
from featrank.data.dataset import Dataset, even_sample
from featrank.data.load import Read, dataset_of, read_columns
from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.model import Params, is_moment

# With fewer rows on a side, no change could be told from chance.
MIN_SIDE_ROWS = 30
# Distributions and means rest on this many times `sample_rows` of each side, which settles them to three digits.
_TIMES_THE_SAMPLE = 5

Table = tuple[Params, pd.DataFrame | None]


@dataclass(frozen=True)
class Pair:
    data: Dataset  # a second table's `rows` follow on from the first's
    is_new: np.ndarray
    is_known: np.ndarray  # whether a row has its target; `y` holds a stand-in for the others
    totals: list[int]  # each side's rows before any sample
    source_rows: list[int]  # of each table that was read
    mismatches: list[Fact]  # the columns that the tables do not hold alike

    @property
    def is_labelled(self) -> bool:
        return bool((self.is_new & self.is_known).sum() >= MIN_SIDE_ROWS)

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the baseline's rows, and of the new ones."""
        return np.flatnonzero(~self.is_new), np.flatnonzero(self.is_new)

    @property
    def shares_groups(self) -> bool:
        """Whether a new row has a fellow in the baseline about as often as one of the baseline's own rows has."""
        if (group := self.data.group) is None:
            return False
        fellows = np.bincount(group, ~self.is_new)[group] - ~self.is_new
        before, after = self.means(fellows > 0)
        return bool(after >= 0.9 * before)

    def side(self, which: int) -> Dataset:
        return self.data.take(self.sides[which])

    def take(self, rows: np.ndarray) -> "Pair":
        return replace(self, data=self.data.take(rows), is_new=self.is_new[rows], is_known=self.is_known[rows])

    def known(self) -> "Pair":
        return self if self.is_known.all() else self.take(np.flatnonzero(self.is_known))

    def sample(self, most: int, seed: int) -> "Pair":
        """At most `most` rows of each side. Rare classes are kept, and weighted down to their true share."""
        weights = np.zeros(len(self.data))
        for rows in self.sides:
            side = self.data.keep([]).take(rows)
            drawn, side = side.drawn(most, seed) if len(rows) > most else (slice(None), side)
            weights[rows[drawn]] = side.weights
        return replace(self, data=replace(self.data, weight=weights)).take(np.flatnonzero(weights))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each side's weighted mean, over the first axis."""
        return np.array([np.average(values[rows], 0, self.data.weights[rows]) for rows in self.sides])


def baseline_table(params: Params) -> Table | None:
    """None where there is no baseline, or it is a value of `time`."""
    if params.baseline is None or is_moment(params.baseline):
        return None
    is_file = isinstance(params.baseline, str)
    own = params.model_copy(update={"data": params.baseline if is_file else None})
    return own, None if is_file else params.baseline


def read_pair(earlier: Table | None, later: Table, model_columns: list[str] | None) -> Pair:
    """Without an `earlier` table, the later one is cut at `baseline`. The baseline's rows decide what is a feature."""
    params = later[0]
    if earlier is None:
        before = after = read_columns(*later)
        if "time" not in after.special:
            raise InputError(fact("change.needs_time", given=params.baseline))
        time = after.columns[after.special["time"]]
        cut = _moment(params, time)
        sides, offset = [np.flatnonzero(time.values < cut), np.flatnonzero(time.values >= cut)], 0
    else:
        try:
            before = read_columns(*earlier)
        except InputError as error:
            raise InputError(fact("change.in_baseline", cause=error.fact)) from None
        after = read_columns(*later, may_lack=[before.special["target"]])
        sides, offset = [np.arange(len(each.positions)) for each in (before, after)], before.raw.rows_in_source
    totals = [len(rows) if earlier is None else read.raw.rows_matching for rows, read in zip(sides, (before, after))]  # noqa: B905
    _check_sides(totals)
    old, new = (rows[even_sample(len(rows), _TIMES_THE_SAMPLE * params.sample_rows, params.seed)] for rows in sides)
    names = list(dict.fromkeys([*before.columns, *after.columns]))
    judged = {name: _column(before, name, old) for name in names}
    columns = {name: _stacked(judged[name], _column(after, name, new)) for name in names}

    target = columns[after.special["target"]]
    is_new = np.arange(len(target.values)) >= len(old)
    is_known = ~np.isnan(target.values)
    stand_in = pd.Series(target.values[: len(old)]).mode().reindex([0])[0]
    columns[target.name] = replace(target, values=np.where(is_new & ~is_known, stand_in, target.values))
    positions = np.concatenate([before.positions[old], offset + after.positions[new]])
    both = replace(before, header=replace(before.header, names=names), columns=columns, positions=positions)
    data = dataset_of(both, params, model_columns, judged)
    kept = np.isin(positions, np.asarray(data.rows))
    _check_sides(np.bincount(is_new[kept], minlength=2).tolist())
    sources = [each.raw.rows_in_source for each in ([after] if earlier is None else [before, after])]
    return Pair(data, is_new[kept], is_known[kept], totals, sources, _mismatches(before, after, data))


def _check_sides(rows: list[int]) -> None:
    if min(rows) < MIN_SIDE_ROWS:
        raise InputError(fact("change.too_few_rows", before=rows[0], after=rows[1], least=MIN_SIDE_ROWS))


def _moment(params: Params, time: Column) -> float:
    """`baseline` on the scale of the `time` column."""
    text = params.baseline
    number = float(pd.to_numeric(text, errors="coerce"))
    found: np.ndarray | None = np.array([number])
    if time.kind == "date":
        try:
            found = dates.compact_dates(np.array([number])) or dates.parse_dates(pd.Series([text]), params.day_first)
        except dates.DayOrMonthFirst:
            found = None
    if time.levels or found is None or np.isnan(found[0]):
        example = time.label(np.nanmax(time.values))
        raise InputError(fact("change.no_moment", given=text, column=time.name, example=example))
    return float(found[0])


def _column(read: Read, name: str, rows: np.ndarray) -> Column:
    column = read.columns.get(name)
    return column.take(rows) if column else Column(name, "number", np.full(len(rows), np.nan))


def _stacked(before: Column, after: Column) -> Column:
    """Of the baseline's kind, as a model that was fitted there takes it: what is not of that kind is missing."""
    if before.missing == len(before.values):
        return replace(after, values=np.append(before.values, after.values))
    if before.levels:
        after = after if after.levels else after.as_category()
        levels = pd.Index(list(dict.fromkeys([*before.levels, *after.levels])), dtype=object)
        values = _looked_up(levels.get_indexer(after.levels), after)
        before = replace(before, levels=list(levels), names=after.names | before.names)
    elif after.levels and before.kind == "number":
        values = _looked_up(pd.to_numeric(pd.Series(after.levels), errors="coerce").to_numpy(float), after)
    else:
        values = after.values if after.kind == before.kind and not after.levels else after.values * np.nan
    both = replace(before, values=np.append(before.values, values), doubt=before.doubt or after.doubt)
    return both.as_category() if both.levels else both


def _looked_up(by_level: np.ndarray, column: Column) -> np.ndarray:
    values = np.append(np.where(np.isfinite(by_level), by_level, np.nan), np.nan)
    return np.asarray(values[np.nan_to_num(column.values, nan=-1).astype(int)])


def _mismatches(before: Read, after: Read, data: Dataset) -> list[Fact]:
    """Of the columns that the user has not left out."""
    by_choice = {name for name, why in data.reading.dropped.items() if why.kind != "columns.empty"}
    old, new = ({k: c for k, c in each.columns.items() if k not in by_choice} for each in (before, after))
    lacking = {
        "change.only_before": [name for name in old if name not in new and name != data.target.name],
        "change.only_after": [
            name
            for name in new
            if name not in old or (name not in data.names and _filled(new[name]) and not _filled(old[name]))
        ],
    }
    return [fact(kind, names=names) for kind, names in lacking.items() if names] + [
        fact("change.other_kind", name=name, before=column.kind, after=new[name].kind)
        for name, column in old.items()
        if name in new and column.kind != new[name].kind and _filled(column) and _filled(new[name])
    ]


def _filled(column: Column) -> bool:
    return column.missing < len(column.values)
