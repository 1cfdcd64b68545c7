"""Annotations, features and results for finding actions in time."""
