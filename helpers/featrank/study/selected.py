"""selected.yaml: a params file for the recommended features."""

from featrank.data.dataset import Dataset
from featrank.data.roles import matching, units
from featrank.data.special_values import by_column
from featrank.methods.result import Result
from featrank.params.files import as_yaml
from featrank.params.model import ESTIMATORS, Params, folder_name


def selected_file(params: Params, selection: Result, data: Dataset) -> bytes | None:
    """A params file for the recommended features, without the settings that name the others."""
    kept = list(selection.table.index[selection.table["selected"]])
    if not kept:
        return None
    needed = {*kept, *matching([*params.controls, *params.keep], data.names, "controls")}
    kept += [name for name in data.names if name in needed.difference(kept)]
    settings = dict(params.xgboost_params)
    monotone, interactions = settings.get("monotone_constraints"), settings.get("interaction_constraints")
    if monotone:
        listed = monotone.strip("()").split(",") if isinstance(monotone, str) else monotone
        by_name = monotone if isinstance(monotone, dict) else dict(zip(data.names, map(int, listed), strict=False))
        settings["monotone_constraints"] = {name: by_name[name] for name in by_name if name in kept}
    if isinstance(interactions, list):
        settings["interaction_constraints"] = [[name for name in group if str(name) in kept] for group in interactions]
    names = data.names
    members = {name: [names[j] for j in unit if names[j] in kept] for name, unit in units(params, names).items()}
    codes, named = params.special_values, by_column(params.special_values, data.reading.names)
    changes = {
        "name": folder_name(f"{params.name}-selected"),
        "features": kept,
        "feature_groups": {name: members[name] for name in params.feature_groups if members.get(name)},
        "xgboost_params": settings,
        "special_values": {name: named[name] for name in (*kept, data.target.name) if name in named}
        if isinstance(codes, dict)
        else codes,
        "size": None,  # the choice is made
        "min_iv": None,
        "estimator": params.estimator if params.estimator in ESTIMATORS else None,
        "bins": {name: given for name, given in params.bins.items() if name in kept},
        "model": None,  # it needs all of its inputs
    }
    # A column cannot be both a key and a feature. One that is kept is found again, as are copies and the file's order.
    changes |= {key: found[0] for key, found in data.found.items() if len(found) == 1 and found[0] not in kept}
    return as_yaml(params.model_copy(update=changes), params.folder).encode()
