"""What `train`, `sample` and `evaluate` do for anticipation."""
