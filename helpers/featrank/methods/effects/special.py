"""`special_values` in a curve. A code such as −999 is no amount, so it joins the band of the missing."""

from dataclasses import replace

import numpy as np

from featrank.data.special_values import special_codes
from featrank.methods.context import Context


def without_special(context: Context) -> tuple[Context, dict[str, list[str]]]:
    """The context with NaN for the codes in its numbers, and for each feature the codes that it had."""
    if not any(feature.codes for feature in context.data.features):
        return context, {}
    data, X = context.data, context.data.X
    found: dict[str, list[str]] = {}
    for column, codes in enumerate(special_codes(data, context.params.special_values)):
        present = {code: value for code, value in codes.items() if value in data.features[column].codes}
        if present:
            X = X if found else X.copy(order="F")
            X[np.isin(X[:, column], list(present.values())), column] = np.nan
            found[data.names[column]] = list(present)
    return replace(context, data=replace(data, X=X)), found
