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
from tests.support import AWKWARD_NAMES, manifest_of, small_table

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


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_brief_prints_on_one_page_and_needs_no_statistics(crowded, language, tab, tmp_path):
    (brief := tmp_path / "brief.html").write_bytes(crowded.with_params(language=language).merge().brief_page())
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
    assert 0.7 < summary.score.value < 0.97 and f"leak, a model has ROC AUC {summary.score.value:.3f}" in answer


def test_on_a_phone_the_briefs_first_screen_holds_every_line_and_it_links_to_the_mailed_report(tab, tmp_path):
    table = small_table(500).eval("label = label + c + d").assign(label=lambda table: table.label.round().clip(-1, 1))
    (path := tmp_path / "brief.html").write_bytes(Study(table, methods=["evidence", "effects"]).merge().brief_page())
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.goto(path.as_uri())
    bottoms = tab.evaluate(
        "() => [...document.querySelectorAll('ol li')].map((li) => li.getBoundingClientRect().bottom)"
    )
    page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    assert len(bottoms) == 5 and max(bottoms) < 844 and [link["href"] for link in page.select("a")] == ["report.html"]
    assert "read as an amount" in page.text and "`" not in page.text and not page.select("code")


def test_a_faded_factor_leads_nowhere_and_the_advice_follows_the_findings():
    random, day = np.random.default_rng(0), np.arange(2400) // 40
    table = pd.DataFrame(random.normal(size=(2400, 2)), columns=["stops", "a"]).assign(day=day)
    table["label"] = table.eval("stops * (day < 30) + 0.3 * a") + random.normal(size=2400)
    summary = Study(table, time="day", methods=["evidence", "factors", "effects"]).merge()
    text, brief = summary.answer().text, BeautifulSoup(summary.brief_page(), "html.parser")
    assert summary.leaders() == ["a"] and [line.b.text for line in brief.select("ol li")] == ["a"]
    assert "“stops” worked early on" in brief.select_one(".warning").text and "only tells the date" in brief.text
    assert text.index("worked early on") < text.index("“a”: ") < text.index("relative: demean")


def test_a_design_that_was_found_is_told_marked_recorded_and_followed(tmp_path):
    table, random = small_table(600), np.random.default_rng(0)
    shop = random.integers(0, 40, 600)
    table = table.assign(shop=[f"shop {k}" for k in shop], area=random.normal(size=40)[shop])
    table.assign(label=table.label + random.normal(0, 1.5, 40)[shop]).to_csv("shops.csv", index=False)
    for name, keys in (("kept", {}), ("dropped", {"drop": ["shop"]})):
        study = Study.from_notebook({"data": "shops.csv", "name": name, "methods": ["evidence", "selection"], **keys})
        summary, folder = study.merge(), tmp_path / "reports" / name
        assert (
            "Rows of one “shop” are alike" in summary.answer().text and "<code>group</code>" in summary.answer().markup
        )
        assert "Records of one “shop” are alike" in text_of(summary.brief_page().decode())
        assert ["design: groups" in view.listing().markup for view in (summary, study.evidence())] == [not keys] * 2
        assert manifest_of(folder)["design"] == {"time": None, "group": ["shop"], "found": ["group"], "gap": 0}
        assert (Study(params=folder / "selected.yaml")._context.design.group == study._context.design.group).all()


def test_the_order_of_a_file_is_not_called_time():
    table = small_table(400)
    study = Study(table.assign(label=table.label + table.pop("d").cumsum() / 4), methods=["evidence"])
    pieces = (
        study.merge().answer() + study.evidence().answer() + study.evidence().over_time() + study.evidence().cautions()
    )
    text = pieces.text + text_of(study.merge().brief_page().decode())
    assert "close together in the file" in text and not re.search("period|over time|later", text)


def test_two_close_means_are_written_apart():
    table = small_table()[["a", "label"]].eval("label = 47.6 + label / 100")
    means = re.search(r"averages (\S+) around \S+ and (\S+) around", Study(table).effects().sentence("a")).groups()
    low, high = table.label.groupby(pd.qcut(table.a, 5, labels=False)).mean()[[0, 4]]
    assert means == (f"{low:.2f}", f"{high:.2f}")


def test_a_signal_without_a_direction_names_its_partner_and_gets_no_number():
    table = small_table(800).drop(columns=["d", "kind", "label"])
    table -= table.mean()  # so that each one's mean effect over these rows is 0
    table["label"] = 2 * table.a * table.b + table.pop("c")
    summary = Study(table, methods=["evidence", "effects"]).merge()
    assert summary.answer().text.count("it acts together with “b”") == 1
    assert re.search("The effect of “.” depends strongly on “.”", summary.answer().text)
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
