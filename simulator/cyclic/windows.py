"""What both estimators take and give."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Real
from simulator.core.devices import check_device
from simulator.core.validation import Count, checked

CACHED_VALUES = 300_000
_MAX_PLANE_VALUES = 2**29


class CyclicSpectrum(NamedTuple):
    """The result of `fam` or `ssca`.

    Args:
        frequency: Its frequencies f, in cycles per sample.
        alpha: Its cycle frequencies α, from 0 up.
        magnitude: Shape (..., frequency, alpha). It is 0 where |f| + α/2 leaves the sampled band.
    """

    frequency: Real
    alpha: Real
    magnitude: Real


class Windows:
    """Checked samples as a torch tensor, (windows, samples), with each window's peak."""

    def __init__(self, iq: Any, fft_size: int, device: str) -> None:
        import torch

        self.size = checked("fft_size", fft_size, Count)
        if self.size % 4:
            raise ValueError(f"fft_size: must be a multiple of 4, not {fft_size}")
        if not isinstance(iq, torch.Tensor):
            iq = torch.from_numpy(np.require(iq, np.complex64, ["C", "W"]))
        if not iq.ndim or iq.shape[-1] < self.size or not iq.numel():
            raise ValueError(f"iq: needs at least fft_size={fft_size} samples on its last axis")
        *self.batch_shape, self.samples = iq.shape
        self.windows = iq.reshape(-1, self.samples).to(check_device(device), torch.complex64)
        # Fourth powers are formed, which float32 holds only near 1.
        parts = torch.view_as_real(self.windows.resolve_conj()).flatten(1)
        peak = torch.maximum(parts.amax(1), -parts.amin(1)).clamp_min(1e-30)
        if not peak.isfinite().all():
            raise ValueError("iq: holds NaN or infinity")
        self.shrink = 1 / peak[:, None]
        self.peak_power = (peak.cpu().numpy() ** 2).reshape(*self.batch_shape, 1)

    @property
    def frequency(self) -> Real:
        """The axis of a whole plane."""
        return np.arange(2 * self.size - 1) / (2 * self.size) - 0.5

    def require_room(self, alphas: int) -> None:
        """Refuse planes with so many cycle frequencies, if they would be too large."""
        if len(self.windows) * 2 * self.size * alphas > _MAX_PLANE_VALUES:
            raise ValueError(
                "iq: the whole plane would exceed 2 GB; use `profile`, or fewer windows"
            )
