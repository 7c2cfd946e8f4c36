"""What a notebook gets in place of the result of a stage that does not apply to its table."""

from typing import Any

from featrank.report.html import Html, paragraphs
from featrank.wording import Sentence


class Nothing:
    """Each attribute, call and item of it is nothing again, and it displays as nothing. So later cells run."""

    def __getattr__(self, name: str) -> "Nothing":
        if name.startswith("_"):
            raise AttributeError(name)
        return Nothing()

    def __call__(self, *arguments: Any, **options: Any) -> "Nothing":
        return Nothing()

    def __getitem__(self, key: Any) -> "Nothing":
        return Nothing()

    def __iter__(self) -> Any:
        return iter(())

    def _ipython_display_(self) -> None:
        pass


class NotApplicable(Nothing):
    def __init__(self, reason: Sentence) -> None:
        self._reason = reason

    def answer(self) -> Html:
        return paragraphs(self._reason, style="lead")

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.answer())
