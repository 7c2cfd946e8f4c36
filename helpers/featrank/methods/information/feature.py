"""One feature's figures and bins."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from featrank.data.feature import Feature
from featrank.design import Design
from featrank.methods.information.binning import fit_bins, held_out_iv, shape_of
from featrank.methods.information.edges import edge_between, interval
from featrank.methods.information.measures import Counts
from featrank.methods.information.samples import Samples
from featrank.methods.information.slots import Slots, slots_of
from featrank.methods.information.stability import FALSE_ALARM, SHIFTED_PSI, find_flip, stability_indices

SPREAD = ("min", "q1", "median", "q3", "max")
_QUARTILES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Examined:
    figures: dict[str, Any]  # a row of the table
    bins: list[dict[str, Any]]  # those that have rows


def examine(
    design: Design, samples: Samples, column: int, special: dict[str, float], drawn: np.ndarray
) -> tuple[Examined, np.ndarray]:
    """The feature's figures, and the WoE of the `drawn` rows."""
    data = design.data
    feature, values = data.features[column], data.X[:, column]
    slots = slots_of(feature, values, special, samples.development)
    tallies = samples.count(slots.codes, slots.count)
    into = fit_bins(slots, tallies.everything, samples.efficiency)
    counts, ordinary = tallies.everything.merged(into), into[slots.ordinary]
    mass, filled = counts.mass.sum(axis=0), counts.rows.any(axis=0)
    figures = {
        "iv": counts.iv,
        "iv_heldout": held_out_iv(slots, tallies.folds, samples.efficiency),
        "ks": counts.ks,
        "ks_sorted": counts.ks_sorted,
        "gini": counts.gini,
        "bins": int(filled.sum()),
        "shape": "levels" if feature.levels else shape_of(counts.woe[:ordinary]),
        "missing_rate": mass[-1] / mass.sum(),
        "special_rate": mass[ordinary:-1].sum() / mass.sum(),
        **dict(zip(SPREAD, _spread(feature, values, slots.codes < slots.ordinary, data.weight), strict=True)),
    }
    bins = _described(feature, slots, into, tallies.everything) | {
        "rows": counts.rows.sum(axis=0).astype(int),
        "positives": counts.rows[1].astype(int),
        "share": mass / mass.sum(),
        "rate": counts.mass[1] / np.where(filled, mass, 1),
        "woe": counts.woe,
        "iv": counts.contrast * counts.woe,
    }
    if periods := samples.periods:
        by_period = [each.merged(into) for each in tallies.periods]
        psi, p_values = stability_indices(
            [each.merged(slots.for_psi) for each in tallies.periods], periods, samples.efficiency
        )
        worst = int(psi.argmax())
        flip = find_flip(design, periods, by_period, into[slots.codes])
        figures |= {
            "psi": psi[worst],
            "psi_period": periods.labels[worst],
            "shifted": psi[worst] >= SHIFTED_PSI and p_values[worst] * len(psi) * len(data.features) <= FALSE_ALARM,
            "flip_period": periods.labels[flip.period] if flip else "",
        }
        # What the bin does in that period, against the other bin of the pair.
        moves = {flip.higher: "falls", flip.lower: "rises"} if flip else {}
        bins["flip"] = [moves.get(place, "") for place in range(len(mass))]
        for label, each, index in zip(periods.labels, by_period, psi, strict=True):
            figures |= {f"iv {label}": each.iv if each.size else np.nan, f"psi {label}": index}
            bins[f"woe {label}"] = np.where(each.rows.any(axis=0) & bool(each.size), each.woe, np.nan)
            bins[f"share {label}"] = each.mass.sum(axis=0) / each.mass.sum()
    rows = [{name: entries[place] for name, entries in bins.items()} for place in np.flatnonzero(filled)]
    return Examined(figures, rows), counts.woe[into][slots.codes[drawn]]


def _described(feature: Feature, slots: Slots, into: np.ndarray, by_slot: Counts) -> dict[str, Any]:
    """Each bin's name and kind, with its edges or its levels."""
    ordinary, apart = into[: slots.ordinary], [*slots.specials, "missing"]
    count = ordinary.max() + 1
    levels: list[list[str]] = [[] for _ in range(count + len(apart))]
    if slots.gaps is None:
        for level in np.flatnonzero(by_slot.rows[:, : slots.ordinary].any(axis=0)):
            levels[ordinary[level]].append(feature.levels[level])
        names, edges = [" | ".join(each) for each in levels[:count]], [np.nan] * (count + 1)
    else:
        edges = [-np.inf, *(edge_between(feature, *gap) for gap in slots.gaps[np.diff(ordinary) > 0].tolist()), np.inf]
        names = [interval(feature, low, high) for low, high in pairwise(edges)]
    return {
        "bin": [*names, *apart],
        "kind": ["levels" if feature.levels else "range"] * count + ["special"] * len(slots.specials) + ["missing"],
        "low": edges[:-1] + [np.nan] * len(apart),
        "high": edges[1:] + [np.nan] * len(apart),
        "levels": levels,
    }


def _spread(feature: Feature, values: np.ndarray, plain: np.ndarray, weight: np.ndarray | None) -> list[float]:
    """A number's range and quartiles, without its special values."""
    if feature.kind != "number" or not plain.any():
        return [np.nan] * len(SPREAD)
    if weight is None:
        marks = np.quantile(values[plain], _QUARTILES.astype(np.float32))
    else:
        marks = np.quantile(values[plain], _QUARTILES, weights=weight[plain], method="inverted_cdf")
    # By way of its shortest digits, the float32 nearest to 0.1 becomes 0.1 again.
    return [float(str(mark)) * feature.scale + feature.offset for mark in marks]
