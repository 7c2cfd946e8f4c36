"""The pages in a real browser."""

import base64
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from featrank import Study
from featrank.report.canvas import embedded
from featrank.report.page import page as framed
from featrank.stages import STAGES
from featrank.store.tables import read_csv
from tests.support import AWKWARD_NAMES, ROOT, ranking_of, statuses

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
TOO_WIDE_OR_SMALL = """() => [
  ...(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : []),
  ...[...document.querySelectorAll("svg text")].filter((text) => text.checkVisibility()).flatMap((text) => {
    const { a, b } = text.getScreenCTM();
    const pixels = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
    return pixels < 11 ? [`${pixels.toFixed(1)} px: ${text.textContent}`] : [];
  }),
]"""
FIRST_SCREEN = """() => [...document.querySelectorAll("main :is(h1, p, li)")]
  .filter((part) => part.getBoundingClientRect().bottom <= innerHeight)
  .map((part) => [part.className, part.textContent])"""
CONTENTS = """() => ({
  strays: document.querySelectorAll(
    "svg:not([role=img][aria-label]), svg[aria-label=''], img, script:not(body > script)").length,
  links: [...document.querySelectorAll("a:not([href^='data:'])")].map((link) => link.getAttribute("href")),
  ids: [...document.querySelectorAll("[id]")].map((part) => part.id),
})"""
SCROLLING_FIGURES = """() => [...document.querySelectorAll("figure")]
  .filter((figure) => figure.scrollWidth > figure.clientWidth + 1).map((figure) => figure.closest("article").id)"""
PHONE = {"width": 390, "height": 844}


def stages_of(run):
    return [STAGES[name] for name, status in statuses(run).items() if status == "ok"]


@pytest.fixture(params=["demo_run", "awkward_run"])
def run(request):
    return request.getfixturevalue(request.param)


def test_every_page_stands_alone_and_links_somewhere(browser, run):
    paths = [*run.glob("*.html"), run.parent / "index.html"]
    assert {path.name for path in paths} >= {"report.html", *(stage.page for stage in stages_of(run))}
    page, noise = browser.new_page(), []
    page.on(
        "request",
        lambda asked: asked.url.startswith("data:") or asked.is_navigation_request() or noise.append(asked.url),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: noise.append(str(happened)))
    for path in paths:
        page.goto(path.as_uri())
        found = page.evaluate(CONTENTS)
        assert noise == [] and found["strays"] == 0, path.name
        for link in set(found["links"]):
            if link.startswith("#"):
                assert found["ids"].count(link[1:]) == 1
            else:
                assert (path.parent / unquote(urlsplit(link).path)).is_file()
    page.close()


def test_on_a_phone_every_page_fits_and_its_figures_can_be_read(tab, run):
    tab.set_viewport_size(PHONE)
    faults = []
    # report.html repeats the stages' pages.
    for path in sorted({*run.glob("*.html"), run.parent / "index.html"} - {run / "report.html"}):
        tab.goto(path.as_uri())
        faults += [f"{path.name}: {fault}" for fault in tab.evaluate(TOO_WIDE_OR_SMALL) + tab.evaluate(BAD_LABELS)]
    assert not faults, "\n".join(dict.fromkeys(faults))


def test_on_a_phone_the_first_screen_holds_the_answer_and_the_leak(tab, awkward_run):
    tab.set_viewport_size(PHONE)
    faults = []
    for stage in (stage for stage in stages_of(awkward_run) if stage.name != "data"):
        tab.goto((awkward_run / stage.page).as_uri())
        styles, text = zip(*tab.evaluate(FIRST_SCREEN), strict=True)
        faults += [f"{stage.page}: no answer"] * ("lead" not in styles)
        faults += [f"{stage.page}: no leak"] * (not any("催收次数" in part and "泄漏" in part for part in text))
    assert not faults, "\n".join(faults)


def test_each_file_of_a_stage_can_be_had_beside_a_table(run):
    files = {"data": ["columns.csv"]}
    faults = []
    for stage in stages_of(run):
        soup = BeautifulSoup((run / stage.page).read_text(encoding="utf-8"), "html.parser")
        offered = {link["download"] for link in soup.select("main a[download]")}
        faults += [file for file in files.get(stage.name, stage.files) if (run / file).exists() and file not in offered]
        faults += [stage.page] * (not offered)
    assert not faults, faults


def test_the_table_sorts_and_filters_and_is_whole_without_scripts(browser, demo_run):
    ranking = ranking_of(demo_run)
    for scripts in (False, True):
        page = browser.new_page(java_script_enabled=scripts)
        page.goto((demo_run / "index.html").as_uri())
        names = page.locator("table").first.locator("tbody tr:visible th")
        assert names.all_inner_texts() == ranking["feature"].tolist()
    for ascending in (True, False):
        page.get_by_role("button", name="share").click()
        order = ranking.sort_values("share", key=pd.to_numeric, ascending=ascending, kind="stable")
        assert names.all_inner_texts() == order["feature"].tolist()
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
    assert report.count(base64.b64encode((run / "feature_importances.csv").read_bytes()).decode()) == 1
    assert "SHA-256" in report and "<math" in report and "featrank.Study" not in report
    for path in (path for path in run.rglob("*") if path.is_file()):
        assert not any(str(place).encode() in path.read_bytes() for place in (run.parent, ROOT)), path


@pytest.fixture(scope="module")
def crowded_page(tmp_path_factory):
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
    path = tmp_path_factory.mktemp("crowded") / "page.html"
    path.write_bytes(framed("shapes", "Figures", dict(enumerate(piece.markup for piece in pieces))))
    return path


def test_twenty_classes_and_many_long_names_fit_their_figures(tab, crowded_page):
    tab.set_viewport_size(PHONE)
    tab.goto(crowded_page.as_uri())
    assert tab.evaluate(BAD_LABELS) + tab.evaluate(TOO_WIDE_OR_SMALL) == []
    assert ">top 15 of 20 features; 5 left out<" in crowded_page.read_text(encoding="utf-8")


def test_on_a_laptop_no_figure_hides_a_part_of_itself(tab, awkward_run):
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto((awkward_run / "report.html").as_uri())
    assert tab.evaluate(SCROLLING_FIGURES) == []


BROKEN_IN_PRINT = """() => [...document.querySelectorAll("th")].flatMap((head) => {
  const small = parseFloat(getComputedStyle(head).fontSize) < 11 ? [`small: ${head.textContent}`] : [];
  const texts = document.createTreeWalker(head, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
  const table = head.closest(".table"), room = getComputedStyle(table).page == "wide" ? 960 : innerWidth;
  return [...small, ...broken, ...(head.getBoundingClientRect().right > room ? [`cut: ${head.textContent}`] : [])];
})"""


def test_in_print_tables_can_be_read_and_no_heading_breaks_within_a_word(browser, demo_run):
    page = browser.new_page(viewport={"width": 718, "height": 1000})  # A4, less margins of a centimetre
    page.emulate_media(media="print")
    page.goto((demo_run / "report.html").as_uri())
    assert page.evaluate(BROKEN_IN_PRINT) == []
