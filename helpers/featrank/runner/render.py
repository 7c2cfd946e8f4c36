"""Executed notebooks as pages, through nbconvert: code hidden, formulas as MathML, nothing fetched."""

import re
import threading
from functools import cache, partial
from typing import Any

import nbformat
from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert import TemplateExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from featrank.report.downloads import Downloads
from featrank.report.page import page, provenance
from featrank.stages import STAGES
from featrank.store.folder import COLUMNS, RANKING, REPORT, SELECTED, RunFolder
from featrank.store.manifest import Manifest
from featrank.wording import Language, wording
from featrank.wording.prose import translated

_BRIEF, _WORKBOOK = "brief.html", "report.xlsx"
_TEMPLATE = """
{% for cell in nb.cells %}
{% if cell.cell_type == "markdown" %}{{ cell.source | markdown }}{% endif %}
{% for output in cell.get("outputs", []) %}
{% if output.output_type == "error" %}
<p class="warning">{{ resources.failed | e }}
<samp>{{ output.ename | e }}: {{ output.evalue | without_folders | e }}</samp></p>
{% elif output.output_type == "stream" %}{% if output.name == "stdout" %}<pre>{{ output.text | e }}</pre>{% endif %}
{% elif "image/svg+xml" in output.data %}<figure>{{ output.data["image/svg+xml"] }}</figure>
{% elif "text/html" in output.data %}{{ output.data["text/html"] }}
{% elif "image/png" in output.data %}
<figure><img alt="{{ output.data.get("text/plain", "A figure") | e }}"
 src="data:image/png;base64,{{ output.data["image/png"] }}"></figure>
{% elif output.data.get("text/plain") %}<pre>{{ output.data["text/plain"] | e }}</pre>
{% endif %}
{% endfor %}
{% endfor %}
"""
_ONE_AT_A_TIME = threading.Lock()


class _MathAsMathML(IPythonRenderer):
    def block_math(self, body: str) -> str:
        return f'<div class="formula">{convert(body, display="block")}</div>'

    def inline_math(self, body: str) -> str:
        return convert(body)


@cache
def _exporter() -> TemplateExporter:
    markdown = MarkdownWithMath(renderer=_MathAsMathML(escape=False, exclude_anchor_links=True))
    filters = {
        # Several notebooks share report.html, where their headings' ids would clash.
        "markdown": lambda source: re.sub(r'(<h\d) id="[^"]*"', r"\1", markdown.render(source)),
        "without_folders": lambda text: re.sub(r"(?<![\w.])(?:[A-Z]:)?(?:[/\\][^/\\\s]+)+[/\\]", "", text),
    }
    return TemplateExporter(raw_template=_TEMPLATE, filters=filters, exclude_input=True)


def article(notebook: Any, language: Language = "en") -> Markup:
    """A notebook's prose, in `language`, and its outputs."""
    shown = nbformat.v4.new_notebook(
        cells=[
            nbformat.v4.new_markdown_cell(translated(cell.source, language)) if cell.cell_type == "markdown" else cell
            for cell in notebook.cells
            if "papermill-error-cell-tag" not in cell.metadata.get("tags", [])  # its signposts to an error
        ]
    )
    with _ONE_AT_A_TIME:
        return Markup(_exporter().from_notebook_node(shown, {"failed": wording(language)("page.failed_here")})[0])


def run_pages(folder: RunFolder, manifest: Manifest, stages: list[str], early_summary: Any = None) -> dict[str, bytes]:
    """A page for each of `stages`, and report.html with them all. They link to the files that are there now.

    An `early_summary` stands for the merge notebook of an unfinished run, which gets no report.html.
    """
    language = folder.fingerprints.params.language
    say = wording(language)
    order = [STAGES[name] for name in sorted(stages, key=lambda name: (name != "merge", STAGES[name].number))]
    titles = {stage.name: say.term(stage.name, "stages") for stage in order}
    unsaved = {"merge": early_summary}
    articles = {
        name: article(
            unsaved.get(name) or nbformat.read(folder.path / "notebooks" / STAGES[name].notebook, 4), language
        )
        for name in titles
    }
    tables = [RANKING, COLUMNS, *(file for stage in order for file in stage.files), _WORKBOOK, SELECTED]
    files = Downloads(folder.path, tables, say)
    framed = partial(page, manifest["name"], language=language, provenance=provenance(manifest, say))

    links = [(titles[stage.name], stage.page) for stage in order]
    if (folder.path / _BRIEF).exists():
        links.insert(1, (say("page.brief"), _BRIEF))
    whole = [] if early_summary else [Markup('<a href="{0}">{0}</a>').format(REPORT)]
    footer = [*whole, *map(files.link, files.names)]
    pages = {
        stage.page: framed(
            titles[stage.name], {stage.name: files.placed(articles[stage.name])}, links=dict(links), downloads=footer
        )
        for stage in order
    }
    if early_summary:
        return pages

    # report.html is mailed alone, so it holds its files. Those that stand beside a table are not held twice.
    bodies = {name: files.placed(body, inline=True) for name, body in articles.items()}
    pages[REPORT] = framed(
        say("page.report"),
        bodies,
        links={title: f"#{name}" for name, title in titles.items()},
        downloads=[files.link(name, inline=True) for name in files.names if name not in files.held],
    )
    return pages
