"""Choose the device to compute on, and its floating-point type."""

lazy import torch

from antcli.core.errors import AntcliError, cause_of
from antcli.runtime.ranks import local_rank, process_count


def choose_device(name: str = "auto") -> torch.device:
    if process_count() > 1 and name.startswith("cuda:"):
        raise AntcliError(f"--device {name} would put all processes on one GPU; use auto.")
    if name == "auto" or (name == "cuda" and torch.cuda.is_available()):
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        name = f"cuda:{local_rank() % count}" if count else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise AntcliError(
            f"--device {name} is not available here ({cause_of(error)}); use auto or cpu."
        ) from error
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """Choose half precision only if `device` has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    uses_avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    if uses_avx512 and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
