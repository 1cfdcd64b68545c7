"""The CPU back end: the numba kernels behind autograd."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from antcli.nn.precision import is_precision_reduced
from antcli.nn.scan import cpu_backward_kernel, cpu_block_kernels, cpu_kernels, cpu_linear_kernels
from antcli.nn.scan.operator import BlockWeights, FusedBlocks, ScanWeights
from antcli.runtime.threads import share

_NO_CHECKPOINTS = np.empty((0, 0, 0, 0, 0), np.float32)
_LEAST_SHARED_ROWS = 600  # for each further worker; fewer take less time than waking it


def _arrays(tensors: Iterable[Tensor]) -> tuple[Any, ...]:
    """View `tensors` as arrays; a kernel's writes reach contiguous ones. Gradients must be off."""
    return tuple(tensor.contiguous().numpy() for tensor in tensors)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        x, rates = inputs[0], ScanWeights(*inputs[3:]).rates
        chunks = -(-x.shape[1] // cpu_kernels.CHUNK)
        out, ungated = x.new_empty(x.shape), x.new_empty(x.shape)
        checkpoints = x.new_empty(len(rates), len(x), chunks, *rates.shape[2:])
        arrays, context.is_rough = _arrays(inputs), is_precision_reduced()
        cpu_kernels.forward(
            *arrays[:3], arrays[3:], *_arrays([out, ungated, checkpoints]), context.is_rough
        )
        context.save_for_backward(*inputs, ungated, checkpoints)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        grads = [tensor.new_zeros(tensor.shape) for tensor in (*saved[:2], *saved[3:-2])]
        given, wanted = _arrays([*saved, grad_out]), _arrays(grads)
        cpu_backward_kernel.backward(
            *given[:3], given[3:-3], *given[-3:], *wanted[:2], wanted[2:], context.is_rough
        )
        return *grads[:2], None, *grads[2:]


class Linear(torch.autograd.Function):
    """Applies `weight` (outputs, inputs) to `rows` (..., inputs), with the products in 16 bits."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight)

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor, Tensor]:
        rows, weight = context.saved_tensors
        grad_weight = weight.new_zeros(weight.shape)
        arrays = _arrays([rows.flatten(0, -2), grad_out.flatten(0, -2), grad_weight])
        cpu_linear_kernels.add_weight_gradient(*arrays)
        return _product(grad_out, weight.T), grad_weight


def _product(rows: Tensor, weight: Tensor) -> Tensor:
    out = rows.new_empty(*rows.shape[:-1], len(weight))
    cpu_linear_kernels.linear(*_arrays([rows.flatten(0, -2), weight, out.flatten(0, -2)]))
    return out


def _check_lengths(lengths: Tensor, x: Tensor) -> None:
    """The kernels check no bounds."""
    counts = lengths.tolist()
    if len(counts) != len(x) or max(counts) > x.shape[1] or min(counts) < 1:
        raise ValueError(f"lengths {counts} do not fit a batch of {tuple(x.shape)}")


def scan(x: Tensor, gate: Tensor, lengths: Tensor, weights: ScanWeights) -> Tensor:
    _check_lengths(lengths, x)
    sizes = weights.conv_weight.shape[1], *weights.rates.shape[2:]
    if gate.shape != x.shape or sizes != (cpu_kernels.TAPS, cpu_kernels.STATES, x.shape[2]):
        raise ValueError(f"the gate or the weights do not fit a batch of {tuple(x.shape)}")
    if torch.is_grad_enabled():
        return cast(Tensor, _Scan.apply(x, gate, lengths, *weights))
    out = x.new_empty(x.shape)
    inputs, result = _arrays([x, gate, lengths]), out.numpy()
    cpu_kernels.forward(
        *inputs, _arrays(weights), result, result, _NO_CHECKPOINTS, is_precision_reduced()
    )
    return out


@torch.no_grad()
def fuse(blocks: Sequence[BlockWeights]) -> FusedBlocks:
    """Each block is two kernels, whose work any idle workers of the calling thread's pool share."""
    scans = [_arrays(block.scan) for block in blocks]
    outputs = [cpu_linear_kernels.packed_layer(*_arrays([block.output])) for block in blocks]
    inputs = [
        (*_arrays(block[:2]), *cpu_linear_kernels.packed_layer(torch.cat(block[2:4]).numpy()))
        for block in blocks
    ]

    @torch.no_grad()
    def run(h: Tensor, lengths: Tensor, modulations: Tensor) -> Tensor:
        _check_lengths(lengths, h)
        h = h.clone(memory_format=torch.contiguous_format)
        planes = h.new_empty(4, *h.shape[:2], len(blocks[0].value)).numpy()
        hidden, counts, by_block = _arrays([h, lengths, modulations])
        x, y, most = planes[0], planes[2:], 1 + int(counts.sum()) // _LEAST_SHARED_ROWS
        for done in range(len(blocks) + 1):
            has_next, directions = done < len(blocks), len(scans[done - 1][0]) if done else 0
            arrays = hidden, counts, planes[:2], y[:directions], by_block[done - 1]
            layers = outputs[done - 1], inputs[done % len(blocks)]
            share(partial(cpu_block_kernels.project, *arrays, *layers, has_next), most)
            if has_next:
                share(partial(cpu_kernels.sampling_scan, x, counts, scans[done], y), most)
        return h

    return run
