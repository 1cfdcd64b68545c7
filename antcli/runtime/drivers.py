"""Looking for a GPU's driver, which takes no torch."""

import ctypes
import os
from pathlib import Path


def may_have_gpu() -> bool:
    """Tell whether there is a driver for CUDA or ROCm. Without one, torch has no `cuda` device."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return any(Path(device).exists() for device in ("/dev/kfd", "/dev/dxg"))
    return True
