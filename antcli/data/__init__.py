"""Readers and writers of features, labels and futures."""
