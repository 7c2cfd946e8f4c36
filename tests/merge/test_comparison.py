import itertools
import shutil

import pytest

import featrank
from featrank import Study
from featrank.merge.comparison import feature_changes
from featrank.report.views.compare import run_links
from tests.support import ROOT, small_table, with_task

FORMAT_1 = ROOT / "tests" / "fixtures" / "format_1"


def ranking(table):
    return Study(table, methods=["evidence"]).importances().set_index("feature")


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_samples_of_one_population_show_no_change(task):
    rankings = [ranking(with_task(small_table(800, seed), task)) for seed in range(5)]
    for before, after in itertools.pairwise(rankings):
        assert set(feature_changes(before, after, True)["change"]) == {"unchanged"}


def test_planted_changes_are_found():
    later = small_table(1500, seed=1)
    later = later.assign(label=later.label + later.b + later.c).rename(columns={"d": "new"})
    changes = feature_changes(ranking(small_table(1500)), ranking(later), True)
    assert changes["change"].to_dict() == {
        "a": "unchanged",
        "kind": "unchanged",
        "b": "fell",
        "c": "rose",
        "d": "vanished",
        "new": "appeared",
    }
    assert changes.at["c", "verdict_changed"]


def test_a_run_folder_of_format_1_and_its_history_open(tmp_path, command):
    (earlier,) = (FORMAT_1 / "history").iterdir()
    changes = featrank.compare(earlier, FORMAT_1)
    assert changes.table.loc[["=a", "收入"], "change"].tolist() == ["unchanged", "rose"]
    assert changes.table.at["收入", "verdict_after"] == "signal"
    done = command("compare", earlier, FORMAT_1, "--out", "new/changes.html")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "new" / "changes.html").read_text(encoding="utf-8")
    assert "Rose in importance: “<b>收入</b>”" in page and "<svg" in page and str(ROOT) not in page


def test_a_comparison_links_to_its_two_runs(tmp_path):
    folders = [tmp_path / "out" / name for name in ("first #1", "second")]
    for folder, name in zip(folders, ("index.html", "report.html"), strict=True):
        (shutil.copytree(FORMAT_1, folder) / name).touch()
    assert run_links(*folders, tmp_path / "new" / "changes.html", "en") == {
        "Before: small": "./../out/first%20%231/index.html",
        "After: small": "./../out/second/report.html",
    }


def test_a_run_into_a_folder_of_format_1_keeps_its_tables(tmp_path, table_file, warm):
    folder = shutil.copytree(FORMAT_1, tmp_path / "reports" / "small")
    featrank.run(table_file, methods=["roc_auc"])
    kept = [(place / "feature_importances.csv").read_bytes() for place in (folder / "history").iterdir()]
    assert len(kept) == 2 and (FORMAT_1 / "feature_importances.csv").read_bytes() in kept


def test_a_folder_that_is_no_run_or_of_a_later_format_is_refused(tmp_path):
    with pytest.raises(featrank.InputError, match=r"no run\.json"):
        featrank.compare(tmp_path, FORMAT_1)
    (tmp_path / "run.json").write_text('{"format": 2}')
    with pytest.raises(featrank.InputError, match="later featrank"):
        featrank.compare(tmp_path, FORMAT_1)
