"""Executed notebooks as pages, through nbconvert: code hidden, formulas as MathML, nothing fetched."""

import base64
import re
import threading
from functools import cache
from typing import Any

import nbformat
from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert import TemplateExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from featrank.report.page import page, provenance
from featrank.stages import STAGES
from featrank.store.folder import COLUMNS, RANKING, REPORT, SELECTED, RunFolder
from featrank.store.manifest import Manifest

_TEMPLATE = """
{% for cell in nb.cells if "papermill-error-cell-tag" not in cell.metadata.get("tags", []) %}
{% if cell.cell_type == "markdown" %}{{ cell.source | markdown }}{% endif %}
{% for output in cell.get("outputs", []) %}
{% if output.output_type == "error" %}
<p class="warning">This stage failed here. {{ output.ename | e }}: {{ output.evalue | without_folders | e }}</p>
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


def article(notebook: Any) -> Markup:
    """A notebook's prose and outputs, without the cells that are tagged as being for JupyterLab only."""
    shown = nbformat.v4.new_notebook(
        cells=[cell for cell in notebook.cells if "explore" not in cell.metadata.get("tags", [])]
    )
    with _ONE_AT_A_TIME:
        return Markup(_exporter().from_notebook_node(shown)[0])


def run_pages(folder: RunFolder, manifest: Manifest, stages: list[str]) -> dict[str, bytes]:
    """A page for each of `stages`, and report.html with them all."""
    order = [STAGES[name] for name in sorted(stages, key=lambda name: (name != "merge", STAGES[name].number))]
    articles = {stage.name: article(nbformat.read(folder.path / "notebooks" / stage.notebook, 4)) for stage in order}
    tables = [name for name in (RANKING, COLUMNS) if (folder.path / name).exists()]
    files = [REPORT, *tables, *[SELECTED] * (folder.path / SELECTED).exists()]
    name, made_from = manifest["name"], provenance(manifest)
    links = {stage.title: stage.page for stage in order}
    pages = {
        stage.page: page(
            name,
            stage.title,
            {stage.name: articles[stage.name]},
            links=links,
            downloads={file: file for file in files},
            provenance=made_from,
        )
        for stage in order
    }
    inside = {
        file: "data:text/csv;base64," + base64.b64encode((folder.path / file).read_bytes()).decode() for file in tables
    }
    anchors = {stage.title: f"#{stage.name}" for stage in order}
    return pages | {REPORT: page(name, "Report", articles, links=anchors, downloads=inside, provenance=made_from)}
