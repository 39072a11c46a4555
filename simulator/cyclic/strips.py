"""The strip spectral correlation analyzer (SSCA), batched in torch.

Each channel's demodulate is multiplied by the conjugate of the samples themselves, and transformed.
Channel fₖ then gives a strip of the plane: at each α, the frequency fₖ − α/2.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.devices import CPU
from simulator.cyclic.windows import CACHED_VALUES, CyclicSpectrum, Windows

if TYPE_CHECKING:
    from torch import Tensor


def ssca(iq: Any, fft_size: int = 64, device: str = CPU) -> CyclicSpectrum:
    """As `fam`, by the strip spectral correlation analyzer, which is equally sensitive at every α.

    Args:
        iq: Windows of samples, (..., samples).
        fft_size: The channels of the first transform, a multiple of 4.
        device: Where torch runs, such as "cuda".

    Example:
        >>> ssca(np.ones(256), fft_size=16).magnitude.shape
        (31, 256)
    """
    plan = _Plan(iq, fft_size, device)
    plan.require_room(plan.length)
    upper = plan.frequency[:, None] + plan.alpha / 2
    nearest = np.rint((upper + 0.5) * plan.size).astype(int) % plan.size
    is_sampled = np.abs(plan.frequency[:, None]) + plan.alpha / 2 <= 0.5
    places = np.arange(plan.length)
    planes = [squared.sqrt().cpu().numpy()[:, nearest, places] for squared in plan.strips()]
    magnitude = np.concatenate(planes).reshape(*plan.batch_shape, *nearest.shape) * is_sampled
    return CyclicSpectrum(plan.frequency, plan.alpha, magnitude * plan.scale[..., None])


def profile_and_density(iq: Any, fft_size: int, device: str) -> tuple[Real, Real, Real]:
    """The cycle frequencies, the profile, and the power density."""
    import torch

    plan = _Plan(iq, fft_size, device)
    channels = np.arange(plan.size)[:, None] / plan.size
    is_sampled = torch.tensor(plan.alpha <= channels + 0.5 / plan.size, device=device)
    peaks = []
    densities = []
    for squared in plan.strips():
        densities.append(squared[..., 0].clone())
        peaks.append(squared.mul_(is_sampled).amax(1))
    profile, density = (
        torch.cat(parts).sqrt().cpu().numpy().reshape(*plan.batch_shape, -1) * plan.scale
        for parts in (peaks, densities)
    )
    return plan.alpha, profile, density


class _Plan(Windows):
    """The sizes of one transform: a Hamming window, centred on each sample in turn."""

    def __init__(self, iq: Any, fft_size: int, device: str) -> None:
        from scipy.fft import next_fast_len

        super().__init__(iq, fft_size, device)
        self.length = next_fast_len(self.samples, real=True)
        self.alpha = np.arange(self.length) / self.length
        self.scale = self.peak_power / self.samples

    def strips(self) -> Iterator[Tensor]:
        """Squared magnitudes (windows, channels from f = −1/2, α), a few windows at a time."""
        import torch

        size = self.size
        device = self.windows.device
        signs = 1 - 2 * (torch.arange(size, device=device) % 2)
        taper = torch.hamming_window(size, dtype=torch.float32, device=device) * signs
        room = CACHED_VALUES if device.type == CPU else 128 * CACHED_VALUES
        for windows in (self.windows * self.shrink).split(max(1, room // (size * self.length))):
            padded = torch.nn.functional.pad(windows, (size // 2, size // 2 - 1))
            demodulates = torch.fft.fft(padded.unfold(-1, size, 1) * taper)
            products = demodulates.transpose(1, 2) * windows.conj()[:, None]
            parts = torch.view_as_real(torch.fft.fft(products, self.length)).square()
            yield parts[..., 0] + parts[..., 1]
