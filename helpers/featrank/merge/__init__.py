"""Putting results together: the methods of one run, or two runs."""
