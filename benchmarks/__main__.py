"""Print antcli's times beside their baselines': `python -m benchmarks [PART...]`."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import torch

PARTS = (
    "start_up",
    "sampling",
    "precision",
    "training",
    "generators",
    "scoring",
    "localization",
    "grounding",
    "search",
    "search_quality",
    "calibration",
    "extraction",
    "extraction_rate",
    "extraction_memory",
    "watching",
    "scaling",
)


def main(parts):
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()}; choose from {', '.join(PARTS)}.")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}, {gpu}")
    print(f"{'':58} {'antcli':>10} {'baseline':>11} {'ratio':>9}")
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ANTCLI_CACHE"] = folder
            import_module(f"benchmarks.{part}").run(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
