"""Learning on a GPU, with only torch, NumPy and numba installed."""
