"""The CUDA back end: the Triton kernels behind autograd."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from triton import knobs

from antcli.core.progress import log
from antcli.nn.scan import triton_block_kernels, triton_kernels
from antcli.nn.scan.operator import BlockWeights, FusedBlocks, ScanWeights, select

# Rows and channels that a program takes at once. A scan's tile has the states as a third axis.
CONVOLVE_TILE = {"chunk": 64, "tile": 32}
TRAINING_TILE = {"chunk": 8, "tile": 8, "num_warps": 1}
# A warp walks down its rows one by one. With few sequences, several warps share the rows instead.
SAMPLING_TILE = {"chunk": 16, "tile": 8, "num_warps": 1}
FEW_SEQUENCES_TILE = {"chunk": 128, "tile": 2, "num_warps": 4}
FEW_SEQUENCES = 4
PRODUCT_TILE = {"chunk": 64, "tile": 32, "num_warps": 4}
# Three products on tensor cores are as exact as one in float32.
PRODUCT_PRECISION = "tf32x3"
# Fused multiply-adds are faster and no less exact, but Triton 3.10 leaves them off unless asked.
COMPILE_OPTIONS = {"enable_fp_fusion": True}


@cache
def _announce() -> None:
    log.info("Compiling kernels for this GPU; they are kept for later commands.")


def _on_kernel_ready(*, src: Any, cache_hit: bool, **details: object) -> None:
    if not cache_hit and src.fn.__module__.startswith(__package__):
        _announce()


knobs.compilation.listener = knobs.compilation.listener or _on_kernel_ready


def _launch(kernel: Any, grid: tuple[int, ...], tensors: list[Tensor], **sizes: object) -> None:
    """Run `kernel` on `tensors`, passing it L and E from the first, which is (..., L, E)."""
    with torch.cuda.device_of(tensors[0]):
        arguments = *(tensor.contiguous() for tensor in tensors), *tensors[0].shape[-2:]
        kernel[grid](*arguments, **sizes, **COMPILE_OPTIONS)


def _convolve_plan(x: Tensor, weight: Tensor) -> tuple[tuple[int, int, int], dict[str, int]]:
    sequences, rows, channels = x.shape
    grid = sequences, -(-rows // CONVOLVE_TILE["chunk"]), channels // CONVOLVE_TILE["tile"]
    return grid, CONVOLVE_TILE | {"directions": len(weight), "taps": weight.shape[1]}


def _scan_plan(
    v: Tensor, rates: Tensor, training: bool
) -> tuple[tuple[int, int, int], dict[str, int]]:
    directions, sequences, _, channels = v.shape
    sampling_tile = FEW_SEQUENCES_TILE if sequences <= FEW_SEQUENCES else SAMPLING_TILE
    tile = TRAINING_TILE if training else sampling_tile
    grid = sequences, directions, channels // tile["tile"]
    return grid, tile | {"states": rates.shape[2], "shared_rates": rates.shape[1] == 1}


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        x, _, weight, _ = inputs
        grid, sizes = _convolve_plan(x, weight)
        out = x.new_zeros(len(weight), *x.shape)
        _launch(triton_kernels.convolve_forward, grid, [*inputs, out], **sizes)
        context.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        x, _, weight, _ = inputs = context.saved_tensors
        grid, sizes = _convolve_plan(x, weight)
        grad_x = x.new_zeros(x.shape)
        parts = x.new_empty(*grid[:2], len(weight), weight.shape[1] + 1, x.shape[2])
        _launch(triton_kernels.convolve_backward, grid, [*inputs, grad_out, grad_x, parts], **sizes)
        sums = parts.sum((0, 1))
        return grad_x, None, sums[:, :-1], sums[:, -1]


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, training: bool, *inputs: Tensor) -> Tensor:
        v, *_, rates, _ = inputs
        grid, sizes = _scan_plan(v, rates, training)
        chunks = -(-v.shape[2] // sizes["chunk"]) if training else 1
        out, checkpoints = v.new_zeros(v.shape), v.new_empty(*v.shape[:2], chunks, *rates.shape[2:])
        tensors = [*inputs, out, checkpoints]
        _launch(triton_kernels.scan_forward, grid, tensors, training=training, **sizes)
        context.save_for_backward(*inputs, checkpoints)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        v, _, entries_exits, _, rates, _, _ = saved = context.saved_tensors
        grid, sizes = _scan_plan(v, rates, training=True)
        grad_v, grad_steps = v.new_zeros(2, *v.shape)
        entry_exit_parts = v.new_zeros(*v.shape[:2], grid[2], *entries_exits.shape[2:])
        rate_parts = v.new_empty(*v.shape[:2], *rates.shape[2:])
        skip_parts = v.new_empty(*v.shape[:2], v.shape[3])
        tensors = [*saved, grad_out, grad_v, grad_steps, entry_exit_parts, rate_parts, skip_parts]
        _launch(triton_kernels.scan_backward, grid, tensors, **sizes)
        grad_weights = rate_parts.sum_to_size(rates.shape), skip_parts.sum(1)
        return None, grad_v, grad_steps, entry_exit_parts.sum(2), None, *grad_weights


def scan(x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights) -> Tensor:
    v = cast(Tensor, _Convolve.apply(x, lengths, weights.conv_weight, weights.conv_bias))
    raw, entries, exits = select(v, weights)
    inputs = v, F.softplus(raw), torch.cat([entries, exits], -1), lengths
    y = cast(Tensor, _Scan.apply(torch.is_grad_enabled(), *inputs, weights.rates, weights.skip))
    mask = torch.arange(gate.shape[1], device=gate.device) < lengths[:, None]
    return y.sum(0) * F.silu(torch.where(mask[..., None], gate, 0))


def fuse(blocks: Sequence[BlockWeights]) -> FusedBlocks:
    return partial(_run_blocks, blocks)


def _run_blocks(
    blocks: Sequence[BlockWeights], h: Tensor, lengths: Tensor, modulations: Tensor
) -> Tensor:
    """Run each block as three kernels, of which the first also finishes the block before."""
    h = h.clone(memory_format=torch.contiguous_format)
    x, gate = h.new_empty(2, *h.shape[:2], len(blocks[0].value))
    v, steps = x.new_empty(2, 2, *x.shape)
    entries_exits = x.new_empty(2, *x.shape[:2], 2 * blocks[0].scan.rates.shape[2])
    row_tiles = len(h), -(-h.shape[1] // PRODUCT_TILE["chunk"])
    products = PRODUCT_TILE | {"precision": PRODUCT_PRECISION}

    def project(done: int) -> None:
        before, after = blocks[done - 1], blocks[done % len(blocks)]
        _launch(
            triton_block_kernels.project,
            row_tiles,
            [x, gate, v, h, lengths, before.output, modulations[done - 1], *after[:4]],
            width=h.shape[2],
            directions=len(before.scan.rates) if done else 0,
            has_next=done < len(blocks),
            **products,
        )

    for done, weights in enumerate(block.scan for block in blocks):
        project(done)
        directions, rank, _ = weights.step_weight.shape
        _launch(
            triton_block_kernels.select,
            (*row_tiles, directions),
            [x, lengths, *weights[:6], v, steps, entries_exits],
            taps=weights.conv_weight.shape[1],
            rank=rank,
            states=weights.rates.shape[2],
            **products,
        )
        grid, sizes = _scan_plan(v[:directions], weights.rates, training=False)
        tensors = [v, steps, entries_exits, lengths, weights.rates, weights.skip, v, v]
        _launch(triton_kernels.scan_forward, grid, tensors, training=False, **sizes)
    project(len(blocks))
    return h
