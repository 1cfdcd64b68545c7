"""Scores, computed with NumPy alone."""
