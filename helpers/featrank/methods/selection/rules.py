"""What must be selected, what may be, and what may not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrank.data.dataset import Dataset
from featrank.data.roles import matching, units
from featrank.design import Design
from featrank.errors import InputError
from featrank.facts import fact
from featrank.methods import factors
from featrank.methods.bins.binner import Binner, check_bins
from featrank.methods.context import Context
from featrank.methods.factors.change import faded, find_change
from featrank.models.estimators import estimator_for


def check_rules(context: Context) -> None:
    data, params = context.data, context.params
    for key in ("min_iv", "bins"):
        if getattr(params, key) not in (None, {}) and data.target.task != "binary":
            raise InputError(fact("selection.needs_two_classes", key=key, target=data.target.name))
    check_bins(data, params.bins)
    if params.size and len(kept := Rules(context).kept) > params.size[1]:
        raise InputError(fact("selection.keeps_too_many", names=kept, most=params.size[1]))
    if params.estimator is not None:
        estimator_for(params.estimator, data, params.seed)


@dataclass(frozen=True)
class Rules:
    """Units go by their names: a feature's, or that of one of `feature_groups`."""

    context: Context

    @cached_property
    def kept(self) -> list[str]:
        context = self.context
        return [n for n in matching(context.params.keep, context.data.names, "keep") if n not in context.controls]

    @property
    def forced(self) -> list[str]:
        return [*self.context.controls, *self.kept]

    @cached_property
    def members(self) -> dict[str, list[int]]:
        """Each unit that is open to choice → its columns."""
        data, names = self.context.data, self.context.data.names
        closed = {*self.forced, *self.context.leaks.reasons, *data.key_features}
        free = {j for j, feature in enumerate(data.features) if not feature.constant and names[j] not in closed}
        every = units(self.context.params, names).items()
        return {unit: inside for unit, columns in every if (inside := [j for j in columns if j in free])}

    def columns(self, chosen: list[str]) -> list[int]:
        """Of the forced features, and then of these units."""
        return [*map(self.context.data.position, self.forced), *(j for unit in chosen for j in self.members[unit])]

    def ivs(self, rows: Dataset, among: list[str]) -> dict[str, float]:
        """With `min_iv`, the held-out IV of each unit's best feature."""
        params, design = self.context.params, Design(rows, self.context.params.seed)
        if params.min_iv is None:
            return {}
        binner = Binner(design if rows is self.context.data else design.without("fold"), params)
        return {unit: max(np.nan_to_num(binner.cut(j).held_out_iv) for j in self.members[unit]) for unit in among}

    def barred(self, rows: Dataset, among: list[str], ivs: dict[str, float] | None = None) -> dict[str, str]:
        """Unit → `faded` or `low_iv`, as far as these rows show."""
        names, gone, least = self.context.data.names, self._faded(rows), self.context.params.min_iv or 0
        low = {unit: "low_iv" for unit, iv in (ivs or self.ivs(rows, among)).items() if iv < least}
        return low | {unit: "faded" for unit in among if all(names[j] in gone for j in self.members[unit])}

    def _faded(self, rows: Dataset) -> list[str]:
        context = self.context
        if not context.is_panel or context.data.target.task == "multiclass":
            return []
        found = factors.compute(context)
        if rows is context.data:
            return found.having("faded")
        ic = found.ic[found.ic.index.isin(np.unique(np.asarray(rows.time)))]
        ic = ic.drop(columns=[*context.controls, *context.leaks.reasons], errors="ignore")
        changes = {name: find_change(ic[name].to_numpy(float), max(found.label_span, rows.gap)) for name in ic}
        return faded({name: change for name, change in changes.items() if change}, context.params.fdr)
