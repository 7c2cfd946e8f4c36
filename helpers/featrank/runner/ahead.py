"""Computing a small table's results in the runner, on a core that the kernel mostly leaves idle."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from threading import Event
from typing import Any

from featrank.merge.disagreement import disagreements
from featrank.merge.ranking import merge
from featrank.merge.rescoring import REFITTED
from featrank.methods.context import Context
from featrank.stages import STAGES
from featrank.threads import at_most, one_blas_thread

# A larger table keeps every core busy by itself, and a second copy of it would count against the memory.
# Ctrl-C waits for the method at hand too, which at this size takes seconds.
_MOST_CELLS = 1_000_000
# With these the work may be the user's code, or of any length. That belongs in a kernel, which can be killed.
_OF_OWN_MODELS = {"model", "estimator", "xgboost_params", "forest_params"}


def is_small(context: Context) -> bool:
    own = context.params.model_dump(exclude_defaults=True, include=_OF_OWN_MODELS)
    cells = context.data.X.size * context.data.objective.outputs
    return cells <= _MOST_CELLS and not (own or context.spread or context.pair)


@contextmanager
def working_ahead(context: Context, methods: list[str], threads: int) -> Iterator[Callable[[], None]]:
    """The notebooks find the results in the cache, or wait for them there. An error is left for them to meet again.

    The verdicts are the kernel's to find. What needs them is passed over until the function that this gives is called.
    """
    has_verdicts, of_the_run = Event(), context.remember

    def remember(name: str, keys: Iterable[str], make: Callable[[], Any]) -> Any:
        if name == "verdicts" and not has_verdicts.is_set():
            raise CancelledError
        return of_the_run(name, keys, make)

    def result(method: str) -> Any:
        work = import_module(f"featrank.methods.{method}").compute
        return remember(method, STAGES[method].keys, partial(work, context))

    def refit_for_the_summary() -> None:
        ranking = [method for method in context.params.methods if method in REFITTED or method == "roc_auc"]
        disagreements(merge(context.data, {method: result(method) for method in ranking}, {}), context)

    def within_share(work: Callable[[], object]) -> None:
        with at_most(threads), one_blas_thread:
            work()

    def begin() -> None:
        pool.submit(within_share, lambda: context.leaks)
        for method in methods:
            pool.submit(within_share, partial(result, method))

    def go_on() -> None:
        has_verdicts.set()
        begin()
        pool.submit(within_share, refit_for_the_summary)

    context, pool = replace(context, remember=remember), ThreadPoolExecutor(1)
    try:
        begin()
        yield go_on
    finally:
        pool.shutdown(cancel_futures=True)
