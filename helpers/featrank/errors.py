"""The errors and warnings that featrank raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

from featrank.facts import Fact, fact


class _Worded(Exception):
    """An error that holds a fact, and so has a `kind` and can be said in any language."""

    @property
    def fact(self) -> Fact:
        cause = self.args[0] if self.args else ""
        return cause if isinstance(cause, Fact) else fact("terms.verbatim", text=str(cause))

    @property
    def kind(self) -> str:
        return self.fact.kind

    def __str__(self) -> str:
        from featrank.wording import wording  # a run with no error never needs the catalogue

        return str(wording()(self.fact))


class InputError(_Worded, ValueError):
    """A mistake in the table or the parameters. The message names the cause and the fix, and `kind` is its type."""

    def _render_traceback_(self) -> list[str]:
        """Make IPython show the message alone: the traceback would only hide it."""
        return [f"InputError: {self}"]


class StageError(_Worded, RuntimeError):
    """A stage of a run failed. The run's folder holds the other stages and the failed notebook."""


class Caution(_Worded, UserWarning):
    """A warning to a caller in Python, who has no page to read it on."""


class Interrupted(Exception):
    """The user stopped the run. It ends the thread that was running a job."""


def unknown(what: str, name: object, known: Iterable[str], *, key: str = "", fix: Fact | None = None) -> InputError:
    """Say that `name`, which `key` gave, does not exist, and what is nearest to it."""
    by_folded = {option.casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    return InputError(
        fact(
            "unknown.name",
            what=what,
            wanted=str(name),
            close=by_folded[close[0]] if close else None,
            known=[] if close else list(by_folded.values()),
            fix=fact("unknown.named_in", key=key) if key else fix,
        )
    )
