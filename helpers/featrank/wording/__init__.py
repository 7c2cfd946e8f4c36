"""Facts in, sentences out: the only place that knows a language.

A language is a folder beside this file, with a catalogue of Jinja templates. Values are never searched or edited once
they are in a sentence, so users' text comes through unchanged.
"""

import html
import re
import tomllib
from collections import ChainMap
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from babel import Locale
from babel.lists import format_list
from markupsafe import Markup, escape

from featrank.facts import Fact, fact
from featrank.stages import STAGES
from featrank.words import number, percent

Language = str  # the name of its folder
Section = dict[str, str]  # name → template

_OWN_TAGS = re.compile("</?b>|<wbr>|(</?code>)")


class Sentence(str):
    """Plain text that also knows its HTML, in which names are bold and keys are code."""

    _markup: Markup

    @classmethod
    def of(cls, markup: Markup) -> "Sentence":
        # Users' text is escaped here, so the only tags are the catalogue's.
        sentence = cls(html.unescape(_OWN_TAGS.sub(lambda tag: "`" if tag[1] else "", str(markup))))
        sentence._markup = markup
        return sentence

    def __html__(self) -> Markup:
        return self._markup


def _read(language: Language, name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(__name__) / language / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def topic(name: str, language: Language = "en") -> dict[str, Section]:
    """One file of the catalogue, with its sections `facts`, `labels` and `errors`."""
    return _read(language, name)


class Wording:
    """`say(fact)` and `say("topic.name", **values)` give a Sentence."""

    def __init__(self, language: Language) -> None:
        script = _read(language, "language")
        self.language, self._spaces = language, script["spaces"]
        self._locale = Locale.parse(script["locale"])
        self._templates: dict[str, jinja2.Template] = {}
        self._environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, finalize=self._said_if_fact
        )
        self._environment.filters |= {
            "name": Markup("“<b>{}</b>”").format,
            "quoted": "“{}”".format,
            "names": self._names,
            "code": Markup("<code>{}</code>").format,
            "joined": self._joined,
            "term": self.term,
            "measure": self.measure,
            # Chinese sets a space around a Latin word, and none around its own.
            "spaced": lambda word: f" {word} " if word.isascii() else word,
            "number": number,
            "percent": percent,
            "score": lambda value, metric: percent(value) if metric == "accuracy" else f"{value:.3f}".replace("-", "−"),
            "count": lambda count: number(round(count)),
            "plural": self._plural,
            "counted": lambda count, one, other: f"{number(count)} {self._plural(count, one, other)}",
        }

    def __call__(self, said: Fact | str, /, **values: Any) -> Sentence:
        return self.sentence(said if isinstance(said, Fact) else fact(said, **values))

    def sentence(self, said: Fact) -> Sentence:
        if said.kind not in self._templates:
            subject, _, name = said.kind.partition(".")
            sections = topic(subject, self.language).values()
            entry = ChainMap(*sections)[name]
            source = re.sub("`([^`]+)`", r"<code>\1</code>", entry)
            self._templates[said.kind] = self._environment.from_string(source)
        return Sentence.of(Markup(self._templates[said.kind].render(said.values)))

    def term(self, name: str, subject: str = "terms") -> Sentence:
        """The word for an identifier such as `log loss` or `no_evidence`, from a topic's labels."""
        if subject == "stages" and name not in topic(subject)["labels"]:  # a new method has only its line in STAGES
            return self("terms.verbatim", text=STAGES[name].title)
        return self(f"{subject}.{name}")

    def measure(self, method: str) -> Sentence:
        """What a method's scores are called beside those of other methods."""
        return self("stages.measure", method=method)

    def paragraph(self, *sentences: Fact | Sentence | None) -> Sentence:
        """Sentences one after another, without those that are None."""
        space = Markup(" " if self._spaces else "")
        return Sentence.of(space.join(self._said_if_fact(sentence) for sentence in sentences if sentence))

    def _said_if_fact(self, value: Any) -> Any:
        return self.sentence(value) if isinstance(value, Fact) else value

    def _plural(self, count: int | list[Any], one: str, other: str) -> str:
        return one if self._locale.plural_form(len(count) if isinstance(count, list) else count) == "one" else other

    def _names(self, names: Iterable[object], most: int = 5, style: Any = "standard") -> Markup:
        return self._joined(map(self._environment.filters["name"], names), most, style)

    def _joined(self, parts: Iterable[object], most: int = 5, style: Any = "standard") -> Markup:
        """A list with “and”, or with `style="or"`. Past `most` parts, the rest are counted."""
        listed = list(parts)
        if len(listed) > most:
            listed[most:] = [fact("terms.more", count=len(listed) - most)]
        texts = [str(escape(self._said_if_fact(part))) for part in listed]
        if not self._spaces:  # Firefox finds no place to break a line between two quoted Latin names
            texts[1:] = [f"<wbr>{text}" for text in texts[1:]]
        return Markup(format_list(texts, style, self._locale))


@cache
def wording(language: Language = "en") -> Wording:
    return Wording(language)
