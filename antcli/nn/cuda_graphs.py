"""Replay a function's GPU work as one CUDA graph, so that kernel launches do not slow it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from antcli.core.progress import log

_KEPT_SHAPES = 64
_KEPT_BYTES = 1 << 29  # of the graphs' own arguments and results
_TOLERANCE = 1e-3  # of a result's largest value


def bucket(rows: int) -> int:
    """Round `rows` up by at most an eighth, so that sequences of similar length share a graph."""
    unit = 1 << max(0, rows.bit_length() - 4)
    return -(-rows // unit) * unit


type Results = Sequence[Tensor]


def is_graphed(device: torch.device) -> bool:
    return device.type == "cuda"


class _Graph:
    def __init__(self, function: Callable[..., Results], arguments: Sequence[Any], pool: Any):
        own = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
        self._tensors, self._graph = _tensors_in(own), torch.cuda.CUDAGraph()
        stream, memory = pool
        # Graphs share the generator's state, so it must not be made of inference tensors.
        mode = torch.inference_mode(torch.is_inference_mode_enabled())
        capture = torch.cuda.graph(self._graph, memory, stream, capture_error_mode="thread_local")
        with torch.inference_mode(False), capture, mode:
            self._results = function(*own)
        self.bytes = sum(each.nbytes for each in (*self._tensors, *self._results))

    def __call__(self, *arguments: Any) -> Results:
        for own, given in zip(self._tensors, _tensors_in(arguments), strict=True):
            own.copy_(given)
        self._graph.replay()
        # The graphs share their memory, so the next replay may overwrite any result.
        return [result.clone() for result in self._results]


def _tensors_in(arguments: Sequence[Any]) -> list[Tensor]:
    return [each for each in arguments if isinstance(each, Tensor)]


class Graphed:
    """Runs `function` as a graph from the second time that it gets arguments of the same shapes.

    The first call compiles kernels and sets libraries up, which cannot be captured. The first
    argument is a tensor, and arguments that are not tensors count as part of the shapes. Random
    numbers must come from the device's default generator.
    """

    def __init__(self, function: Callable[..., Results]) -> None:
        self._function, self._works = function, True
        self._graphs: dict[tuple[object, ...], _Graph | None] = {}
        self._pool: Any = None

    def __call__(self, *arguments: Any) -> Results:
        if not (self._works and is_graphed(arguments[0].device)):
            return self._function(*arguments)
        shapes = tuple(each.shape if isinstance(each, Tensor) else each for each in arguments)
        with torch.cuda.device_of(arguments[0]):
            graph = None
            if shapes in self._graphs:
                graph = self._graphs.pop(shapes) or self._captured(arguments)
            self._graphs[shapes] = graph  # as the newest
            while len(self._graphs) > _KEPT_SHAPES or self._bytes() > _KEPT_BYTES:
                del self._graphs[next(iter(self._graphs))]
            return (graph or self._function)(*arguments)

    def _bytes(self) -> int:
        return sum(graph.bytes for graph in self._graphs.values() if graph)

    def _captured(self, arguments: Sequence[Any]) -> _Graph | None:
        """Capture a graph. The first one must also match a plain call."""
        is_first = not any(self._graphs.values())
        if is_first:
            self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        try:
            graph, outcomes = _Graph(self._function, arguments, self._pool), []
            for call in (graph, self._function) if is_first else ():
                with torch.random.fork_rng([arguments[0].device]):
                    outcomes.append(call(*arguments))
            for found, expected in zip(*outcomes, strict=True):
                if not (found - expected).abs().max() <= _TOLERANCE * expected.abs().max():
                    raise RuntimeError("a replay differs from the call")
        except RuntimeError as error:
            log.warning("Going on without CUDA graphs: %s", error)
            self._works, self._graphs = False, {}
            return None
        return graph
