"""Networks that turn windows of pictures into feature rows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from antcli.core.errors import AntcliError, did_you_mean
from antcli.extraction.cache import tensor_hash
from antcli.extraction.i3d import I3D
from antcli.extraction.i3d_weights import load_weights
from antcli.extraction.pictures import Framing
from antcli.extraction.presets import Request


@dataclass(frozen=True)
class Backbone:
    encode: Callable[[Tensor], Tensor]  # uint8 (windows, frames, size, size, 3) -> (windows, C)
    framing: Framing
    weights: str  # their hash
    batch: int  # windows in one call


def load_backbone(request: Request, weights: Path | None, device: torch.device) -> Backbone:
    if request.backbone == "i3d":
        return _i3d(request, weights, device)
    return _timm(request, device)


def _i3d(request: Request, weights: Path | None, device: torch.device) -> Backbone:
    tensors = load_weights(weights, request.weights)
    network = I3D(tensors).to(device)
    size = request.size or 224

    def encode(windows: Tensor) -> Tensor:
        features: Tensor = network(windows.to(device) / 127.5 - 1)
        return features

    return Backbone(encode, Framing(round(size * 256 / 224), size), tensor_hash(tensors), 1)


def _timm(request: Request, device: torch.device) -> Backbone:
    import timm

    name = request.backbone.removeprefix("timm:")
    if ":" not in name and not timm.is_model(name):
        advice = did_you_mean(name, timm.list_models(), "see `timm.list_pretrained()`")
        raise AntcliError(f"--preset timm:{name} is not a timm model; {advice}")
    try:
        network: Any = timm.create_model(name, pretrained=True, num_classes=0).eval()
    # The Hugging Face client raises its own errors and those of its HTTP library.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:160].rstrip(".")
        raise AntcliError(
            f"The weights of --preset timm:{name} could not be loaded ({reason}); "
            "check the name and the connection."
        ) from None
    weights = tensor_hash(network.state_dict())
    config = network.pretrained_cfg
    trained_size = config["input_size"][-1]
    size = request.size or trained_size
    if config.get("fixed_input_size") and size != trained_size:
        raise AntcliError(f"timm:{name} takes only --size {trained_size}; leave that option out.")
    network = network.to(device, memory_format=torch.channels_last)
    mean, spread = (255 * torch.tensor(config[key], device=device) for key in ("mean", "std"))

    def encode(windows: Tensor) -> Tensor:
        images = ((windows.to(device) - mean) / spread).flatten(0, 1).permute(0, 3, 1, 2)
        features: Tensor = network(images).unflatten(0, windows.shape[:2]).mean(dim=1)
        return features

    short_side = max(size, int(size / config.get("crop_pct", 1.0)))
    bicubic = config.get("interpolation") == "bicubic"
    framing = Framing(short_side, size, "BICUBIC" if bicubic else "BILINEAR")
    return Backbone(encode, framing, weights, batch=max(1, 8 // request.window))
