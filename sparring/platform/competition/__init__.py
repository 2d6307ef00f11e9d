"""Measuring saved policies against others: tournaments and best responses."""
