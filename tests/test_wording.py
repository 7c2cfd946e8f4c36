import pickle
import re

import jinja2.meta
import pytest

from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.wording import topic, wording
from tests.claims import TOPICS


@pytest.mark.parametrize("subject", TOPICS)
def test_each_entry_has_both_languages_with_the_same_values(subject):
    environment = wording()._environment
    assert topic(subject).keys() <= {"facts", "labels", "errors"}
    names = [name for section in topic(subject).values() for name in section]
    assert len(names) == len(set(names))
    assert topic(subject, "zh").keys() == topic(subject).keys()
    for title, section in topic(subject).items():
        assert topic(subject, "zh")[title].keys() == section.keys()
        for name in section:
            entry = {language: topic(subject, language)[title][name] for language in ("en", "zh")}
            english, chinese = (jinja2.meta.find_undeclared_variables(environment.parse(entry[key])) for key in entry)
            assert english == chinese, name
            assert not any(re.search("[<&]", re.sub(r"{%.*?%}|{{.*?}}", "", text)) for text in entry.values()), name


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "name", ["No. of refunds", "Trinidad and Tobago", "<b>&lt;</b>", "a `b` “c” d", "{0} {{7*7}}", "x\ny"]
)
def test_users_text_comes_through_unchanged(language, name):
    sentence = wording(language)(unknown("column", "?", [name, f"{name}2", f"{name}3"]).fact)
    assert f"“{name}”" in sentence and f"“{name}3”" in sentence
    assert re.findall("<(?!wbr>)(.*?)>", sentence.__html__()) == ["b", "/b"] * 4


def test_lists_are_those_of_the_language():
    error = unknown("column", "?", "abcdefghijklmn", key="drop")
    assert str(error).endswith("“k”, “l” and 2 more. It is named in `drop`.")
    assert wording("zh")(error.fact).endswith("“k”、“l”和另外 2 个。它出现在 `drop` 中。")


def test_an_error_carries_its_kind_between_processes():
    error = pickle.loads(pickle.dumps(InputError(fact("design.too_many_folds", count=1200, limit=50))))
    assert error.kind == "design.too_many_folds" and "has 1,200 values" in str(error)
    assert str(InputError("a <plain> `message`")) == "a <plain> `message`"
