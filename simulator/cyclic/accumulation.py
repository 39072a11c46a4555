"""The FFT accumulation method (FAM), batched in torch. On the CPU, `peaks` gives its profile."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.devices import CPU
from simulator.cyclic.peaks import peaks_and_density
from simulator.cyclic.windows import CACHED_VALUES, CyclicSpectrum, Windows

if TYPE_CHECKING:
    from torch import Tensor


def fam(iq: Any, fft_size: int = 64, device: str = CPU) -> CyclicSpectrum:
    """The magnitude of the cyclic spectrum of each window.

    Args:
        iq: Windows of samples, (..., samples).
        fft_size: The channels of the first transform, a multiple of 4.
        device: Where torch runs, such as "cuda".

    Example:
        >>> fam(np.ones(256), fft_size=16).magnitude.shape
        (31, 248)
    """
    plan = _Plan(iq, fft_size, device)
    size = plan.size
    bins = plan.bins
    plan.require_room(size * bins)
    plane = np.zeros((len(plan.windows), 2 * size - 1, size, bins), np.float32)
    for rows, first, _, products in plan.products():
        for lag, pairs in enumerate(products.sqrt().cpu().numpy().swapaxes(0, 1), first):
            tiles = [(lag, pairs[:, : size - lag]), (size - lag, pairs[:, size - lag :, ::-1])]
            for diagonal, tile in tiles[: 2 if lag else 1]:
                column = plane[rows, diagonal : 2 * size - 1 - diagonal, diagonal]
                column[:, ::2] = tile[..., :-1]
                # A diagonal has estimates at every other frequency of the common axis.
                column[:, 1::2] = (column[:, :-1:2] + column[:, 2::2]) / 2
    magnitude = plane.reshape(*plan.batch_shape, 2 * size - 1, -1)[..., bins // 2 :]
    return CyclicSpectrum(plan.frequency, plan.alpha, magnitude * plan.scale[..., None])


def profile_and_density(iq: Any, fft_size: int, device: str) -> tuple[Real, Real, Real]:
    """The cycle frequencies, the profile, and the power density."""
    plan = _Plan(iq, fft_size, device)
    size = plan.size
    bins = plan.bins
    if device == CPU:
        windows, gains = plan.windows.numpy(force=True), plan.shrink.numpy(force=True)[:, 0]
        peaks, density = peaks_and_density(windows, gains, _taper(size), plan.blocks)
    else:
        peaks, density = _peaks_on_device(plan)
    magnitude = peaks.reshape(*plan.batch_shape, size * bins)[..., bins // 2 :]
    density = density.reshape(*plan.batch_shape, size)
    profile = np.sqrt(magnitude)
    profile *= plan.scale
    return plan.alpha, profile, np.sqrt(density) * plan.scale


def _peaks_on_device(plan: _Plan) -> tuple[Real, Real]:
    size = plan.size
    peaks = plan.shrink.new_empty(len(plan.windows), size + 1, plan.bins)
    density = plan.shrink.new_empty(len(plan.windows), size)
    for rows, first, unwrapped, products in plan.products():
        last = first + products.shape[1]
        if not first:
            density[rows] = products[:, 0, :, plan.bins // 2]
        direct = products * unwrapped
        peaks[rows, first:last] = direct.amax(2)[..., :-1]
        wrapped = products.sub_(direct).amax(2).flip(1, 2)
        peaks[rows, size + 1 - last : size + 1 - first] = wrapped[..., :-1]
    return peaks[:, :size].cpu().numpy(), density.cpu().numpy()


class _Plan(Windows):
    """The sizes of one transform: Hamming window, hop of a quarter of `fft_size`."""

    def __init__(self, iq: Any, fft_size: int, device: str) -> None:
        from scipy.fft import next_fast_len

        super().__init__(iq, fft_size, device)
        samples = self.samples
        self.hop = self.size // 4
        self.blocks = 8 * next_fast_len(-(-samples // (8 * self.hop)), real=True)
        self.bins = self.blocks // 4
        self.alpha = np.arange(self.size * self.bins - self.bins // 2) / (self.blocks * self.hop)
        gain = float(np.square(np.hamming(self.size)).sum()) * samples / self.hop
        self.scale = self.peak_power / gain

    def products(self) -> Iterator[tuple[slice, int, Tensor, Tensor]]:
        """Squared magnitudes (windows, lags, channel k, bins + 1), in pieces that fit the cache.

        Channel k meets channel k + lag, modulo the size. Pairs that wrap around are the mirror
        image of diagonal size - lag, so half of the lags give every diagonal. Each piece comes
        with its windows, its first lag and a mask of the pairs that did not wrap.
        """
        import torch

        size = self.size
        blocks = self.blocks
        device = self.windows.device
        room = CACHED_VALUES if device.type == CPU else 128 * CACHED_VALUES
        lags = min(size // 2 + 1, max(1, room // (size * blocks)))
        batch = max(1, room // (size * blocks * lags))
        taper, to_baseband, centering, unwrapped = _tables(size, blocks, device)
        padding = (blocks - 1) * self.hop + size - self.samples
        for start in range(0, len(self.windows), batch):
            rows = slice(start, start + batch)
            frames = torch.nn.functional.pad(self.windows[rows] * self.shrink[rows], (0, padding))
            spectra = torch.fft.fft(frames.unfold(-1, size, self.hop) * taper)
            spectra = spectra.transpose(1, 2).contiguous().mul_(to_baseband)
            lower = (spectra.conj() * centering)[:, None]
            upper = torch.cat([spectra, spectra[:, : size // 2]], 1).unfold(1, size, 1)
            for first in range(0, size // 2 + 1, lags):
                pairs = upper[:, first : first + lags].transpose(2, 3) * lower
                kept = torch.fft.fft(pairs)[..., : self.bins + 1]
                parts = torch.view_as_real(kept).square()
                squared = parts[..., 0] + parts[..., 1]
                yield rows, first, unwrapped[first : first + squared.shape[1]], squared


def _taper(size: int) -> Real:
    """Its alternating signs order the channels from f = −1/2."""
    return (np.hamming(size) * (-1) ** np.arange(size)).astype(np.float32)


@lru_cache(maxsize=4)
def _tables(size: int, blocks: int, device: Any) -> tuple[Tensor, ...]:
    import torch

    channel = torch.arange(size, device=device)
    block = torch.arange(blocks, device=device)
    taper = torch.tensor(_taper(size), device=device)
    eighths = torch.exp(2j * torch.pi / 8 * torch.arange(8, dtype=torch.float32, device=device))
    to_baseband = eighths[(-2 * (channel[:, None] - size // 2) * block) % 8]
    centering = eighths[block % 8]  # moves the wanted bins to the start of the FFT
    return taper, to_baseband, centering, (channel + channel[:, None] < size).float()[..., None]
