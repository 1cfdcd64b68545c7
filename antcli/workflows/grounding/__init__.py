"""What `train`, `localize` and `evaluate` do to find the moment that a sentence describes."""
