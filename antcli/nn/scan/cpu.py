"""The CPU back end: the numba kernels behind autograd, with the signatures of `reference.py`."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from antcli.nn.scan import cpu_kernels


def _run(kernel: Callable[..., None], *tensors: Tensor) -> None:
    kernel(*(tensor.detach().contiguous().numpy() for tensor in tensors))


def _zeros_like(*tensors: Tensor) -> list[Tensor]:
    return [tensor.new_zeros(tensor.shape) for tensor in tensors]


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, lengths: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        out = x.new_empty(len(weight), *x.shape)
        _run(cpu_kernels.convolve_forward, x, lengths, weight, bias, out)
        context.save_for_backward(x, lengths, weight, bias)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        x, _, weight, bias = saved = context.saved_tensors
        grads = _zeros_like(x, weight, bias)
        _run(cpu_kernels.convolve_backward, *saved, grad_out, *grads)
        return grads[0], None, *grads[1:]


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, training: bool, *inputs: Tensor) -> Tensor:
        v, _, gate, _, _, _, rates, _ = inputs
        directions, sequences, rows, _ = v.shape
        chunks = -(-rows // cpu_kernels.CHUNK) if training else 0
        checkpoints = v.new_empty(directions, sequences, chunks, *rates.shape[1:])
        out = v.new_empty(gate.shape)
        ungated = v.new_empty(gate.shape) if training else out
        _run(cpu_kernels.scan_forward, *inputs, out, ungated, checkpoints)
        context.save_for_backward(*inputs, ungated, checkpoints)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        grads = _zeros_like(*saved[:3], *saved[4:8])
        _run(cpu_kernels.scan_backward, *saved, grad_out, *grads)
        return None, *grads[:3], None, *grads[3:]


def convolve(x: Tensor, lengths: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # The kernels check no bounds.
    if len(lengths) != len(x) or lengths.numpy().max() > x.shape[1] or lengths.numpy().min() < 1:
        raise ValueError(f"lengths {lengths.tolist()} do not fit a batch of {tuple(x.shape)}")
    return cast(Tensor, _Convolve.apply(x, lengths, weight, bias))


def scan(*inputs: Tensor) -> Tensor:
    return cast(Tensor, _Scan.apply(torch.is_grad_enabled(), *inputs))
