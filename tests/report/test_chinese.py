"""With `language: zh`, no English is left for a reader to see."""

import re

import jinja2
import nbformat
import pytest

from featrank.runner.render import article
from featrank.wording import topic
from featrank.wording.prose import digest, translations
from tests.claims import TOPICS
from tests.report.english import english_in, english_on
from tests.report.untranslated import NOTEBOOKS, prose_of, untranslated
from tests.support import awkward_table


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_each_cell_of_prose_has_chinese_with_the_same_headings_code_and_formulas(notebook):
    def parts(source):
        return re.findall("^#+", source, re.MULTILINE), set(re.findall("`[^`]+`", source)), source.count("$$")

    if missing := untranslated(notebook):
        pytest.fail(f"Translate into wording/zh/notebooks/{notebook}.md, under these comments:\n\n{missing}", False)
    for source in prose_of(notebook):
        chinese = translations("zh")[digest(source)]
        assert parts(chinese) == parts(source)
        assert english_in(re.sub(r"`[^`]+`|\$+[^$]+\$+", "", chinese)) == []


def test_no_translation_outlives_its_cell():
    current = {digest(source) for notebook in NOTEBOOKS for source in prose_of(notebook)}
    assert translations("zh").keys() - current == set()


def test_a_cell_that_the_user_edited_stays_theirs():
    source = prose_of("00_data")[0]
    cells = [nbformat.v4.new_markdown_cell(text) for text in (f"{source}\r\n", f"{source} (for Anna)")]
    shown = article(nbformat.v4.new_notebook(cells=cells), "zh")
    assert english_on(shown) == [f"{source} (for Anna)".removeprefix("# ")]


def test_english_is_found_in_prose_figures_formulas_and_what_is_read_aloud():
    markup = """<p>“the rate”的 SHAP <code>drop</code></p><p>the rate of 收入</p><math><mtext>gain</mtext></math>
    <svg aria-label="bars"><text>the ra…</text><text>收入 rows</text></svg>"""
    assert english_on(markup, ["the rate"]) == ["the rate of 收入", "bars", "gain", " rows"]


@pytest.mark.parametrize("subject", TOPICS)
def test_no_branch_of_a_chinese_sentence_is_english(subject):
    """A run says only some of the catalogue. An error may quote what the user must type."""
    entries = topic(subject, "zh").get("facts", {}) | topic(subject, "zh").get("labels", {})
    found = {}
    for name, entry in entries.items():
        tokens = jinja2.Environment().lex(re.sub("`[^`]+`", "", entry))
        found[name] = english_in(" ".join(text for _, kind, text in tokens if kind == "data"))
    assert {name: words for name, words in found.items() if words and f"{subject}.{name}" != "page.lang"} == {}


def test_no_page_of_a_chinese_run_has_english(awkward_run):
    table, found = awkward_table(), {}
    users_text = {awkward_run.name, f"{awkward_run.name}.csv", *table, *table["@类别"], *table["结果<b>"]}
    # report.html repeats the stages' pages, so it is blamed only for what is its own.
    for path in sorted(awkward_run.parent.rglob("*.html"), key=lambda path: path.name != "report.html"):
        markup, page = path.read_text(encoding="utf-8"), path.name if path.parent == awkward_run else "overview"
        found |= dict.fromkeys(english_on(markup, users_text), page)
        if '<html lang="zh-Hans">' not in markup:
            found[f"the lang attribute of {page}"] = page
    if found:
        pytest.fail("\n".join(sorted(f"{page}: {text}" for text, page in found.items())), pytrace=False)
