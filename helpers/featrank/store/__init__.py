"""The only reader and writer of a run's results and of the cache."""
