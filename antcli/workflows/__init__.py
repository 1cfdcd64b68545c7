"""The Python API: a module for each command, beside what they share and a folder for each task."""
