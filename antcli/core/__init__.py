"""Errors, files, progress and the time base."""
