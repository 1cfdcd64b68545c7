"""The baseline of start-up: a process that imports torch, and leaves as abruptly as antcli does."""

import os

import torch  # noqa: F401

os._exit(0)
