"""Tree ensembles as flat arrays, and the compiled kernels that work on them."""
