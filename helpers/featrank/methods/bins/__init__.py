"""A feature in bins, for two classes. The information value, `min_iv` and the scorecard all use the same ones."""
