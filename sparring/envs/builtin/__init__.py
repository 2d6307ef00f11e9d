"""Environments that step a whole batch in one compiled call. They need only NumPy and numba."""
