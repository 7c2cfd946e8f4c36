"""One table with one set of parameters: its context, and its results, each computed once."""

import time
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact
from featrank.merge.ranking import Merged, merge
from featrank.methods.result import Result
from featrank.params.fingerprint import Fingerprints
from featrank.params.model import Params
from featrank.params.notebook import is_early
from featrank.preparation import checked_context, fingerprints_of, is_of_baseline, on_disk, own_model, read, unsuited
from featrank.stages import METHODS, STAGES
from featrank.store.cache import Cache
from featrank.store.folder import RunFolder
from featrank.store.results import Results
from featrank.study.memory import Memory
from featrank.study.publishing import notify
from featrank.study.recording import Recorder
from featrank.study.subsets import Choice, narrowed


class Session:
    """With `in_folder`, as in a notebook, results are shared through the run's folder. Else nothing is written."""

    def __init__(
        self,
        params: Params,
        frame: pd.DataFrame | None = None,
        *,
        parent: "Session | None" = None,
        choices: Sequence[Choice] = (),
        in_folder: bool = False,
    ) -> None:
        self.params, self.frame = params, frame
        self.fingerprints = fingerprints_of(params, frame)
        folder = RunFolder(self.fingerprints) if in_folder else None
        if folder:
            folder.check_usable()
        memory = Memory(self.fingerprints, parent.memory.entries if parent else {}, on_disk=in_folder)
        model = own_model(params)
        data = read(params, frame, memory.remember, model)
        self.choices: list[Choice] = []
        if choices and is_of_baseline(data):
            raise InputError(fact("change.no_subset"))
        for choice in choices:
            self.choices.append(made := choice.within(data, self.fingerprints, frame))
            assert made.positions is not None
            data, memory = narrowed(data, made.positions), memory.within(made.positions)
        self.memory: Memory = memory
        table = None if choices else self.fingerprints
        self.context = checked_context(data, params, memory.remember, model, table, frame)
        self.unsuited = unsuited(self.context)
        self._asked: set[str] = set()
        self.recorder = Recorder(folder, self.context, partial(notify, params)) if folder else None

    def result(self, method: str) -> Result:
        if method in self.unsuited:
            raise InputError(self.unsuited[method])
        self._asked.add(method)
        return self.memory.remember(method, STAGES[method].keys, partial(self._stored_or_computed, method))

    def _stored_or_computed(self, method: str) -> Result:
        compute = partial(import_module(f"featrank.methods.{method}").compute, self.context)
        if not self.recorder:
            return compute()
        if saved := self.recorder.results.load(method):
            return saved
        # The folder holds one result of a method. The cache holds each that was tried, so going back costs nothing.
        started = time.perf_counter()
        result = Cache(self.fingerprints).remember(self.fingerprints.key(method, STAGES[method].keys), compute)
        self.recorder.result(method, result, time.perf_counter() - started)
        return result

    @property
    def methods(self) -> list[str]:
        """Those of `methods` that suit the table."""
        return [name for name in self.params.methods if name not in self.unsuited]

    def merged(self) -> Merged:
        """All of `methods` together."""
        return merge(self.context.data, {name: self.result(name) for name in self.methods}, {})

    def merged_so_far(self) -> Merged:
        """With a folder, the results that are in it or were asked for here, and why the others are not."""
        if not self.recorder:
            return self.merged()
        stored, suited = self.recorder.results, [name for name in METHODS if name not in self.unsuited]
        results = {name: self.result(name) for name in suited if name in self._asked or stored.state(name) == "ok"}
        absent = {name: stored.why_absent(name) for name in suited if name not in results and not is_early()}
        wanted = {name: str(why) for name, why in absent.items() if name in self.params.methods or why != "missing"}
        return merge(self.context.data, results, wanted)

    def store(self, out: Path) -> Params:
        """Put the results of all `methods` into a run's folder in `out`, and return that run's parameters."""
        if self.choices:
            raise InputError(fact("study.subset_not_saved"))
        params = on_disk(self.params.model_copy(update={"out": str(out)}), self.frame)
        folder = RunFolder(Fingerprints.of_files(params))
        folder.check_usable()
        results = {name: self.result(name) for name in self.methods}
        with folder.run_lock():
            for name, result in results.items():
                if Results(folder).state(name) != "ok":
                    Results(folder).save(name, result, 0)
        self.memory.copy_to_cache(folder.fingerprints)
        return params
