import json
from pathlib import Path

import pytest

from featrank.errors import unknown
from featrank.report.overview import overview_page
from tests.claims import checks, scene
from tests.claims.plainly import held_out_score
from tests.claims.runs import Runs
from tests.support import small_table, with_task

REFUSED = "refused"


def stages_of(case):
    out = case.folder("clean").parent
    return {path.parent.name: json.loads(path.read_bytes())["stages"] for path in out.glob("*/run.json")}


@checks("overview.finished")
def those_have_a_summary(case, count, total):
    stages = stages_of(case)
    assert (count, total) == (sum("merge" in each for each in stages.values()), len(stages) + 1)


@checks("overview.runs_failed")
def those_were_refused(case, names):
    assert names == [REFUSED]


@checks("overview.runs_unfinished")
def those_have_no_summary(case, names):
    assert names == [name for name, stages in stages_of(case).items() if "merge" not in stages]


@checks("overview.run_score")
def a_forest_scores_much_the_same_without_the_leaks(case, run, metric, value, without):
    table = case.tables[run]
    assert without == [name for name in table if name == "leak"]
    assert value == pytest.approx(held_out_score(table, case.studies[run].params, metric, without), abs=0.06)


@scene
def a_run_of_each_outcome(seed):
    table = with_task(small_table(400, seed), "binary")
    leaky = table.assign(leak=table.label == "yes")[["leak", *table]]
    out = Path(f"overview-{seed}").resolve()
    case = Runs.of(out, ["xgboost"], clean=table, leaky=leaky)
    type(case.studies["clean"]).from_notebook({"data": table, "name": "begun", "out": str(out)}).roc_auc()
    overview_page(out, {REFUSED: unknown("column", "x", ["y"]).fact})
    return case
