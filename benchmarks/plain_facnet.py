"""The baseline: FAC-Net's loss for one video, in plain float32 PyTorch."""

import torch
from torch.nn import functional as F


def plain_loss(stream, features, tags, dropout=0.0):
    """features (T, channels), multi-hot tags (C,)."""
    h = features
    for layer in stream.layers:
        h = F.dropout(F.relu(layer(h)), dropout)
    classes, foreground = F.normalize(stream.prototypes), F.normalize(stream.foreground, dim=0)
    unit = F.normalize(h)
    by_class, by_foreground = 5 * unit @ classes.T, 5 * unit @ foreground
    logits = []
    for temperature in (1, 2, 5):
        class_wise = (temperature * by_class).softmax(0)
        agnostic = (temperature * by_foreground).softmax(0)
        branches = [
            10 * F.normalize(class_wise.T @ h) @ foreground,
            10 * classes @ F.normalize(agnostic @ h, dim=0),
            2 * (class_wise * by_class).sum(0),
        ]
        logits.append(torch.stack(branches))
    targets = torch.stack([F.pad(tags, (0, 1), value=background) for background in (0, 0, 1)])
    losses = F.cross_entropy(
        torch.stack(logits).mean(0), F.normalize(targets, p=1), reduction="none"
    )
    return losses @ losses.new_tensor([1, 0.1, 0.1])
