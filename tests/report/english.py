"""Finds the English that a reader of a Chinese page would see."""

import re

from bs4 import BeautifulSoup

# What Chinese data scientists write in Latin letters too: measures, methods, libraries, formats and people.
NAMES = """
AUC ROC SHAP XGBoost MDI IC ICIR IR Rank IV WOE KS PSI FDR Brier Lift ALE Shapley Breiman Li Lundberg Spearman Benjamini
VIF optbinning TreeSHAP GPU Dask Gini Kaplan Meier Harrell Oaxaca Blinder
Hochberg Newey West Friedman featrank scikit learn pandas Python JupyterLab CSV Excel Parquet JSON UTF SHA ID
"""
_NOT_WORDS = r"[\w/]+\.(?:csv|html|xlsx|yaml|json|ipynb|md)\b|\[typed\]|\[shown\]|\b[0-9a-f]{64}\b"
_SPOKEN = ("aria-label", "placeholder", "alt", "title", "data-some", "data-none")


def english_in(text, users_text=()):
    """Words of two letters or more, outside whole pieces of the user's text."""
    for given in sorted(users_text, key=len, reverse=True):
        text = text.replace(given, " ")
    words = re.findall("[A-Za-z]{2,}", re.sub(_NOT_WORDS, "", text, flags=re.ASCII))
    return [word for word in words if word not in NAMES.split()]


def english_on(markup, users_text=()):
    """Each text with English in it that a reader sees or hears. Code is not counted, nor a formula's symbols."""
    soup = BeautifulSoup(markup, "html.parser")
    texts = [tag[name] for name in _SPOKEN for tag in soup.find_all(attrs={name: True})]
    texts += [tag.get_text() for tag in soup.select("math mtext")]
    for tag in soup.select("script, style, code, math"):
        tag.extract()
    for tag in soup.select("svg text"):
        # A figure wraps and shortens the user's text, so a line may hold any stretch of it.
        stretches = re.findall("[ -~]+", tag.extract().get_text())
        texts += [part for part in stretches if not any(part.strip() in given for given in users_text)]
    return [text for text in [*soup.stripped_strings, *texts] if english_in(text, users_text)]
