"""Fitting one output: generalised least squares within iteratively reweighted least squares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrank.additive.blocks import Block, starts_of, terms_of
from featrank.additive.gram import Swept, gram_of
from featrank.data.dataset import Dataset
from featrank.design.dependence import Dependence, Ties
from featrank.hazards import RiskSets
from featrank.objective import Count, Family

# No row is taken as surer than this share of the mean variance, or a few wrong ones would weigh everything.
_LEAST_VARIANCE = 0.03
# A step moves the margins by at most this standard deviation, since a rare class's first steps overshoot.
_LONGEST_STEP, _MOST_STEPS = 1.5, 25


@dataclass(frozen=True)
class Response:
    y: np.ndarray
    family: Family
    offset: np.ndarray | float = 0.0
    # Of durations. With these the offset is the baseline hazard, which each fit estimates anew from its margins.
    risk_sets: RiskSets | None = None

    @classmethod
    def of(cls, data: Dataset, output: int) -> "Response":
        y, objective = data.outcomes[:, output].astype(float), data.objective
        if not isinstance(objective, Count):
            return cls(y, objective.family)
        sets = None if data.duration is None else RiskSets(data.duration, y, data.weights)
        return cls(y, objective.family, np.log(objective.exposure(data.observed)), sets)


@dataclass(frozen=True)
class Formula:
    """A fit without its rows, so that it can travel to any partition."""

    dependence: Dependence
    constant: float
    parts: list[tuple[Block, np.ndarray]]

    def on(self, data: Dataset, response: Response) -> "Fit":
        margins = sum((block.weighed(slopes, data) for block, slopes in self.parts), np.full(len(data), self.constant))
        slopes = np.concatenate([[self.constant], *(slopes for _, slopes in self.parts)])
        return Fit(response, Ties(data, self.dependence), margins, [block for block, _ in self.parts], slopes)


@dataclass(frozen=True)
class Fit:
    """The model at some margins, about which it is linear."""

    response: Response
    ties: Ties
    margins: np.ndarray  # without the offset
    blocks: Sequence[Block]
    slopes: np.ndarray  # of the constant and the blocks' terms
    wobble: np.ndarray | float = 0.0  # one draw of the margins' error, for a dispersion of 1

    @classmethod
    def null(cls, response: Response, ties: Ties) -> "Fit":
        weights, family = ties.data.weights, response.family
        mean = np.clip(np.average(response.y, weights=weights), family.limits[0] + 1e-9, family.limits[1] - 1e-9)
        margin = family.link(mean) - np.log(np.average(np.exp(response.offset + 0 * weights), weights=weights))
        return cls(response, ties, np.full(len(weights), margin), (), np.array([margin]))

    @cached_property
    def means(self) -> np.ndarray:
        family, sets = self.response.family, self.response.risk_sets
        if sets is None:
            return family.mean(self.margins + self.response.offset)
        return family.mean(self.margins) * sets.exposure(family.mean(self.margins))

    @cached_property
    def _hazard(self) -> float:
        """The baseline's, up to the horizon."""
        assert self.response.risk_sets
        return self.response.risk_sets.hazard_by(self.ties.data.target.horizon, self.response.family.mean(self.margins))

    def predicted(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What would be seen at these margins, and its slope in them: a mean, a rate, or a chance by the horizon."""
        means = self.response.family.mean(margins)
        if self.response.risk_sets is None:
            return means, self.response.family.variance(means)
        return -np.expm1(-self._hazard * means), self._hazard * means * np.exp(-self._hazard * means)

    def informing(self, terms: np.ndarray) -> np.ndarray:
        """`terms_of` some blocks, less what the baseline hazard takes of them: who is at risk changes over time."""
        if (sets := self.response.risk_sets) is None:
            return terms
        left = sets.departures(terms.T, self.response.family.mean(self.margins)).T
        return np.asarray(left + ((terms - left) @ self.weights / self.weights.sum())[:, None])

    @cached_property
    def informative(self) -> np.ndarray:
        """The rows of an absorbed level whose outcomes are all at a limit say nothing of any feature."""
        rows, y = np.ones(len(self.margins), bool), self.response.y
        for level in self.ties.levels * (not self.response.family.is_linear):
            for limit in self.response.family.limits:
                rows &= np.bincount(level, y != limit)[level] > 0
        return rows

    @cached_property
    def _variances(self) -> np.ndarray:
        variances = self.response.family.variance(self.means)
        return np.asarray(np.maximum(variances, _LEAST_VARIANCE * variances.mean() + 1e-12))

    @cached_property
    def _linear(self) -> tuple[np.ndarray, np.ndarray]:
        family, errors, variances = self.response.family, self.response.y - self.means, self._variances
        weights = self.ties.data.weights * variances * np.where(self.informative, 1, 1e-9)
        for level in self.ties.levels * (family.variance.degree() > 1):
            # Small levels inflate a logit. Firth's (1993) adjustment, with a finite population's variance, brings the
            # score and the information close to those of the conditional likelihood.
            finite = 1 / np.maximum(1 + family.variance.deriv(2)(0) / 2 / np.bincount(level)[level], 0.5)
            leverage = finite * weights / np.bincount(level, weights)[level]
            errors = errors + leverage * family.variance.deriv()(self.means) / 2
            weights, variances = weights * finite, variances * finite
        return weights, errors / variances

    @property
    def weights(self) -> np.ndarray:
        return self._linear[0]

    @property
    def residuals(self) -> np.ndarray:
        """On the scale of the margins."""
        return self._linear[1]

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        return self.ties.whitened(columns, self.weights)

    def system(self, terms: np.ndarray) -> np.ndarray:
        """`terms_of` some blocks, whitened, with the working response last."""
        terms[-1] = self.margins + self.residuals
        return self.whitened(terms)

    def precisions(self, blocks: Sequence[Block]) -> np.ndarray:
        """Of the prior on the constant and each term."""
        scale = 0.0 if self.response.family.is_linear else self.ties.own_share
        return scale * np.concatenate([[0], *(block.precisions for block in blocks)])

    def dispersion(self, white: np.ndarray, terms: int) -> float:
        """The variance of a score against a whitened term of length 1, from these whitened residuals."""
        rows = int(self.informative.sum())
        free = max(self.ties.freedom * rows / len(white) - terms, 1)
        return float(np.average(white**2, weights=self.weights) * rows / free * self._calm) + 1e-300

    @cached_property
    def inflation(self) -> float:
        """The dispersion over the residuals' plain mean square, which rows of little weight can make far larger."""
        return float(self.dispersion(self.white, 0) * self.ties.freedom / (self.white @ self.white + 1e-300))

    @cached_property
    def _calm(self) -> float:
        """Classes that are nearly told apart leave less error than their chances say, and the chances count."""
        if self.response.family.is_linear:
            return 1.0
        squares = (self.response.y - self.means) ** 2 / self._variances
        calm = 1 / (float(np.average(squares, weights=self.weights)) + 1e-12)
        # An event happens once or not at all, so its variance is its expectation, as Cox's own tests take it.
        return calm if self.response.risk_sets else max(1.0, calm)

    @property
    def deviances(self) -> np.ndarray:
        return self.ties.data.weights * self.response.family.deviances(self.response.y, self.means) * self.informative

    @property
    def parts(self) -> list[tuple[Block, np.ndarray]]:
        """Each block with its slopes."""
        return list(zip(self.blocks, np.split(self.slopes, starts_of(self.blocks))[1:], strict=False))

    @property
    def formula(self) -> Formula:
        left = self.margins - sum(block.weighed(slopes, self.ties.data) for block, slopes in self.parts)
        return Formula(self.ties.dependence, float(np.average(left, weights=self.weights)), self.parts)

    @property
    def curves(self) -> dict[int, np.ndarray]:
        """Feature → its fitted height at each of its places."""
        own = ((block, slopes) for block, slopes in self.parts if len(block.bases) == 1 and not block.between)
        return {block.columns[0]: block.bases[0].table @ slopes for block, slopes in own}

    @cached_property
    def white(self) -> np.ndarray:
        """The residuals, whitened."""
        return self.whitened(self.residuals[None])[0]

    def learnt(self) -> "Fit":
        """With the ties that its residuals show. What the terms took by chance is put back, as REML would."""
        if not self.ties.chains:
            return self
        size = np.sqrt(self.dispersion(self.white, starts_of(self.blocks)[-1]))
        return replace(self, ties=self.ties.learnt(self.residuals + size * self.wobble, self.weights))

    def refitted(
        self, blocks: Sequence[Block], tolerance: float = 0.05, smooth: Callable[..., np.ndarray] | None = None
    ) -> "Fit":
        """On these blocks, from here. `smooth` gives further penalties, from a step's fit and Gram matrix."""
        fit, terms = self, terms_of(blocks, self.ties.data)
        for _ in range(_MOST_STEPS):
            gram = gram_of(fit.system(terms), fit.precisions(blocks))
            if smooth:
                gram[np.diag_indices(len(gram) - 1)] += smooth(fit, gram)
            slopes = (swept := Swept(gram, np.arange(len(gram) - 1))).slopes
            left = terms[-1] - slopes @ terms[:-1]
            step = terms[-1] - fit.ties.within(left[None], fit.weights)[0] - fit.margins
            if fit.response.risk_sets:  # the baseline hazard would undo any change of level
                step -= np.average(step, weights=fit.weights)
            length = 0 if fit.response.family.is_linear else np.sqrt(np.average(step**2, weights=fit.weights))
            step /= max(1, length / _LONGEST_STEP)
            if length and fit.ties.levels:  # one level could overshoot to where it has no weight, and stay there
                step = step.clip(-2 * _LONGEST_STEP, 2 * _LONGEST_STEP)
            fit = Fit(fit.response, fit.ties, fit.margins + step, blocks, slopes)
            if length < tolerance:
                break
        return replace(fit, wobble=np.random.default_rng(0).choice([-1, 1], len(slopes)) @ swept.root @ terms[:-1])
