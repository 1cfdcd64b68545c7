"""Networks that turn windows of frames into feature rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
lazy import open_clip
lazy import timm

from antcli.core.errors import AntcliError, did_you_mean
from antcli.data.records import FeatureRecipe, Stream
from antcli.extraction.cache import fetching, root_logger_untouched, tensor_hash
from antcli.extraction.grids import gridded
from antcli.extraction.i3d import I3D
from antcli.extraction.i3d_int8 import tried_int8
from antcli.extraction.i3d_weights import load_weights
from antcli.extraction.image_precision import tried_bfloat16, use_int8
from antcli.extraction.pictures import Framing
from antcli.extraction.presets import CLIP_PATCHES, Request
from antcli.extraction.text_models import CLIP, TEXT_MODELS, TextModel
from antcli.runtime.devices import fast_dtype

# Maps uint8 RGB or flow in pixels (windows, frames, size, size, channels) to features (windows, C).
type Encoder = Callable[[Tensor], Tensor]

_FLOW_BOUND = 20  # pixels
# One call takes this many frames. A CPU worker gains nothing from a second I3D window.
_CPU_FRAMES, _ACCELERATOR_FRAMES = 8, 256


@dataclass(frozen=True)
class Backbone:
    encoders: Mapping[Stream, Encoder]
    framing: Framing
    recipe: FeatureRecipe
    dtypes: Sequence[torch.dtype]  # of the encoders
    device: torch.device

    @property
    def batch(self) -> int:
        """Return the number of windows to encode in one call."""
        frames = _CPU_FRAMES if self.device.type == "cpu" else _ACCELERATOR_FRAMES
        return max(1, frames // self.recipe.window)


def load_backbone(
    request: Request, weights: Sequence[Path], precision: str, device: torch.device
) -> Backbone:
    dtype = fast_dtype(device) if precision == "auto" else getattr(torch, precision)
    is_cpu_auto = precision == "auto" and device.type == "cpu"
    if request.backbone == "i3d":
        return _i3d(request, weights, dtype, device, is_cpu_auto)
    if model := CLIP if request.backbone == CLIP_PATCHES else TEXT_MODELS.get(request.backbone):
        return _image_half(model, request, dtype, device, is_cpu_auto and dtype == torch.float32)
    # Not every timm model keeps its accuracy in half precision.
    backbone = _timm(request, torch.float32 if precision == "auto" else dtype, device)
    may_try = is_cpu_auto and dtype == torch.bfloat16
    if may_try and (encoder := tried_bfloat16(backbone.encoders["rgb"], backbone.recipe.size)):
        return replace(backbone, encoders={"rgb": encoder}, dtypes=[dtype])
    return backbone


def _i3d(
    request: Request,
    files: Sequence[Path],
    dtype: torch.dtype,
    device: torch.device,
    may_use_int8: bool,
) -> Backbone:
    known: dict[Stream, str | None] = {"rgb": request.weights, "flow": request.flow_weights}
    tensors = load_weights(files, {stream: known[stream] for stream in request.streams})

    def encode(stream: Stream, network: I3D, windows: Tensor) -> Tensor:
        x = windows.to(device)
        x = x.div(127.5).sub_(1) if stream == "rgb" else x.div(_FLOW_BOUND).clamp_(-1, 1)
        features: Tensor = network(x.to(dtype))
        return features

    encoders, dtypes = dict[Stream, Encoder](), []
    for stream in request.streams:
        # Flow stays in floating point, as a byte would lose motion of under a tenth of a pixel.
        int8 = tried_int8(tensors[stream]) if may_use_int8 and stream == "rgb" else None
        encoders[stream] = int8 or partial(encode, stream, I3D(tensors[stream]).to(device, dtype))
        dtypes.append(torch.int8 if int8 else dtype)
    size = request.size or 224
    hashes = {stream: tensor_hash(state) for stream, state in tensors.items()}
    return Backbone(
        encoders,
        Framing(round(size * 256 / 224), size, request.resize),
        request.completed(size=size, weights=hashes.get("rgb"), flow_weights=hashes.get("flow")),
        *(dtypes, device),
    )


def _image_half(
    model: TextModel, request: Request, dtype: torch.dtype, device: torch.device, may_use_int8: bool
) -> Backbone:
    with fetching(f"--preset {model.name}"), root_logger_untouched():
        network = open_clip.create_model(*model.open_clip).visual
    config = network.preprocess_cfg | {"input_size": network.image_size, "fixed_input_size": True}
    backbone = _image_model(request, network, config, dtype, device)
    return (
        replace(backbone, dtypes=[torch.int8]) if may_use_int8 and use_int8(network) else backbone
    )


def _timm(request: Request, dtype: torch.dtype, device: torch.device) -> Backbone:
    name = request.backbone.removeprefix("timm:")
    if ":" not in name and not timm.is_model(name):
        advice = did_you_mean(name, timm.list_models(), "see `timm.list_pretrained()`")
        raise AntcliError(f"--preset timm:{name} is not a timm model; {advice}")
    with fetching(f"--preset timm:{name}"):
        network: Any = timm.create_model(name, pretrained=True, num_classes=0)
    return _image_model(request, network, network.pretrained_cfg, dtype, device)


def _image_model(
    request: Request,
    network: Any,
    config: Mapping[str, Any],
    dtype: torch.dtype,
    device: torch.device,
) -> Backbone:
    """Average `network` over each window's frames. `config` is preprocessing in timm's keys."""
    trained_size = config["input_size"][-1]
    size = request.size or trained_size
    if config.get("fixed_input_size") and size != trained_size:
        raise AntcliError(
            f"{request.backbone} takes only --size {trained_size}; leave that option out."
        )
    crop_mode = request.crop_mode or config.get("crop_mode", "center")
    weights = tensor_hash(network.state_dict())
    recipe = request.completed(size=size, crop_mode=crop_mode, weights=weights)
    network = network.eval().to(device, dtype, memory_format=torch.channels_last)
    if request.grid:
        network = gridded(network, request, torch.zeros(1, 3, size, size).to(device, dtype))
    mean, std = (255 * torch.tensor(config[key], device=device) for key in ("mean", "std"))

    def encode(windows: Tensor) -> Tensor:
        images = ((windows.to(device) - mean) / std).flatten(0, 1).permute(0, 3, 1, 2)
        features: Tensor = network(images.to(dtype)).float().unflatten(0, windows.shape[:2])
        return features.mean(dim=1)

    short_side = max(size, int(size / config.get("crop_pct", 1.0)))
    kernel: Any = "bicubic" if config.get("interpolation") == "bicubic" else "bilinear"
    border = tuple(round(255 * value) for value in config["mean"])
    framing = Framing(short_side, size, request.resize, kernel, recipe.crop_mode, border)
    return Backbone({"rgb": encode}, framing, recipe, [dtype], device)
