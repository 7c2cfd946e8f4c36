from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import featrank
from tests.claims import checks, scene
from tests.claims.plainly import held_out_score, t_values
from tests.claims.runs import Runs
from tests.support import small_table


def sides(case):
    """The first run's table and the last one's."""
    tables = list(case.tables.values())
    return tables[0], tables[-1]


def explained(table):
    """The variance that each number explains. The scenes' columns are independent."""
    numbers = table.select_dtypes("number")
    return numbers.cov().iloc[:-1, -1] ** 2 / numbers.var().iloc[:-1]


def growth(case):
    before, after = map(explained, sides(case))
    return (np.sqrt(after) - np.sqrt(before)).dropna()


# The standard error of a difference of two slopes is about 0.12 in the scenes.
CLEAR = 0.4


@checks("compare.rose")
def they_explain_more(case, names):
    assert (growth(case)[names] > CLEAR).all()


@checks("compare.fell")
def they_explain_less(case, names):
    assert (growth(case)[names] < -CLEAR).all()


@checks("compare.some_changed", "compare.none_changed")
def so_many_slopes_moved(case, count=0):
    assert count == (growth(case).abs() > CLEAR).sum()


@checks("compare.appeared")
def only_the_second_has_them(case, names):
    assert set(names) == set(sides(case)[1].columns[:-1]) - set(sides(case)[0])


@checks("compare.vanished")
def only_the_first_has_them(case, names):
    assert set(names) == set(sides(case)[0].columns[:-1]) - set(sides(case)[1])


def verdicts(case, name):
    return [pd.read_csv(case.folder(run) / "feature_importances.csv", index_col=0).verdict[name] for run in case.tables]


@checks("compare.verdict_went")
def the_files_and_a_linear_model_agree(case, name, before, after):
    assert verdicts(case, name) == [before, after] and before != after
    for table, verdict in zip(sides(case), (before, after), strict=True):
        assert (abs(t_values(table.iloc[:, :-1], table.iloc[:, -1])[name]) > 4) == (verdict == "signal")


@checks("compare.verdict_differs")
def the_verdicts_differ_and_the_slopes_hardly(case, names):
    assert all(len(set(verdicts(case, name))) == 2 for name in names)
    assert (growth(case).reindex(names, fill_value=0).abs() < CLEAR).all()


@checks("compare.scores")
def a_forest_scores_much_the_same(case, metric, before, after, change):
    scores = [held_out_score(case.tables[run], case.studies[run].params, metric) for run in case.tables]
    assert [before, after] == pytest.approx([scores[0], scores[-1]], abs=0.06)
    assert change * (scores[-1] - scores[0]) > 0 or (not change and abs(scores[-1] - scores[0]) < 0.08)


@checks("compare.other_targets")
def the_targets_differ(case, names):
    assert names == [table.columns[-1] for table in sides(case)] and names[0] != names[1]


@checks("compare.same_table")
def the_tables_are_equal(case):
    pd.testing.assert_frame_equal(*sides(case))


def compared(case):
    names = list(case.tables)
    changes = featrank.compare(case.folder(names[0]), case.folder(names[-1]))
    changes.answer(), changes.data_changes()
    return case


@scene
def slopes_move_and_columns_come_and_go(seed):
    before, after = small_table(700, seed), small_table(700, seed + 100)
    faint = np.random.default_rng(seed).normal(size=700)
    before.insert(0, "faint", faint), after.insert(0, "faint", faint)
    after = after.assign(label=after.label + after.b + 1.5 * after.c + 0.2 * faint)
    after = after.rename(columns={"d": "new", "label": "outcome"})
    return compared(Runs.of(Path(f"compare-{seed}").resolve(), ["evidence"], before=before, after=after))


@scene
def a_run_beside_itself(seed):
    return compared(Runs.of(Path(f"same-{seed}").resolve(), ["evidence"], only=small_table(300, seed)))
