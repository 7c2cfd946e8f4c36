"""The models that methods read: boosted trees, the random forest, and the user's own."""
