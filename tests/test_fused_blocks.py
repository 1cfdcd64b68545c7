"""The fused kernels that sample through whole blocks, and the CPU's reduced precision."""

import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

import antcli
from antcli.methods.anticipation import manta
from antcli.methods.anticipation.config import ModelSettings
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.manta import MantaBlock
from antcli.nn.dropout import NO_DROPOUT
from antcli.nn.precision import reduced_precision
from antcli.nn.scan import fuse
from antcli.nn.scan.cpu import Linear
from antcli.runtime.threads import share, thread_pool
from tests.builders import TINY


@torch.no_grad()
def assert_blocks_match_the_layers(lengths, backend, device="cpu", blocks=3, seed=0, **model):
    """The layers run in float64. Padding is NaN, so reading it would show."""
    torch.manual_seed(seed)
    settings = ModelSettings(blocks=blocks, initial_gain=1, **model)
    layers = torch.nn.ModuleList(MantaBlock(settings, number) for number in range(blocks))
    for weight in layers.parameters():
        weight.mul_(0.5 + torch.rand_like(weight)).add_(torch.randn_like(weight) / 20)
    h = torch.randn(len(lengths), max(lengths) + 1, settings.width)
    time, lengths = torch.randn(1, 4 * settings.width), torch.tensor(lengths)
    is_row = torch.arange(h.shape[1]) < lengths[:, None]

    run = fuse([layer.fused_weights() for layer in layers.to(device)], backend)
    modulations = torch.cat([layer.fused_modulation(time.to(device)) for layer in layers])
    padded = h if backend == "reference" else h.masked_fill(~is_row[..., None], torch.nan)
    found = run(padded.to(device), lengths.to(device), modulations).cpu()
    expected = h.double()
    for layer in layers.to("cpu", torch.float64):
        expected, _ = layer(
            expected, Inputs(*[None] * 3, lengths, lengths), time.double(), NO_DROPOUT
        )
    tolerance = 5e-4 if backend == "cpu" else 1e-5
    assert (found - expected)[is_row].abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("lengths", [[1], [17], [1, 33, 8, 3], [300, 211]])
def test_fused_blocks_match_the_layers(lengths, backend):
    assert_blocks_match_the_layers(lengths, backend, bidirectional=2)


@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=3),
    st.sampled_from([32, 64, 128]),
    st.integers(0, 2),
    st.integers(0, 1000),
)
def test_fused_blocks_match_the_layers_at_any_size(lengths, width, bidirectional, seed):
    model = {"blocks": 2, "width": width, "bidirectional": bidirectional}
    assert_blocks_match_the_layers(lengths, "cpu", seed=seed, **model)


@torch.no_grad()
def _fused_block(change=lambda block: None):
    torch.manual_seed(0)
    change(block := MantaBlock(ModelSettings(initial_gain=1), 0))
    return [block.fused_weights()], block.fused_modulation(torch.randn(1, 256))


@pytest.mark.parametrize("value", [0.0, 1e-12, 1.0, 100.0])
@torch.no_grad()
def test_sixteen_bit_products_neither_overflow_nor_divide_by_zero(value):
    """Rows that are parallel to the weights give the largest possible sums."""

    def make_parallel(block):
        block.norm.weight.zero_()
        block.norm.bias.fill_(value)
        block.mixer.gate.weight.fill_(1 / 64)

    blocks, modulations = _fused_block(make_parallel)
    inputs = torch.randn(1, 5, 64), torch.tensor([5]), modulations
    found, expected = (fuse(blocks, backend)(*inputs) for backend in ("cpu", "reference"))
    assert (found - expected).abs().max() <= 1e-3 * expected.abs().max()


@torch.no_grad()
def test_sixteen_bit_products_do_not_hide_nan():
    (blocks, modulations), h = _fused_block(), torch.randn(1, 5, 64)
    h[0, 2, 0] = torch.nan
    assert fuse(blocks, "cpu")(h, torch.tensor([5]), modulations).isnan().all()


@pytest.mark.parametrize("workers", [2, 3, 11])
@pytest.mark.parametrize("lengths", [[2500], [900, 3, 1400]])
def test_the_number_of_workers_changes_no_bit(lengths, workers):
    blocks, modulations = _fused_block()
    with torch.no_grad():
        run, h = fuse(blocks * 2, "cpu"), torch.randn(len(lengths), max(lengths), 64)
    inputs = h, torch.tensor(lengths), modulations.repeat(2, 1, 1)
    with thread_pool(workers) as pool:
        (shared,) = pool.map(lambda _: run(*inputs), [None])
    assert torch.equal(shared, run(*inputs))


def test_a_lone_job_gets_every_worker():
    together = threading.Barrier(3, timeout=30)
    parts = []

    def work(part, count):
        together.wait()
        parts.append((part, count))

    with thread_pool(3) as pool:
        list(pool.map(lambda _: share(work, most=9), [None]))
    assert sorted(parts) == [(0, 3), (1, 3), (2, 3)]


def test_sharing_does_every_part_once_while_jobs_come_and_go():
    def job(_):
        done = []
        share(lambda part, count: done.append((part, count)), most=4)
        return sorted(done) == [(part, len(done)) for part in range(len(done))]

    with thread_pool(4) as pool:
        assert all(all(pool.map(job, range(jobs))) for jobs in [1, 2, 3, 20] * 20)


def test_reduced_precision_draws_the_futures_of_float32(project, monkeypatch):
    overrides = TINY | {"model.width": 32, "model.blocks": 3, "train.epochs": 20}
    run = antcli.train("manta-fast-direct", overrides=overrides, device="cpu")
    fused = antcli.sample(run=run, alpha=0.3, device="cpu").futures(0.3)
    for file in (run.folder / "futures").iterdir():
        file.unlink()
    monkeypatch.setattr(manta, "block_backend", lambda weight: None)
    exact = antcli.sample(run=run, alpha=0.3, device="cpu").futures(0.3)
    assert np.mean([(fused[video] == exact[video]).mean() for video in exact]) > 0.998


@given(st.integers(1, 300), st.sampled_from([32, 96, 128]), st.sampled_from([1e-9, 1.0, 1e4]))
def test_a_sixteen_bit_linear_layer_has_the_gradients_of_float64(count, inputs, scale):
    torch.manual_seed(count)
    leaves = torch.randn(2, count, inputs), torch.randn(64, inputs + 5)[:, 5:]
    upstream = scale * torch.randn(2, count, 64)
    upstream[1, count // 2 :] = 0  # as for padding

    def results(layer, dtype):
        own = [leaf.detach().to(dtype).requires_grad_() for leaf in leaves]
        return [out := layer(*own), *torch.autograd.grad(out, own, upstream.to(dtype))]

    pairs = results(Linear.apply, torch.float32), results(F.linear, torch.float64)
    for found, expected in zip(*pairs, strict=True):
        assert (found - expected).norm() <= 3e-4 * expected.norm()


def test_reduced_precision_keeps_a_blocks_gradients_close():
    torch.manual_seed(0)
    block, lengths = MantaBlock(ModelSettings(), 0), torch.tensor([300, 170])
    h, time, upstream = torch.randn(2, 300, 64), torch.randn(2, 256), torch.randn(2, 300, 64)

    def gradients():
        out, _ = block(h, Inputs(*[None] * 3, lengths, lengths), time, NO_DROPOUT)
        return torch.autograd.grad(out, list(block.parameters()), upstream)

    with reduced_precision():
        reduced = gradients()
    errors = [(a - b).norm() / b.norm() for a, b in zip(reduced, gradients(), strict=True)]
    assert 0 < max(errors) < 5e-3
