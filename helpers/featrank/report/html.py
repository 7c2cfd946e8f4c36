"""Pieces of HTML. Every text goes through an autoescaping template, so users' text stays text."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from featrank.report.formats import number_format, percent_format
from featrank.wording import Wording, wording

# Longer tables get a filter box.
_ROWS_WITHOUT_FILTER = 8
_ENGLISH = wording()


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("featrank.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["english"] = _ENGLISH
    return environment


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


def download(file: str) -> Html:
    """The place for a link to a file of the run's folder. A page fills it in, and a notebook shows nothing."""
    return piece("download", file=file)


def table(
    frame: pd.DataFrame,
    titles: Mapping[str, str] | None = None,
    *,
    say: Wording = _ENGLISH,
    corner: str | None = None,
    most: int | None = None,
    links: Mapping[str, str] | None = None,
    marks: Mapping[str, str] | None = None,
    tags: Mapping[str, str] | None = None,
    percents: Collection[str] = (),
    formats: Mapping[str, Callable[[Any], str]] | None = None,
    download: str | None = None,
) -> Html:
    """A table whose first column is the index, headed `corner`.

    `titles` picks and heads columns. `percents` names columns of shares, and `formats` says how to write the values
    of others. `links`, `tags` and `marks`, which are warnings, go by row. `download` names the file that holds it all.
    """
    titles = {name: name for name in frame} if titles is None else {k: v for k, v in titles.items() if k in frame}
    shown = frame[list(titles)].iloc[:most]
    columns = [_cells(shown[name], say, name in percents, (formats or {}).get(name)) for name in titles]
    return piece(
        "table",
        f"[a table of {len(frame):,} rows]",
        say=say,
        corner=corner or shown.index.name or "",
        heads=[(title, _is_numeric(shown[name])) for name, title in titles.items()],
        rows=list(zip(shown.index, zip(*columns, strict=True) if columns else [()] * len(shown), strict=True)),
        links=links or {},
        marks=marks or {},
        tags=tags or {},
        file=download,
        left_out=len(frame) - len(shown),
        filtered=len(shown) > _ROWS_WITHOUT_FILTER,
    )


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _cells(
    column: pd.Series, say: Wording, is_share: bool, write: Callable[[Any], str] | None
) -> list[tuple[str, str | None]]:
    """Each cell's text and, for a number, the value that it sorts by."""
    if _is_numeric(column):
        values = column.astype(float).to_numpy()
        write = write or (percent_format(values) if is_share else number_format(values))
        return [(write(value), f"{value:.12g}") if math.isfinite(value) else ("–", "") for value in values]
    if pd.api.types.is_bool_dtype(column):
        write = write or (lambda value: say.term("yes" if value else "no"))
    write = write or (lambda value: value if isinstance(value, str) else str(value))
    return [("" if pd.isna(value) is True else write(value), None) for value in column]
