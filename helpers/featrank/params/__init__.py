"""The parameters of a run: what they are, where they come from, and what depends on them."""
