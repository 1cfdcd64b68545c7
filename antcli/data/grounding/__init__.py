"""Sentences, the moments that they describe, and the answers of a model."""
