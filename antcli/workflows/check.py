"""`antcli check`."""

from typing import TypedDict


class BackendReport(TypedDict):
    device: str
    hardware: str
    backend: str
    used: bool
    reason: str


def check() -> list[BackendReport]:
    """Try each scan back end on each device against the reference, and say which one runs."""
    import torch

    from antcli.nn.scan.choice import candidates, device_backend, fault

    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    hardware = {torch.device("cpu"): cpu} | {
        torch.device("cuda", index): torch.cuda.get_device_name(index)
        for index in range(torch.cuda.device_count())
    }
    reports = []
    for device, name in hardware.items():
        used = device_backend(device)
        for backend in candidates(device):
            sound = "is plain PyTorch" if backend == "reference" else "matches the reference"
            reports.append(
                BackendReport(
                    device=str(device),
                    hardware=name,
                    backend=backend,
                    used=backend == used,
                    reason=fault(backend, device) or sound,
                )
            )
    return reports
