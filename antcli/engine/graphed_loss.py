"""A loss whose forward and backward passes replay as one CUDA graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from antcli.engine.training_module import LossOutput
from antcli.nn.cuda_graphs import Graphed, is_graphed

# Takes the model, a generator, a tensor that needs a gradient, and other arguments that need none.
type Loss = Callable[..., Tensor | LossOutput]


class _LossModule(nn.Module):
    def __init__(self, loss: Loss, model: nn.Module) -> None:
        super().__init__()
        self._loss, self.model = loss, model

    def forward(self, *arguments: object) -> Tensor | LossOutput:
        return self._loss(self.model, *arguments)


class _WithKnownGradients(torch.autograd.Function):
    """Links a `loss` to its `inputs`, whose `gradients` are given end to end."""

    @staticmethod
    def forward(context: Any, loss: Tensor, gradients: Tensor, *inputs: Tensor) -> Tensor:
        context.gradients, context.inputs = gradients, inputs
        return loss.clone()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        parts = (context.gradients * upstream).split([each.numel() for each in context.inputs])
        return None, None, *map(Tensor.view_as, parts, context.inputs, strict=True)


class GraphedLoss:
    """Stands in for the `loss` of `model`. On a CPU it only calls it."""

    def __init__(self, loss: Loss, model: nn.Module) -> None:
        self._module, self._parameters = _LossModule(loss, model), list(model.parameters())
        self._graphed = Graphed(partial(_with_gradients, self._module))

    def __call__(
        self, generator: torch.Generator, first: Tensor, *others: object
    ) -> Tensor | LossOutput:
        if not is_graphed(first.device):
            return self._module.forward(generator, first, *others)
        # A replay draws from the default generator, which therefore takes this one's place.
        with torch.random.fork_rng([first.device]):
            default = torch.cuda.default_generators[first.device.index]
            default.set_state(generator.get_state())
            loss, gradients, *counts = self._graphed(first.detach(), default, *others)
        loss = _WithKnownGradients.apply(loss, gradients, first, *self._parameters)
        return LossOutput(loss, *counts) if counts else loss


def _with_gradients(
    module: _LossModule, first: Tensor, generator: torch.Generator, *others: object
) -> list[Tensor]:
    # Autograd ties a leaf to the stream of its first use, so a capture needs leaves of its own.
    leaves = {name: p.detach().requires_grad_() for name, p in module.named_parameters()}
    first = first.detach().requires_grad_()
    result = functional_call(module, leaves, (generator, first, *others))
    loss, *counts = result if isinstance(result, LossOutput) else [result]
    gradients = torch.autograd.grad(loss, [first, *leaves.values()], materialize_grads=True)
    return [loss.detach(), torch.cat([each.flatten() for each in gradients]), *counts]
