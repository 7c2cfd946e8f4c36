"""One view for each stage. A method without a view of its own gets the plain `View`."""
