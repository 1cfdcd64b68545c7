"""Gaussian diffusion that predicts the clean signal: the cosine schedule and DDIM."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

TIMES = 1000


def _cosine_schedule() -> Tensor:
    """Return ᾱ (TIMES,), the fraction of variance that is signal (Nichol and Dhariwal, 2021)."""
    phase = (torch.arange(TIMES + 1, dtype=torch.float64) / TIMES + 0.008) / 1.008
    curve = torch.cos(phase * math.pi / 2) ** 2
    return torch.cumprod((curve[1:] / curve[:-1]).clamp(min=0.001), 0)


ALPHAS_CUMPROD = _cosine_schedule()


def add_noise(clean: Tensor, noise: Tensor, times: Tensor) -> Tensor:
    """Diffuse `clean` (B, L, C) to the integer `times` (B,), with `noise` of the same shape."""
    alpha_bar = ALPHAS_CUMPROD[times.cpu(), None, None]
    return alpha_bar.sqrt().to(clean) * clean + (1 - alpha_bar).sqrt().to(clean) * noise


def ddim_times(steps: int, spacing: Literal["leading", "trailing"], least: int = 0) -> list[int]:
    """List falling times. "leading" ends at `least`, like MANTA; "trailing" starts at noise."""
    if spacing == "leading":
        return [least + step * ((TIMES - least) // steps) for step in reversed(range(steps))]
    return [round(TIMES - step * (TIMES - least) / steps) - 1 for step in range(steps)]


def ddim_sample(
    denoise: Callable[[int, Tensor, Tensor], Tensor], noise: Tensor, times: Sequence[int]
) -> Tensor:
    """Turn `noise` into a clean estimate of its shape by deterministic DDIM (Song et al., 2021).

    `denoise(step, noisy, previous)` estimates the clean signal at `times[step]`, given the
    estimate of the step before (zeros at first).
    """
    schedule = ALPHAS_CUMPROD.tolist()
    alpha_bars = [*(schedule[time] for time in times), 1.0]
    noisy, clean = noise, torch.zeros_like(noise)
    for step in range(len(times)):
        clean = denoise(step, noisy, clean)
        now, following = alpha_bars[step : step + 2]
        kept = math.sqrt((1 - following) / (1 - now))
        noisy = torch.add(kept * noisy, clean, alpha=math.sqrt(following) - kept * math.sqrt(now))
    return noisy


def sinusoids(times: Tensor, size: int) -> Tensor:
    """Embed diffusion times or row numbers `times` (B,) as sines, then cosines (B, size)."""
    half = size // 2
    rates = torch.exp(torch.arange(half, device=times.device) * (-math.log(10_000) / (half - 1)))
    angles = times[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)
