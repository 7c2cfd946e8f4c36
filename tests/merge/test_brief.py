"""brief.html and the summary, as people read them."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from featrank import Study
from tests.claims.summary import FEW_TREES
from tests.support import AWKWARD_NAMES, small_table

JARGON = r"q-value|p-value|loss|AUC|R²|SHAP|XGBoost|impurity|permutation|held-out|interval|signal|q 值|损失|置信|留出"


@pytest.fixture(scope="module")
def crowded():
    """More signals than a page has room for, long names in every list, and a leak."""
    random, rows = np.random.default_rng(0), 1200
    names = [*AWKWARD_NAMES[::-1], *(f"the number of times that this customer did thing {k}" for k in range(8))]
    table = pd.DataFrame(random.normal(size=(rows, len(names))).round(2), columns=names)
    chance = table.iloc[:, :7] @ np.linspace(2, 1, 7) + random.logistic(size=rows)
    table["left"] = np.where(chance > 0, "yes", "no")
    table["refund"] = table["left"] == "yes"
    return Study(table, target="left", methods=["evidence", "effects"], **FEW_TREES)


def text_of(page):
    return re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.DOTALL)


@pytest.fixture(scope="module", params=["en", "zh"])
def brief(request, crowded, tmp_path_factory):
    path = tmp_path_factory.mktemp("brief") / "brief.html"
    path.write_bytes(crowded.with_params(language=request.param).merge().brief_page())
    return path


def test_the_brief_prints_on_one_page_and_needs_no_statistics(brief, tab):
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.goto(brief.as_uri())
    text, strays, width, alarm, top = tab.evaluate("""() => {
      const [body, alarm] = [document.body, document.querySelector(".warning")];
      const strays = document.querySelectorAll("img, script").length;
      return [body.innerText, strays, body.scrollWidth, alarm.innerText, alarm.getBoundingClientRect().top];
    }""")
    assert not re.search(JARGON, text) and strays == 0 and width <= 390
    assert "refund" in alarm and top < 700
    assert [len(PdfReader(io.BytesIO(tab.pdf(format=paper))).pages) for paper in ("A4", "Letter")] == [1, 1]


def test_the_summary_opens_with_the_briefs_findings_and_the_score_without_leaks(crowded):
    summary = crowded.merge()
    answer, brief = summary.answer().markup, summary.brief_page().decode()
    first_effect = re.search("<li>(.*?)</li>", answer)[1]
    assert first_effect in brief and "points" in first_effect
    assert summary.leaks == ["refund"] and "refund" not in summary.leaders()
    assert 0.7 < summary.score.value < 0.97 and f"{summary.score.value:.3f}" in text_of(answer).split("refund")[0]


def test_a_signal_without_a_direction_names_its_partner_and_gets_no_number():
    table = small_table(800).drop(columns=["d", "kind", "label"])
    table["label"] = 2 * table.a * table.b + table.pop("c")
    summary = Study(table, methods=["evidence", "effects"]).merge()
    assert summary.answer().text.count("it acts together with “b”") == 1
    assert summary.listing().markup.count("no clear effect") == 2


def test_the_summarys_table_has_few_columns_and_links_to_the_rest(crowded):
    listing = crowded.merge().listing().markup
    assert listing.count('scope="col"') <= 8 and listing.count('scope="row"') == 17
    assert 'data-download="feature_importances.csv"' in listing


def test_the_evidence_page_gives_a_leak_the_summarys_verdict(crowded):
    for view in (crowded.merge(), crowded.evidence()):
        row = BeautifulSoup(view.listing().markup, "html.parser").select_one("tr.marked")
        assert "refund" in row.th.text and {"leak", "signal"} & {cell.text for cell in row.select("td")} == {"leak"}


@pytest.mark.parametrize(("declared", "warns"), [([], True), ([-999], False), ({"a": [-999]}, True)])
def test_a_code_in_special_values_is_not_warned_of(declared, warns):
    table = small_table().assign(b=lambda table: (10 * table.b).round().abs().mask(table.c > 1, -999))
    study = Study(table, methods=["roc_auc"], special_values=declared)
    assert ["-999" in view.answer().text for view in (study.data(), study.merge())] == [warns] * 2
