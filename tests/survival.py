"""statsmodels' Cox model and Kaplan–Meier estimate, and Harrell's C-index by its definition."""

import numpy as np
import pandas as pd
import statsmodels.api as sm


def cox(X, times, events):
    return sm.PHReg(np.asarray(times), X.astype(float), np.asarray(events, int), ties="efron").fit()


def chance_by(fit, X, time):
    """The mean chance of the event by `time`, among these rows."""
    model, risks = fit.model, np.exp(fit.model.exog @ fit.params)
    hazard = sum(1 / risks[model.endog >= end].sum() for end in model.endog[(model.status > 0) & (model.endog <= time)])
    return 1 - np.exp(-hazard * np.exp(np.asarray(X, float) @ fit.params)).mean()


def kaplan_meier(times, events, time):
    """The chance of the event by `time`."""
    curve = sm.SurvfuncRight(np.asarray(times), np.asarray(events, int))
    return 1 - pd.Series([1, *curve.surv_prob]).iloc[np.searchsorted(curve.surv_times, time, "right")]


def concordance(times, risks, events):
    """Of the pairs in which one row is known to have had the event first, the share in which its risk is the higher."""
    times, risks, events = np.asarray(times), np.asarray(risks), np.asarray(events, bool)
    is_first = events[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~events))
    return (np.sign(risks[:, None] - risks)[is_first].mean() + 1) / 2
