"""From what the user gave to checked data, before any model is fitted."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.load import load
from featrank.data.pair import Pair, Table, baseline_table, read_pair
from featrank.data.reading.frames import as_file, as_frame
from featrank.data.roles import matching, units
from featrank.data.special_values import contrasts_of
from featrank.data.target import auc_cut
from featrank.data.user_table import as_written, stacked_inputs, with_inputs
from featrank.design import PANEL_ROWS
from featrank.design.overlap import gap_for, with_gap
from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.methods.context import Context, Remember
from featrank.models.settings import check_forest, check_xgboost
from featrank.params.fingerprint import Fingerprints, baseline_hash, model_file_hash, table_hash
from featrank.params.model import Params
from featrank.params.notebook import run_scheduler
from featrank.partitioned.panel import panel_of
from featrank.stages import METHODS, STAGES
from featrank.store.cache import Cache, keep_input
from featrank.threads import at_most, one_blas_thread

if TYPE_CHECKING:
    from featrank.signals.structure import Structure

_OF_BASELINE = fact("change.of_baseline")


def split_frame(values: Mapping[str, Any]) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """Take a table that is in memory out of the parameters."""
    data = values.get("data")
    if data is None or isinstance(data, str | int | os.PathLike):
        return dict(values), None
    return {**values, "data": None}, as_frame(data)


def fingerprints_of(params: Params, frame: pd.DataFrame | None) -> Fingerprints:
    """By the content of the table and of the models, whether each is a file or an object."""
    model = _object_hash(params.model) or (params.model and model_file_hash(params.model))
    table, scheduler = (table_hash(params.data), run_scheduler()) if frame is None else (_frame_hash(frame), None)
    is_object = not isinstance(params.baseline, str | None)
    baseline = _frame_hash(as_frame(params.baseline)) if is_object else baseline_hash(params.baseline)
    return Fingerprints(params, table, model, scheduler, baseline, _object_hash(params.estimator))


def _object_hash(model: Any) -> str | None:
    if model is None or isinstance(model, str):
        return None
    from featrank.models.content import model_hash

    return model_hash(model)


def _frame_hash(frame: pd.DataFrame) -> str:
    """A column at a time, so that a large table is never held twice."""
    content = hashlib.sha256(repr([list(frame.columns), list(frame.dtypes), frame.index.names]).encode())
    for values in (frame.index, *(column for _, column in frame.items())):
        try:
            hashes = pd.util.hash_pandas_object(values, index=False)
        except TypeError:  # cells that hold lists
            hashes = pd.util.hash_pandas_object(values.map(repr), index=False)
        content.update(hashes.to_numpy())
    return content.hexdigest()


def on_disk(params: Params, frame: pd.DataFrame | None) -> Params:
    """The same parameters with files in the cache for a table or a model that is only in memory."""
    files = {}
    if frame is not None:
        files["data"] = keep_input(Path(params.out), *as_file(frame))
    if not isinstance(params.baseline, str | None):
        files["baseline"] = keep_input(Path(params.out), *as_file(as_frame(params.baseline)))
    for key in ("model", "estimator"):
        if identity := _object_hash(getattr(params, key)):
            from featrank.models.model_files import saved_model, saved_object

            saved = saved_model(own_model(params)) if key == "model" else saved_object(params.estimator)
            files[key] = keep_input(Path(params.out), *saved, identity)
    return params.model_copy(update=files)


def own_model(params: Params) -> Any:
    if params.model is None:
        return None
    from featrank.models.model_files import load_model
    from featrank.models.own import check_fitted

    return check_fitted(load_model(Path(params.model)) if isinstance(params.model, str) else params.model)


def read(params: Params, frame: pd.DataFrame | None, remember: Remember, model: Any) -> Dataset:
    """Read the table, or recall it. New rows without a target give way to their baseline."""
    table, scope = (params, frame), []
    if (earlier := baseline_table(params)) and not _pair(earlier, table, remember, model).is_labelled:
        table, scope = earlier, [_OF_BASELINE]
    data = _for_model(table, remember("table", [], lambda: load(*table, _input_names(model))), model)
    return replace(data, reading=replace(data.reading, scope=scope + data.reading.scope))


def is_of_baseline(data: Dataset) -> bool:
    return _OF_BASELINE in data.reading.scope


def _input_names(model: Any) -> list[str] | None:
    if model is None:
        return None
    from featrank.models.own import input_names

    return input_names(model)


def _for_model(table: Table, data: Dataset, model: Any) -> Dataset:
    """With the inputs of the user's model, if there is one."""
    if model is None:
        return data
    from featrank.models.own import with_known_levels

    data = with_inputs(*table, data)
    return data if table[1] is not None else with_known_levels(model, data, as_written(table[0], data))


def _pair(earlier: Table | None, later: Table, remember: Remember, model: Any) -> Pair:
    return remember("pair", ["sample_rows"], lambda: read_pair(earlier, later, _input_names(model)))


