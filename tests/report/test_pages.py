"""The pages in a real browser."""

import base64
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.report.canvas import embedded
from featrank.report.page import page as framed
from featrank.store.tables import read_csv
from tests.support import AWKWARD_NAMES, ROOT, ranking_of

# Labels that reach outside their figure, or lie on top of each other.
BAD_LABELS = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent.trim());
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  const thin = (a, b) => 0.4 * Math.min(a.width, a.height, b.width, b.height);
  return boxes.flatMap((a, i) => [
    ...(a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 3 || a.bottom > frame.bottom + 3
      ? [`cut: ${texts[i].textContent}`] : []),
    ...boxes.flatMap((b, j) => j > i
      && Math.min(shared(a, b, "left", "right"), shared(a, b, "top", "bottom")) > thin(a, b)
      ? [`overlap: ${texts[i].textContent} / ${texts[j].textContent}`] : []),
  ]);
})"""


@pytest.fixture(params=["demo_run", "awkward_run"])
def run(request):
    return request.getfixturevalue(request.param)


def test_every_page_stands_alone_fits_a_phone_and_links_somewhere(browser, run):
    paths = [*run.glob("*.html"), run.parent / "index.html"]
    assert len(paths) == 11
    for path in paths:
        page, noise = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on(
            "request",
            lambda request, noise=noise: (
                request.url.startswith("data:") or request.is_navigation_request() or noise.append(request.url)
            ),
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened, noise=noise: noise.append(str(happened)))
        page.goto(path.as_uri())
        assert noise == [], path.name
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        assert (
            page.locator("svg:not([role=img][aria-label]), svg[aria-label=''], img, script:not(body > script)").count()
            == 0
        )
        for link in page.eval_on_selector_all("a", "links => links.map((link) => link.getAttribute('href'))"):
            if link.startswith("#"):
                assert page.locator(link).count() == 1
            elif not link.startswith("data:"):
                assert (path.parent / unquote(urlsplit(link).path)).is_file()
        page.set_viewport_size({"width": 1100, "height": 800})
        assert page.evaluate(BAD_LABELS) == [], path.name
        page.close()


def test_the_table_sorts_and_filters_and_is_whole_without_scripts(browser, demo_run):
    ranking = ranking_of(demo_run)
    for scripts in (False, True):
        page = browser.new_page(java_script_enabled=scripts)
        page.goto((demo_run / "index.html").as_uri())
        names = page.locator("table").first.locator("tbody tr:visible th")
        assert names.all_inner_texts() == ranking["feature"].tolist()
    for ascending in (True, False):
        page.get_by_role("button", name="heldout", exact=False).first.click()
        assert names.all_inner_texts() == ranking.sort_values("heldout", ascending=ascending)["feature"].tolist()
    page.get_by_label("Filter the rows").fill("PAIR")
    assert sorted(names.all_inner_texts()) == ["pair_a", "pair_b"]


def test_users_text_appears_as_typed(browser, awkward_run):
    page = browser.new_page()
    page.goto((awkward_run / "report.html").as_uri())
    assert awkward_run.name in page.title()
    assert set(AWKWARD_NAMES) <= set(page.locator("tbody th").all_inner_texts())
    in_figures = "".join(page.locator("svg text").all_text_contents()).replace(" ", "")
    assert [name for name in [*AWKWARD_NAMES, "$x^$", "<i>低</i>"] if name.replace(" ", "") not in in_figures] == []


def test_users_text_is_no_formula_and_no_code(awkward_run):
    assert {"'=1+1", "'@类别"} <= set(ranking_of(awkward_run)["feature"])
    assert set(AWKWARD_NAMES) <= set(read_csv(awkward_run / "feature_importances.csv")["feature"])
    for path in awkward_run.glob("notebooks/*.ipynb"):
        cells = nbformat.read(path, 4).cells
        assert not any("onerror" in cell.source or "结果" in cell.source for cell in cells)
        assert not any(output.get("name") == "stderr" for cell in cells for output in cell.get("outputs", []))


def test_the_report_holds_its_table_and_its_origin_and_the_folder_no_path(run):
    report = (run / "report.html").read_text(encoding="utf-8")
    assert base64.b64encode((run / "feature_importances.csv").read_bytes()).decode() in report
    assert "SHA-256" in report and "<math" in report and "featrank.Study" not in report
    for path in (path for path in run.rglob("*") if path.is_file()):
        assert not any(str(place).encode() in path.read_bytes() for place in (run.parent, ROOT)), path


def test_twenty_classes_and_many_long_names_fit_their_figures(browser, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.normal(size=(400, 20)),
        columns=[f"{'MEASURED WIDTH OF THE THING ' * 3}"[:77] + f" {k:02d}" for k in range(20)],
    )
    table.iloc[:, 1:3] *= [1e7, 1e-7]
    table["label"] = pd.qcut(
        table.iloc[:, 0], 20, labels=[f"a class with quite a long name, number {k}" for k in range(20)]
    )
    study = Study(table, methods=["roc_auc", "shap", "xgboost", "impurity"], xgboost_params={"n_estimators": 5})
    figures = [study.data().plot(), study.roc_auc().plot_curves(), study.shap().plot_beeswarm(), study.explain(0)]
    figures += [study.xgboost().plot(), study.impurity().plot_tree(), study.merge().plot_ranks()]
    pieces = [*map(embedded, figures), *(study.feature(name).card() for name in table.columns[:3])]
    (tmp_path / "page.html").write_bytes(framed("shapes", "Figures", dict(enumerate(piece.markup for piece in pieces))))
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate(BAD_LABELS) == []
    assert "top 15 of 20 features; 5 left out" in page.locator("svg text").all_text_contents()
