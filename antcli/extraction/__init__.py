"""From video files to feature rows."""
