"""The number format in which a backbone runs."""

import torch


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
