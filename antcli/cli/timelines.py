"""Time, drawn across the terminal."""

import numpy as np
from numpy.typing import NDArray

from antcli.cli.terminal import printable, stdout
from antcli.core.clock import clock_text

_WIDEST = 100


def _width() -> int:
    return max(20, min(stdout.width, _WIDEST))


def _print_axis(start: float, end: float) -> None:
    first = clock_text(start)
    stdout.print(first + clock_text(end).rjust(_width() - len(first)))


def print_curve(title: str, curve: NDArray[np.float64], duration: float) -> None:
    """Values from 0 to 1. A column shows the highest of those in it."""
    bars = "▁▂▃▄▅▆▇█" if stdout.encoding == "utf-8" else "_.:-=+*#"
    peaks = np.maximum.reduceat(curve, np.arange(_width()) * len(curve) // _width())
    stdout.print(printable(title), soft_wrap=True)
    stdout.print("".join(bars[round(peak * (len(bars) - 1))] for peak in peaks))
    _print_axis(0, duration)
