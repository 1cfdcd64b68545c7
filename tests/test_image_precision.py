"""The image presets under `--precision auto`, against float32."""

import numpy as np
import pytest
import torch
from torch import nn

import antcli
from antcli.data.records import read_record
from antcli.extraction import backbones
from antcli.extraction.i3d import ONEDNN
from antcli.extraction.image_precision import tried_bfloat16, use_int8
from antcli.runtime.devices import fast_dtype

needs_int8 = pytest.mark.skipif(not ONEDNN, reason="int8 needs AVX2")


@needs_int8
@torch.inference_mode()
def test_int8_layers_bear_large_channels_and_keep_tokens_apart():
    torch.manual_seed(0)
    network, x = nn.Sequential(nn.Linear(256, 64, bias=False)), torch.randn(2, 9, 256)
    x[..., 7] *= 100
    network[0].weight[:, 7] /= 100
    x[0, 0] = 0
    expected = network(x)
    assert use_int8(network)
    found = network(x)
    assert 0 < (found - expected).norm() < 0.1 * expected.norm()
    assert not found[0, 0].any()
    torch.testing.assert_close(network(x[1:, :3]), found[1:, :3], atol=0.01, rtol=0)


@needs_int8
def test_a_failing_int8_leaves_the_network_as_it_was(monkeypatch):
    def fail(*_):
        raise RuntimeError("no such kernel")

    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", fail)
    layer, x = nn.Linear(64, 8), torch.ones(64)
    expected = layer(x)
    assert not use_int8(layer)
    assert torch.equal(layer(x), expected)


def test_a_network_that_bfloat16_spoils_is_refused():
    def steady(windows):
        return windows.flatten(1).float() @ torch.ones(windows.numel(), 1)

    assert tried_bfloat16(steady, 32)
    assert not tried_bfloat16(lambda windows: steady(windows).float().sin(), 32)


def rows_under_auto(video, preset, expected_precision):
    files = [
        antcli.extract(video, out=p, preset=preset, precision=p, fps=0.3, device="cpu").written[
            video
        ]
        for p in ("auto", "float32")
    ]
    assert read_record(files[0]).precision == expected_precision
    assert torch.cosine_similarity(*(torch.from_numpy(np.load(f)) for f in files)).min() > 0.995
    # The folder's recipe is unchanged, so it takes rows of either kind.
    assert antcli.extract(video, out="float32", preset=preset, fps=0.3).skipped


@needs_int8
def test_clip_in_int8_is_close_on_a_real_clip(real_data, monkeypatch):
    monkeypatch.setattr(backbones, "fast_dtype", lambda device: torch.float32)
    rows_under_auto(real_data / "videos" / "v_ZNVhz7ctTq0.mp4", "clip", "int8")


@pytest.mark.skipif(fast_dtype(torch.device("cpu")) != torch.bfloat16, reason="needs bfloat16")
def test_a_resnet_in_bfloat16_is_close_on_a_real_clip(real_data):
    video = real_data / "videos" / "v_ZNVhz7ctTq0.mp4"
    rows_under_auto(video, "timm:resnet18.a1_in1k", "bfloat16")