def paired(earlier: Table | None, later: Table, remember: Remember, model: Any) -> Pair:
    """The baseline with the new rows. Order and groups are sought in the baseline: a change would pass for one."""
    pair, params = _pair(earlier, later, remember, model), later[0]
    data, inputs = pair.data, []
    for k, table in enumerate(filter(None, [earlier, later] if model is not None else [])):
        side = data.take(np.flatnonzero((pair.is_new == k) | (earlier is None)))
        reading = replace(side.reading, rows_in_source=pair.source_rows[k])
        side = replace(side, rows=np.asarray(side.rows) - sum(pair.source_rows[:k]), reading=reading)
        inputs.append(_for_model(table, side, model).inputs)
    data = _structure(data, params, pair.sides[0]).applied(replace(data, inputs=stacked_inputs(inputs)))
    if "group" in data.key_features.values() and replace(pair, data=data).shares_groups:
        # The same districts come again, so a model may use them, and their codes may break like any other's.
        data = replace(data, group=None, found={key: data.found[key] for key in data.found.keys() - {"group"}})
    if params.relative:
        from featrank.design.relative import relative

        data = relative(data, params.relative)
    return replace(pair, data=data)


def checked_context(
    data: Dataset,
    params: Params,
    remember: Remember,
    model: Any,
    table: Fingerprints | None = None,
    frame: pd.DataFrame | None = None,
) -> Context:
    """The context of these rows. It refuses now whatever a later stage would have to.

    `table` is given if they are the table as it was read, and no subset. A cluster may then have more of its rows.
    """
    as_read, data = data, remember("structure", [], partial(_structure, data, params)).applied(data)
    if params.relative:
        from featrank.design.relative import relative

        data = remember("relative", [], partial(relative, data, params.relative))
    context = Context(data, params, remember, model, frame=frame)
    if table and params.baseline is not None:
        tables = baseline_table(params), (params, frame)
        _pair(*tables, remember, model)
        context = replace(context, pair=partial(paired, *tables, remember, model))
    _check(context)
    _ = context.own  # building it matches the model to the table
    # A partition of durations would lack the rows at risk in the others.
    if table and table.scheduler and not is_of_baseline(data) and data.duration is None:
        context = _with_all_rows(context, as_read, table, table.scheduler)
    context = _with_overlap(context)
    for name, reason in unsuited(context).items():
        if name in params.methods and params.methods != METHODS:
            raise InputError(fact("study.unsuited_method", stage=name, reason=reason))
    return context


def _structure(data: Dataset, params: Params, among: np.ndarray | None = None) -> "Structure":
    from featrank.signals.structure import find_structure

    may_refine = not (params.relative or params.gap)  # both speak of the periods as they were given
    return find_structure(data, params.seed, seeks_keys=params.structure == "auto", may_refine=may_refine, among=among)


def _with_overlap(context: Context) -> Context:
    """The user's own `gap` stands, and so do the folds of `fold`, which a gap could leave nothing to train on."""
    data = context.data
    if data.time is None or data.gap or data.fold is not None:
        return context
    # On a cluster, rows that each have their own time would make too many periods to gather.
    gap = context.remember("gap", [], lambda: gap_for(panel_of(data, context.spread if context.is_panel else None)))
    return replace(context, data=with_gap(data, gap)) if gap else context


def _with_all_rows(context: Context, sample: Dataset, table: Fingerprints, scheduler: str) -> Context:
    from featrank.partitioned.layout import spread

    with Cache(table).folder("partitions") as folder:
        if (found := spread(sample, context.params, scheduler, folder)) is None:
            return context

    def unseen(kind: str, *, of_constants: bool) -> list[Fact]:
        names = [name for name in found.unseen if (name in found.load.schema.constants) == of_constants]
        return [fact(kind, names=names, count=sum(found.unseen[name] for name in names))] * bool(names)

    scope = [fact("cluster.spread", total=found.rows), *unseen("cluster.unseen_levels", of_constants=False)]
    warnings = unseen("cluster.not_constant", of_constants=True)
    reading = context.data.reading
    reading = replace(reading, scope=reading.scope + scope, warnings=warnings + reading.warnings)
    return replace(context, data=replace(context.data, reading=reading), spread=found)


def cached_context(fingerprints: Fingerprints, threads: int) -> Context:
    """Parse and check a run's table outside its notebooks. They find it in the cache, with all that it remembers."""

    def remember(name: str, keys: Iterable[str], make: Callable[[], Any]) -> Any:
        return Cache(fingerprints).remember(fingerprints.key(name, keys), make)

    params = fingerprints.params
    with at_most(threads), one_blas_thread:
        model = own_model(params)
        return checked_context(read(params, None, remember, model), params, remember, model, fingerprints)


def unsuited(context: Context) -> dict[str, Fact]:
    """Stage → why it does not apply to this table."""
    target, task = context.data.target, context.data.target.task
    lacks = {
        "panel": task == "multiclass" or target.counts_events or not context.is_panel,
        "binary": task != "binary",
        "baseline": context.pair is None,
        None: False,
    }
    return {
        name: fact(f"study.needs_{stage.needs}", stage=name, rows=PANEL_ROWS)
        for name, stage in STAGES.items()
        if lacks[stage.needs]
    }


def _check(context: Context) -> None:
    data, params = context.data, context.params
    _ = context.controls
    matching(params.keep, data.names, "keep")
    if data.target.task == "regression":
        auc_cut(data.y, params.auc_threshold)
    units(params, data.names)
    contrasts_of(data, params.contrasts)
    matching(params.trusted, data.reading.columns["column"].tolist(), "trusted")
    if data.gap or data.fold is not None:
        _ = context.design.folds, context.design.headline_folds
    if params.size or params.bins or params.min_iv is not None or params.estimator is not None:
        from featrank.methods.selection.rules import check_rules

        check_rules(context)
    check_xgboost(params, data)
    check_forest(params, data)
