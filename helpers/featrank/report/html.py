"""Pieces of HTML. Every text goes through an autoescaping template, so users' text stays text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from featrank.words import number

# Longer tables get a filter box.
_ROWS_WITHOUT_FILTER = 8


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("featrank.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["prose"] = prose
    return environment


def prose(text: str) -> Markup:
    """Set “names” in bold and `keys` as code. Nothing inside quotes is interpreted."""

    if hasattr(text, "__html__"):
        return Markup(text)

    def styled(match: re.Match[str]) -> str:
        return f"“<b>{match[1]}</b>”" if match[1] is not None else f"<code>{match[2]}</code>"

    return Markup(re.sub(r"“([^”]*)”|`([^`“”]+)`", styled, str(escape(text))))


@dataclass(frozen=True)
class Html:
    """A piece of a report, which displays itself in a notebook."""

    markup: Markup = field(default_factory=Markup)
    text: str = ""

    def __add__(self, other: "Html") -> "Html":
        return Html(self.markup + other.markup, "\n".join(filter(None, [self.text, other.text])))

    def __html__(self) -> str:
        return self.markup

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading a name with two dollar signs as a formula.
        return f'<div class="featrank tex2jax_ignore mathjax_ignore">{self.markup}</div>'


def piece(macro: str, text: str = "", **values: Any) -> Html:
    return Html(Markup(getattr(templates().get_template("pieces.html").module, macro)(**values)), text)


def paragraphs(*sentences: str | None, style: str = "") -> Html:
    """A paragraph for each text that is given. `style` is blank, `lead`, `note` or `warning`."""
    given = [sentence for sentence in sentences if sentence]
    return piece("paragraphs", "\n".join(given), sentences=given, style=style)


def bullets(sentences: Iterable[str]) -> Html:
    given = list(sentences)
    return piece("bullets", "\n".join(given), sentences=given) if given else Html()


def heading(text: str) -> Html:
    return piece("heading", text, title=text)


def together(pieces: Iterable[Html]) -> Html:
    return sum(pieces, Html())


def table(
    frame: pd.DataFrame,
    titles: Mapping[str, str] | None = None,
    *,
    most: int | None = None,
    links: Mapping[str, str] | None = None,
    in_prose: str | None = None,
) -> Html:
    """A table whose first column is the index.

    `titles` picks and renames columns, `links` go by row, and the column `in_prose` holds featrank's sentences.
    """
    if titles is not None:
        frame = frame[[name for name in titles if name in frame]].rename(columns=titles)
    shown = frame.iloc[:most]
    numeric = [pd.api.types.is_numeric_dtype(dtype) and not pd.api.types.is_bool_dtype(dtype) for dtype in shown.dtypes]
    columns = [_cells(column) for _, column in shown.items()]
    return piece(
        "table",
        f"[a table of {len(frame):,} rows]",
        corner=shown.index.name or "",
        names=list(shown.columns),
        numeric=numeric,
        rows=list(zip(shown.index, zip(*columns, strict=True) if columns else [()] * len(shown), strict=True)),
        links=links or {},
        in_prose=in_prose,
        left_out=len(frame) - len(shown),
        filtered=len(shown) > _ROWS_WITHOUT_FILTER,
    )


def _cells(column: pd.Series) -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if value else "no" for value in column]
    if pd.api.types.is_numeric_dtype(column):
        return [number(value) for value in column.astype(float)]
    return ["" if value is None or value != value else str(value) for value in column]
