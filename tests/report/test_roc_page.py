"""The ROC page with several classes."""

import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import roc_auc_score

from featrank import Study
from featrank.report.canvas import embedded
from tests.report.english import english_on
from tests.support import small_table, with_task

LABELS = {"low": "a long label of a class, that differs at its end: 1", "middle": "feature", "high": "<b>高</b>"}


@pytest.fixture(scope="module")
def table():
    return with_task(small_table(), "multiclass").replace({"label": LABELS})


def test_each_class_has_its_auc_under_its_whole_label(table):
    rows = BeautifulSoup(Study(table, target="label").roc_auc().listing().markup, "html.parser").select("table")[1]
    (_, *labels), *body = ([cell.get_text() for cell in row.select("th, td")] for row in rows.select("tr"))
    assert sorted(labels) == sorted(LABELS.values())
    shown = {name: list(map(float, aucs)) for name, *aucs in body}
    for name in "abcd":
        expected = [roc_auc_score(table["label"] == label, table[name]) for label in labels]
        assert shown[name] == pytest.approx(expected, abs=5e-4)


def test_the_chinese_page_has_no_english(table):
    view = Study(table, target="label", language="zh", name="三类").roc_auc()
    page = view.answer() + embedded(view.plot()) + embedded(view.plot_curves()) + view.cautions() + view.listing()
    assert english_on(page.markup, [*table, *LABELS.values()]) == []
