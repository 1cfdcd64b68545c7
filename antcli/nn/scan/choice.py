"""Choose a device's back end. A GPU back end must first agree with the reference there."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from antcli.core.progress import log
from antcli.nn.scan.operator import (
    CHANNEL_MULTIPLE,
    Backend,
    BlockWeights,
    ScanWeights,
    module_of,
    scan_with,
)

_CANDIDATES: dict[str, tuple[Backend, ...]] = {"cpu": ("cpu",), "cuda": ("triton", "mamba_ssm")}
_TOLERANCE = 1e-4  # of a result's largest value
_FUSED_WIDTHS = 32, 64, 128

type _Trial = Callable[[Backend, torch.device], list[Tensor]]


def candidates(device: torch.device) -> tuple[Backend, ...]:
    """List the back ends for `device`, best first. The last, the reference, runs anywhere."""
    return (*_CANDIDATES.get(device.type, ()), "reference")


def best_backend(x: Tensor) -> Backend:
    if x.dtype != torch.float32 or x.shape[-1] % CHANNEL_MULTIPLE:
        return "reference"
    return device_backend(x.device)


@cache
def device_backend(device: torch.device) -> Backend:
    """Return the first candidate that works on `device`, and warn about those that failed."""
    faults = []
    for backend in candidates(device):
        # The CPU kernels are tested with the package; a GPU's depend on its driver and compiler.
        if backend in ("cpu", "reference") or not (found := fault(backend, device)):
            break
        faults.append(f"{backend} {found}")
    if faults:
        log.warning("Using the %s scan on %s, as %s.", backend, device, "; ".join(faults))
    return backend


def has_sixteen_bit_products(device: torch.device) -> bool:
    """Only x86 multiplies 16-bit integers faster than floats."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def block_backend(weight: Tensor) -> Backend | None:
    """Return the back end with fused kernels for a block whose `weight` is (..., W), if any."""
    width = weight.shape[-1]
    if weight.dtype != torch.float32 or width not in _FUSED_WIDTHS:
        return None
    return _block_backend(weight.device, width)


@cache
def _block_backend(device: torch.device, width: int) -> Backend | None:
    if has_sixteen_bit_products(device):
        return "cpu"
    if "triton" not in candidates(device):
        return None
    if found := _fault(partial(_block_trial, width), "triton", device):
        log.warning("Sampling without fused kernels on %s, as triton %s.", device, found)
        return None
    return "triton"


@cache
def fault(backend: Backend, device: torch.device) -> str | None:
    """Say how `backend` fails on a tiny padded batch, in output or gradients; None if it works."""
    return _fault(_scan_trial, backend, device)


def _fault(trial: _Trial, backend: Backend, device: torch.device) -> str | None:
    try:
        pairs = zip(trial(backend, device), trial("reference", torch.device("cpu")), strict=True)
        errors = [(found.cpu() - exact).abs().max() / exact.abs().max() for found, exact in pairs]
    except ModuleNotFoundError as error:
        return f"needs {error.name}, which is not installed"
    except Exception as error:  # a compiler or a driver may raise anything
        return f"fails with {type(error).__name__}: {' '.join(str(error).split())[:200]}"
    worst = float(torch.stack(errors).max())
    return None if worst <= _TOLERANCE else f"differs from the reference by {worst:.1e}"


def _drawer(device: torch.device) -> Callable[..., Tensor]:
    """Return a function that draws tensors of given shapes, the same ones on every device."""
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: (torch.rand(shape, generator=generator) - 0.5).to(device)


def _scan_weights(draw: Callable[..., Tensor], channels: int, rank: int, sets: int) -> ScanWeights:
    return ScanWeights(
        conv_weight=draw(2, 3, channels),
        conv_bias=draw(2, channels),
        selection=draw(2, channels, rank + 2 * 16),
        selection_bias=draw(2, rank + 2 * 16),
        step_weight=draw(2, rank, channels),
        step_bias=draw(2, channels),
        rates=draw(2, sets, 16, channels) - 0.5,
        skip=draw(2, channels),
    )


@torch.inference_mode(False)
@torch.enable_grad()
def _scan_trial(backend: Backend, device: torch.device) -> list[Tensor]:
    draw, lengths = _drawer(device), torch.tensor([19, 3], device=device)
    x, gate, upstream = (draw(2, 19, CHANNEL_MULTIPLE) for _ in range(3))
    weights = _scan_weights(draw, CHANNEL_MULTIPLE, rank=2, sets=2)
    leaves = [tensor.requires_grad_() for tensor in (x, gate, *weights)]
    out = scan_with(backend, x, gate, lengths, weights)
    gradients = torch.autograd.grad(out, leaves, upstream)
    with torch.no_grad():  # sampling has kernels of its own
        sampled = scan_with(backend, x, gate, lengths, weights)
    return [out.detach(), sampled, *gradients]


@torch.no_grad()
def _block_trial(width: int, backend: Backend, device: torch.device) -> list[Tensor]:
    """Run two blocks on a few sequences and on more, since these have different kernels."""
    draw, channels = _drawer(device), 2 * width
    shapes = [(width,)] * 2 + [(channels, width)] * 2 + [(width, channels)]
    blocks = [
        BlockWeights._make(
            [*(draw(*shape) for shape in shapes), _scan_weights(draw, channels, width // 16, 1)]
        )
        for _ in range(2)
    ]
    run, modulations = module_of(backend).fuse(blocks), draw(2, 2, width)
    return [
        run(
            draw(len(lengths), max(lengths), width),
            torch.tensor(lengths, device=device),
            modulations,
        )
        for lengths in ([131, 3], [19, 1, 2, 16, 5, 9, 3, 4, 7])
    ]
