"""What `train`, `localize` and `evaluate` do to find actions in time."""
