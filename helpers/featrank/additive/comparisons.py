"""Average comparisons: the mean prediction with a feature set to each of some values, and any contrast of those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from featrank.additive.blocks import Block, starts_of, terms_of
from featrank.additive.fit import Fit
from featrank.additive.gram import Swept, gram_of
from featrank.additive.smoothing import Smoothing
from featrank.data.dataset import even_sample
from featrank.design.uncertainty import Estimate, cluster_sums, spread

# The mean of so many rows' changes is far steadier than the slopes that they share.
_AVERAGED_ROWS = 10_000
# A contrast whose variance the other terms raise this many times is fixed by them.
_FIXED = 300


@dataclass(frozen=True)
class Profile:
    """Some figures that are smooth functions of the slopes. Their errors are by the delta method."""

    values: np.ndarray
    posterior: np.ndarray  # figures × independent standard errors, the uncertainty of the smoothing included
    sampling: np.ndarray  # their covariance over samples, if the model is right
    by_way: list[tuple[np.ndarray, bool]]  # each cluster's pull on them, and whether the clusters are in order
    inflation: tuple[np.ndarray, np.ndarray]  # their covariance with the other terms, and without

    def compare(self, contrasts: np.ndarray) -> Estimate:
        """Where the clusters differ more than the model says, the error grows by as much."""
        assumed = _quadratic(contrasts, self.sampling)
        seen = np.max([spread(pulls @ contrasts.T, ordered) for pulls, ordered in self.by_way], axis=0)
        variance = ((contrasts @ self.posterior) ** 2).sum(axis=1) * np.maximum(seen / (assumed + 1e-300), 1)
        return Estimate(contrasts @ self.values, np.sqrt(variance), max(min(len(p) for p, _ in self.by_way) - 1, 1))

    def is_free(self, contrasts: np.ndarray) -> np.ndarray:
        beside, alone = (_quadratic(contrasts, each) for each in self.inflation)
        return np.asarray((beside <= _FIXED * alone) & (alone > 0))

    def joint_margin(self, contrasts: np.ndarray, tries: int = 1) -> np.ndarray:
        """Half the width of 95% intervals that hold for all the contrasts at once, and in so many `tries`."""
        sizes, axes = np.linalg.eigh(self.posterior @ self.posterior.T)
        roots = contrasts @ axes * np.sqrt(np.maximum(sizes, 0))
        draws = np.random.default_rng(0).normal(size=(len(sizes), 1000))
        largest = np.abs(roots / (np.linalg.norm(roots, axis=1, keepdims=True) + 1e-300) @ draws).max(axis=0)
        return self.compare(contrasts).margin * max(np.quantile(largest, 1 - 0.05 / tries) / 1.96, 1) ** (
            len(roots) * tries > 1
        )


def _quadratic(contrasts: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.asarray(((contrasts @ covariance) * contrasts).sum(axis=1))


class Smoothed:
    """The model on some blocks, with each curve as smooth as the rows say."""

    def __init__(self, start: Fit, blocks: Sequence[Block]) -> None:
        smoothing = Smoothing(blocks)
        fit = start.refitted(blocks, smooth=smoothing)
        for _ in range(2 * bool(fit.ties.chains)):
            fit = fit.learnt().refitted(blocks, smooth=smoothing)
        self.fit = fit = fit.refitted(blocks, 0.002, smoothing) if not fit.response.family.is_linear else fit
        data, terms = fit.ties.data, terms_of(blocks, fit.ties.data)
        white = fit.system(terms)
        gram, every = gram_of(white, smoothing.penalties), np.arange(len(white) - 1)
        prior = np.diag(np.append(fit.precisions(blocks), 0))
        self._root = posterior = Swept(gram + prior, every).root
        if fit.response.risk_sets:
            posterior = Swept(gram_of(fit.system(fit.informing(terms)), smoothing.penalties) + prior, every).root
        self._posterior = linalg.solve_triangular(self._root, posterior.T, trans=1, lower=True, check_finite=False)
        self._plain = Swept(gram, every).root, np.sqrt(fit.weights.sum() * fit.ties.own_share + np.diag(gram)[:-1])
        self._information = self._root @ (white[:-1] @ white[:-1].T) @ self._root.T
        # Features that share a level, such as “no internet”, may split its height in any way. That is no error.
        known, axes = np.linalg.eigh(self._information)
        self._aliased = axes[:, known < 1e-9]
        self._dispersion = fit.dispersion(fit.white, round(np.trace(self._information)))
        self._pulls = [
            (pulls[np.bincount(way.codes) > 0] @ self._root.T, way.ordered)
            for way in fit.ties.ways
            for pulls in [cluster_sums(white[:-1].T, way.codes, way.count, fit.white)]
        ]
        self._rows = rows = even_sample(len(data), _AVERAGED_ROWS, 0)
        # An absorbed level's own height moves against the slopes, by its rows' mean terms.
        self._within, self._terms = fit.ties.within(terms[:-1], fit.weights)[:, rows], terms[:-1, rows]
        self._some = data.take(rows) if len(rows) < len(data) else data

    def profiles(self, column: int, values: np.ndarray) -> tuple[Profile, Profile]:
        """The mean prediction, and the mean margin, with the feature at each of these values and all else as it is."""
        fit, starts = self.fit, starts_of(self.fit.blocks)
        own = [k for k, block in enumerate(fit.blocks) if column in block.columns and not block.between]
        terms = np.concatenate([np.zeros(0, int), *(np.arange(*starts[k : k + 2]) for k in own)])
        weights = self._some.masses / self._some.masses.sum()
        rest = fit.margins[self._rows] - fit.slopes[terms] @ self._terms[terms]
        figures, slopes = np.zeros((2, len(values))), np.zeros((2, len(values), len(weights)))
        gradients = np.zeros((2, len(values), starts[-1]))
        for k, value in enumerate(values):
            parts = [(slice(*starts[b : b + 2]), fit.blocks[b].at(self._some, {column: value})) for b in own]
            margins = rest + sum(fit.slopes[where] @ part for where, part in parts)
            # A level whose outcomes are all alike stays so, whatever the feature is.
            means, steepness = fit.predicted(margins) * fit.informative[self._rows][None]
            means += fit.response.y[self._rows] * ~fit.informative[self._rows]
            figures[:, k], slopes[:, k] = (
                (weights @ means, weights @ margins),
                (weights * steepness, weights),
            )
            for where, part in parts:
                gradients[:, k, where] = (
                    slopes[:, k] @ part.T if part.shape[1] > 1 else np.outer(slopes[:, k].sum(1), part)
                )
        gradients += slopes @ self._within.T
        gradients[..., terms] -= slopes @ self._terms[terms].T
        of_means, of_margins = map(self._profile, figures, gradients)
        if np.isfinite(span := np.ptp(self._some.objective.limits)):
            # The delta method takes a chance near 0 or 1 as certain, where a row or two more could show otherwise.
            doubt = span * 2 / len(fit.margins) * np.eye(len(values))
            of_means = replace(of_means, posterior=np.hstack([of_means.posterior, doubt]))
        return of_means, of_margins

    def _profile(self, values: np.ndarray, gradients: np.ndarray) -> Profile:
        along, (root, sizes) = gradients @ self._root.T, self._plain
        along -= along @ self._aliased @ self._aliased.T
        beside, alone = gradients @ root.T, gradients / sizes
        return Profile(
            values,
            np.sqrt(self._dispersion) * along @ self._posterior,
            self._dispersion * along @ self._information @ along.T,
            [((pulls - pulls.mean(axis=0)) @ along.T, ordered) for pulls, ordered in self._pulls],
            (beside @ beside.T, alone @ alone.T),
        )
