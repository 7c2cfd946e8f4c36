"""One feature's figures and bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featrank.data.feature import Feature
from featrank.methods.bins.binner import Binner
from featrank.methods.bins.binning import shape_of
from featrank.methods.information.stability import FALSE_ALARM, SHIFTED_PSI, find_flip, stability_indices

SPREAD = ("min", "q1", "median", "q3", "max")
_QUARTILES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Examined:
    figures: dict[str, Any]  # a row of the table
    bins: list[dict[str, Any]]  # those that have rows


def examine(binner: Binner, column: int, drawn: np.ndarray) -> tuple[Examined, np.ndarray]:
    """The feature's figures, and the WoE of the `drawn` rows."""
    design, samples, cut = binner.design, binner.samples, binner.cut(column)
    data, slots, tallies, into = design.data, cut.slots, cut.tallies, cut.bins()
    feature, values = data.features[column], data.X[:, column]
    counts, ordinary = tallies.everything.merged(into), into[slots.ordinary]
    mass, filled = counts.mass.sum(axis=0), counts.rows.any(axis=0)
    figures = {
        "iv": counts.iv,
        "iv_heldout": cut.held_out_iv,
        "ks": counts.ks,
        "ks_sorted": counts.ks_sorted,
        "gini": counts.gini,
        "bins": int(filled.sum()),
        "shape": "levels" if cut.feature.levels else shape_of(counts.woe[:ordinary]),
        "missing_rate": mass[-1] / mass.sum(),
        "special_rate": mass[ordinary:-1].sum() / mass.sum(),
        **dict(zip(SPREAD, _spread(feature, values, slots.codes < slots.ordinary, data.weight), strict=True)),
    }
    bins = cut.described(into) | {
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


def _spread(feature: Feature, values: np.ndarray, plain: np.ndarray, weight: np.ndarray | None) -> list[float]:
    """A number's range and quartiles, without its special values."""
    if feature.kind != "number" or not plain.any():
        return [np.nan] * len(SPREAD)
    if weight is None:
        marks = np.quantile(values[plain], _QUARTILES.astype(np.float32))
    else:
        marks = np.quantile(values[plain], _QUARTILES, weights=weight[plain], method="inverted_cdf")
    return [feature.own(mark) for mark in marks]
