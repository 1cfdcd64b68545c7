"""This process's place among those that torchrun started."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def is_first_process() -> bool:
    """The one that writes files and prints results."""
    return process_count() == 1 or os.environ.get("RANK") == "0"
