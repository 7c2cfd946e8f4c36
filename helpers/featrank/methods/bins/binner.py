"""The features of some rows in bins: those of the key `bins`, or else the automatic ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.data.special_values import code_label, special_codes, stored_code
from featrank.design import Design
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.methods.bins.binning import fit_bins, held_out_iv
from featrank.methods.bins.edges import edge_between, interval
from featrank.methods.bins.measures import Counts
from featrank.methods.bins.samples import Samples, Tallies
from featrank.methods.bins.slots import Slots, slots_of
from featrank.params.model import Params

Given = list[str | list[str]]


@dataclass(frozen=True)
class Cut:
    """One feature. A number whose values name kinds is a category here."""

    feature: Feature
    slots: Slots
    tallies: Tallies
    efficiency: float
    edges: Mapping[int, float]  # a slot → the user's own edge below it

    def bins(self, counts: Counts | None = None) -> np.ndarray:
        """Each slot's bin, from these counts or those of all rows."""
        return fit_bins(self.slots, counts or self.tallies.everything, self.efficiency)

    @property
    def held_out_iv(self) -> float:
        return held_out_iv(self.slots, self.tallies.folds, self.efficiency)

    def described(self, into: np.ndarray) -> dict[str, Any]:
        """Each bin's name and kind, with its edges or its levels."""
        feature, slots = self.feature, self.slots
        ordinary, apart = into[: slots.ordinary], [*slots.specials, "missing"]
        count = ordinary.max() + 1
        levels: list[list[str]] = [[] for _ in range(count + len(apart))]
        if slots.gaps is None:
            for level in np.flatnonzero(self.tallies.everything.rows[:, : slots.ordinary].any(axis=0)):
                levels[ordinary[level]].append(feature.levels[level])
            names, edges = [" | ".join(each) for each in levels[:count]], [np.nan] * (count + 1)
        else:
            cuts = np.flatnonzero(np.diff(ordinary)).tolist()
            inner = (self.edges[k + 1] if self.edges else edge_between(feature, *slots.gaps[k].tolist()) for k in cuts)
            edges = [-np.inf, *inner, np.inf]
            names = [interval(feature, low, high) for low, high in pairwise(edges)]
        kinds = ["levels" if feature.levels else "range"] * count + ["special"] * len(slots.specials) + ["missing"]
        return {
            "bin": [*names, *apart],
            "kind": kinds,
            "low": edges[:-1] + [np.nan] * len(apart),
            "high": edges[1:] + [np.nan] * len(apart),
            "levels": levels,
        }


class Binner:
    def __init__(self, design: Design, params: Params) -> None:
        self.design, self.samples, self._given = design, Samples(design), params.bins
        self._special = special_codes(design.data, params.special_values)

    def cut(self, column: int) -> Cut:
        data, special = self.design.data, self._special[column]
        feature, values = data.features[column], data.X[:, column]
        given = self._given.get(feature.name)
        groups = _groups(feature, given) if given and _are_groups(feature, given) else None
        edges = _edges(feature, given) if given and not groups else None
        if not feature.levels and (groups or (feature.as_levels and not edges)):
            distinct = np.union1d(values[~np.isnan(values)], np.array([*special.values()], values.dtype))
            feature = Feature(feature.name, "category", [code_label(feature, value) for value in distinct])
            values = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
            special = {code: float(np.searchsorted(distinct, value)) for code, value in special.items()}
        else:
            distinct = np.arange(len(feature.levels))
        slots, below = slots_of(feature, values, special, self.samples.development, [*edges] if edges else None), {}
        if groups:
            own = [groups.get(value, len(given or ())) for value in distinct.tolist()]
            slots = replace(slots, fixed=np.unique(own, return_inverse=True)[1])
        elif edges and slots.gaps is not None:
            places = np.searchsorted(slots.gaps[:, 0], [*edges], "right").tolist()
            below = dict(reversed([*zip(places, edges.values(), strict=True)]))
        return Cut(feature, slots, self.samples.count(slots.codes, slots.count), self.samples.efficiency, below)


def check_bins(data: Dataset, bins: Mapping[str, Given]) -> None:
    for name, given in bins.items():
        feature = data.features[column := data.position(name)]
        if not _are_groups(feature, given):
            _edges(feature, given)
            continue
        seen, named = np.unique(data.X[:, column]), _groups(feature, given)
        for value in named.keys() - set(seen.tolist()) if not feature.levels else ():
            known = [code_label(feature, each) for each in seen[~np.isnan(seen)][:100]]
            raise unknown("level", code_label(feature, value), known, key="bins")


def _are_groups(feature: Feature, given: Given) -> bool:
    return bool(feature.levels) or any(isinstance(entry, list) for entry in given)


def _groups(feature: Feature, given: Given) -> dict[float, int]:
    """A value of X → its group."""
    groups: dict[float, int] = {}
    for number, entry in enumerate(given):
        for text in entry if isinstance(entry, list) else [entry]:
            if (value := stored_code(feature, text)) is None:
                raise unknown("level", text, feature.levels, key="bins")
            if groups.setdefault(value, number) != number:
                raise InputError(fact("information.level_twice", feature=feature.name, level=text))
    return groups


def _edges(feature: Feature, given: Given) -> dict[float, float]:
    """In order: an edge as a value of X → as the user has it."""
    edges = {}
    for text in map(str, given):
        if (value := stored_code(feature, text)) is None:
            raise InputError(fact("information.unfit_edge", feature=feature.name, edge=text))
        edges[value] = value + feature.offset if feature.kind == "date" else float(text.replace("−", "-"))
    return dict(sorted(edges.items()))
