"""CUDA graphs: on a GPU if there is one, and on the CPU through an imitation."""

import gc
import weakref
from collections import defaultdict
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import antcli
from antcli.engine import graphed_loss
from antcli.methods.anticipation import manta, sampler, training
from antcli.nn import cuda_graphs
from antcli.nn.cuda_graphs import Graphed, bucket
from antcli.nn.scan import choice
from tests.builders import TINY
from tests.test_backends import needs_cuda

# These wait for the GPU or read the host's memory, which a capture forbids.
_NOT_CAPTURABLE = "_local_scalar_dense", "item", "nonzero", "lift_fresh", "masked_select"


class ImitatedGraph(TorchDispatchMode):
    """Records operations with their tensors, and replays them into the same memory."""

    def __init__(self):
        super().__init__()
        self._calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert operation.overloadpacket.__name__ not in _NOT_CAPTURABLE, operation
        call = partial(operation, *arguments, **options or {})
        with torch.random.fork_rng([]):  # A capture draws nothing.
            result = call()
        self._calls.append((call, result))
        return result

    def replay(self):
        with torch.inference_mode():
            for call, result in self._calls:
                for old, new in zip(tree_leaves(result), tree_leaves(call()), strict=True):
                    if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch, caplog):
    if request.param == "cpu":
        for module in (cuda_graphs, graphed_loss, manta, sampler, training):
            monkeypatch.setattr(module, "is_graphed", lambda device: True)
        imitations = {
            "CUDAGraph": ImitatedGraph,
            "graph": lambda graph, *others, **options: graph,
            "Stream": object,
            "graph_pool_handle": object,
            "device_of": nullcontext,
            "default_generators": defaultdict(lambda: torch.default_generator),
        }
        for name, imitation in imitations.items():
            monkeypatch.setattr(torch.cuda, name, imitation)
        fork_rng = torch.random.fork_rng
        monkeypatch.setattr(torch.random, "fork_rng", lambda devices: fork_rng([]))
        # The imitation cannot see into numba's kernels, and a GPU has one worker.
        monkeypatch.setattr(choice, "device_backend", lambda device: "reference")
        monkeypatch.setattr(choice, "_block_backend", lambda device, width: "reference")
        monkeypatch.setattr("antcli.runtime.threads.worker_count", lambda device: 1)
    yield request.param
    assert "CUDA graphs" not in " ".join(each.getMessage() for each in caplog.get_records("call"))


@pytest.fixture
def replays(monkeypatch):
    calls, replay = [], cuda_graphs._Graph.__call__
    monkeypatch.setattr(cuda_graphs._Graph, "__call__", lambda *a: calls.append(1) or replay(*a))
    return calls


def test_buckets_are_few_and_tight():
    assert all(rows <= bucket(rows) <= 1.125 * rows for rows in range(1, 20_000))
    assert len({bucket(rows) for rows in range(512, 1024)}) <= 9


def test_a_graph_follows_its_inputs(device):
    calls = []
    graphed = Graphed(lambda a, b: calls.append(len(a)) or [(a @ b).sin()])
    for size in (3, 5) * 4:
        a, b = torch.randn(2, size, size, device=device)
        torch.testing.assert_close(graphed(a, b), [(a @ b).sin()])
    assert calls == [3, 5, 3, 3, 5]  # plainly, then captured, and the first graph's check


@pytest.mark.parametrize("generator", ["manta", "mixant", "gtan"])
def test_graphs_train_the_weights_of_plain_calls(generator, device, project, replays, monkeypatch):
    overrides = TINY | {"model.generator": generator, "model.dropout": 0.3, "train.batch_size": 3}
    overrides |= {"model.self_conditioning": True, "model.plain_blocks": 0, "train.ema_decay": 0.5}

    def train():
        run = antcli.train("manta-fast-direct", overrides=overrides, device=device)
        return load_file(run.folder / "split1" / "model.safetensors")

    graphed = train()
    assert replays
    monkeypatch.setattr(graphed_loss, "is_graphed", lambda device: False)
    torch.testing.assert_close(graphed, train(), rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("at_once", [1, 3])
@pytest.mark.parametrize("model", [{}, {"output": "posterior"}, {"generator": "gtan"}])
def test_padded_batches_of_videos_give_each_its_own_futures(
    model, at_once, device, project, replays, monkeypatch
):
    overrides = TINY | {"model.width": 32, "data.rows": 37 if at_once == 1 else 0, "data.stride": 1}
    overrides |= {f"model.{key}": value for key, value in model.items()}

    def futures(device):
        found = antcli.sample(run=run, alpha=0.3, n=5, device=device).futures(0.3)
        for file in (run.folder / "futures").iterdir():
            file.unlink()
        return found

    with monkeypatch.context() as plainly:
        for module in (cuda_graphs, graphed_loss, manta, sampler, training):
            plainly.setattr(module, "is_graphed", lambda device: False)
        run = antcli.train("manta-fast-direct", overrides=overrides, device="cpu")
        plain = futures("cpu")
    monkeypatch.setattr(sampler, "_OBSERVATIONS_AT_ONCE", at_once)
    batched = futures(device)
    assert replays or at_once > 1
    assert all((plain[video] == batched[video]).mean() > 0.99 for video in plain)


def test_graphs_are_dropped_when_they_hold_too_much(device, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_KEPT_BYTES", 2000)
    graphed = Graphed(lambda a: [a + 1])
    for size in (100, 100, 101, 101, 102, 102, 100):
        assert (graphed(torch.zeros(size, device=device))[0] == 1).all()
        assert graphed._bytes() <= 2000


@pytest.mark.parametrize("recipe", ["manta-fast-direct", "manta-fast"])
def test_a_finished_fold_frees_its_graphs_without_the_collector(recipe, project, monkeypatch):
    made, make = [], Graphed.__init__

    def noted(graphed, function):
        assert not any(earlier() for earlier in made)
        made.append(weakref.ref(graphed))
        make(graphed, function)

    monkeypatch.setattr(Graphed, "__init__", noted)
    gc.disable()
    try:
        antcli.train(recipe, overrides=TINY | {"train.epochs": 1}, split="all")
    finally:
        gc.enable()
    assert len(made) == 2
