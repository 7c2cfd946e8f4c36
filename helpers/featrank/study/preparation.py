"""From what the user gave to checked data, before any model is fitted."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from featrank.data.dataset import Dataset
from featrank.data.load import load
from featrank.data.reading.frames import as_arrow
from featrank.data.reading.raw import named
from featrank.data.roles import matching, units
from featrank.data.target import auc_cut
from featrank.design import Design
from featrank.memory import release_unused
from featrank.methods.context import Context, Remember
from featrank.models.settings import check_forest, check_xgboost
from featrank.params.fingerprint import Fingerprints
from featrank.params.model import Params
from featrank.store.cache import Cache, keep_input
from featrank.threads import at_most


def split_frame(values: Mapping[str, Any]) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """Take a table that is in memory out of the parameters."""
    data = values.get("data")
    if data is None or isinstance(data, str | int | os.PathLike):
        return dict(values), None
    return {**values, "data": None}, data


def on_disk(params: Params, frame: pd.DataFrame | None) -> Params:
    """The same parameters with files in the cache for a table or a model that is only in memory."""
    files = {}
    if frame is not None:
        table = as_arrow(frame)
        pq.write_table(table.rename_columns(named(table.column_names).names), content := io.BytesIO())
        files["data"] = keep_input(Path(params.out), content.getvalue(), ".parquet")
    if params.model is not None and not isinstance(params.model, str):
        from featrank.models.model_files import saved_model

        files["model"] = keep_input(Path(params.out), *saved_model(_own_model(params)))
    return params.model_copy(update=files)


def _own_model(params: Params) -> Any:
    if params.model is None:
        return None
    from featrank.models.model_files import load_model
    from featrank.models.own import check_fitted

    return check_fitted(load_model(Path(params.model)) if isinstance(params.model, str) else params.model)


def prepared(params: Params, frame: pd.DataFrame | None, remember: Remember) -> Context:
    """Read the table, or recall it, and refuse whatever a later stage would have to."""
    model, columns = _own_model(params), None
    if model is not None:
        from featrank.models.explain import input_names

        columns = input_names(model)
    context = Context(remember("table", [], lambda: load(params, frame, columns)), params, remember, model)
    check(context.data, params)
    _ = context.own  # building it matches the model to the table
    return context


def read_into_cache(fingerprints: Fingerprints, threads: int) -> None:
    """Parse and check a run's table ahead of its notebooks, which then find it in the cache."""
    with at_most(threads):
        prepared(
            fingerprints.params,
            None,
            lambda name, keys, make: Cache(fingerprints).remember(fingerprints.key(name, keys), make),
        )
    release_unused()


def check(data: Dataset, params: Params) -> None:
    if data.target.task == "regression":
        auc_cut(data.y, params.auc_threshold)
    units(params, data.names)
    matching(params.trusted, data.reading.columns["column"].tolist(), "trusted")
    if data.gap or data.fold is not None:
        design = Design(data, params.seed)
        _ = design.folds, design.headline_folds
    check_xgboost(params, data)
    check_forest(params, data)
