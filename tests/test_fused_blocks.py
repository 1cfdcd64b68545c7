"""The fused kernels that sample through whole blocks."""

import pytest
import torch

from antcli.methods.anticipation.config import ModelSettings
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.manta import MantaBlock
from antcli.nn.dropout import NO_DROPOUT
from antcli.nn.scan import fuse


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
