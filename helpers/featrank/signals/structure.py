"""A first, plain fit, whose residuals show what ties the rows together, and which numbers are levels."""

from dataclasses import dataclass, field, replace

import numpy as np

from featrank.additive.blocks import repeated_cells
from featrank.additive.fit import Fit
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.cells import behaves_as_levels, is_alike_across
from featrank.design.finding import Unexplained, find_keys
from featrank.design.keys import Candidate, whole_numbers
from featrank.facts import fact
from featrank.signals import QUICK_WAVES
from featrank.signals.candidates import Candidates
from featrank.signals.search import Search

# A long table is looked at in runs of rows, which keep their neighbours. The plain fit needs fewer.
_RUNS, _RUN_ROWS, _ROWS_TO_FIT = 50, 1000, 4000
# With fewer rows no tie could be told from chance.
_LEAST_ROWS = 30
# What a fit that leaves less than this shows may be a leak's rounding, so it is tried without its leader too.
_NEARLY_ALL, _MOST_FITS = 0.03, 3


@dataclass(frozen=True)
class Structure:
    """What was found, as the fields of a `Dataset` that it sets."""

    fields: dict[str, object] = field(default_factory=dict)
    as_levels: list[str] = field(default_factory=list)

    def applied(self, data: Dataset) -> Dataset:
        features = [replace(each, as_levels=True) if each.name in self.as_levels else each for each in data.features]
        labels = {name: values for name, values in data.labels.items() if name not in data.reading.dropped}
        data = replace(data, features=features, labels=labels, **self.fields)  # type: ignore[arg-type]
        told = [fact("design.found", **{key: data.found.get(key) for key in ("time", "group")})] * bool(data.found)
        coded = [name for name in self.as_levels if name not in data.key_features]
        told += [fact("design.as_levels", columns=coded)] * bool(coded)
        return replace(data, reading=replace(data.reading, scope=[*data.reading.scope, *told]))


def _left(fit: Fit) -> float:
    """The share of the target's variance that is unexplained."""
    return float(np.var(fit.response.y - fit.means) / np.var(fit.response.y - Fit.null(fit.response, fit.ties).means))


def find_structure(
    data: Dataset, seed: int, *, seeks_keys: bool, may_refine: bool, among: np.ndarray | None = None
) -> Structure:
    """`among` are the rows to look at, if not all."""
    some = data if among is None else data.take(among)
    if len(some) < _LEAST_ROWS or not some.varies:
        return Structure()
    if len(some) > _RUNS * _RUN_ROWS:
        starts = np.linspace(0, len(some) - _RUN_ROWS, _RUNS).astype(int)
        some = some.take((starts[:, None] + np.arange(_RUN_ROWS)).ravel())
    plain = replace(some.sample(_ROWS_TO_FIT, seed), time=None, group=None)
    candidates = Candidates(Design(plain, seed), [[j] for j in range(len(data.features))], QUICK_WAVES)
    judged = [j for j, feature in enumerate(data.features) if not feature.constant]
    keys: list[Candidate] = []

    def gain_with(key: Candidate) -> float:
        others = [j for j in judged if key.is_number or data.names[j] not in key.columns]
        grouped = Candidates(Design(key.applied(plain), seed), candidates.units, QUICK_WAVES)
        return Search(grouped, others, [], rounds=2).fits[0].ties.gain

    for _ in range(_MOST_FITS):
        search = Search(candidates, judged, [], rounds=1)
        fit = search.fits[0].formula.on(some, search.targets[0].of(some))
        effects = {data.names[b.columns[0]]: b.weighed(slopes, some) for b, slopes in fit.parts}
        hiding = {name: effect for name, effect in effects.items() if data.features[data.position(name)].levels}
        left = _left(fit)
        # Where classes are all but told apart, the residuals only repeat them.
        if seeks_keys and left > _NEARLY_ALL ** (3 if fit.response.family.is_linear else 1):
            keys = find_keys(Unexplained(some, fit.residuals, fit.weights, hiding), gain_with, may_refine=may_refine)
        if keys or not search.units or left > _NEARLY_ALL:
            break
        by_leader = Fit.null(fit.response, fit.ties).refitted(candidates.blocks(search.units[:1]))
        if not fit.response.family.is_linear and _left(by_leader) > _NEARLY_ALL:  # easy classes, and no leak
            break
        judged.remove(search.units[0])

    for key in keys:
        data = key.applied(data)
        some = key.applied(some)
    ties = repeated_cells(some).values()
    numbers = {name: values for name, values in whole_numbers(some).items() if name in data.names}
    as_levels = [name for name in data.found.get("group", []) if name in numbers]
    for name, values in numbers.items():
        if name not in (*data.found.get("time", []), *as_levels) and 2 < len(np.unique(values)) <= len(values) / 5:
            own = fit.residuals + effects.get(name, 0)
            own = (own - np.average(own, weights=fit.weights)) * np.sqrt(fit.weights)
            if behaves_as_levels(own, values) and all(is_alike_across(own, values, tie) for tie in ties):
                as_levels.append(name)
    fields = {name: getattr(data, name) for name in ("time", "time_is_date", "group", "found") if keys}
    return Structure(fields, as_levels)
