"""Telling the layouts of frame-labelled datasets apart."""

from pathlib import Path

from antcli.data.assembly101 import Assembly101
from antcli.data.benchmark import Benchmark


def open_benchmark(root: Path) -> Benchmark:
    is_assembly101 = (root / "actions.csv").is_file() and not (root / "groundTruth").is_dir()
    return Assembly101(root) if is_assembly101 else Benchmark(root)
