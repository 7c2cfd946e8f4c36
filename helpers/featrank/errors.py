"""The errors that featrank raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

from featrank.words import listed


class InputError(ValueError):
    """A mistake in the table or the parameters. The message names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        """Make IPython show the message alone: the traceback would only hide it."""
        return [f"InputError: {self}"]


class StageError(RuntimeError):
    """A stage of a run failed. The run's folder holds the other stages and the failed notebook."""


class Interrupted(Exception):
    """The user stopped the run. It ends the thread that was running a job."""


def unknown(what: str, name: object, known: Iterable[str], *, fix: str = "") -> InputError:
    """Say that `name` does not exist, and what is nearest to it."""
    by_folded = {option.casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    hint = f"Did you mean “{by_folded[close[0]]}”?" if close else f"There are {listed(by_folded.values(), 12)}."
    return InputError(f"There is no {what} “{name}”. {hint} {fix}".strip())
