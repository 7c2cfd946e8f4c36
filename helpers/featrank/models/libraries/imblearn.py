"""imbalanced-learn's models. Its pipelines are scikit-learn's, with steps that act only while fitting."""

from featrank.models.libraries.sklearn import adapt

__all__ = ["adapt"]
