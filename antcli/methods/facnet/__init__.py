"""FAC-Net (Huang et al., 2021): actions in time, learned from video-level tags."""
