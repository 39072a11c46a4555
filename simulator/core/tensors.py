"""The sample path's heavy steps in torch, for samples that lie on a device.

Each stands in for a compiled kernel, whose caller turns to it when it is given a tensor. All that
is drawn, but white noise, is drawn on the CPU and by the same code for both.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Complex, Int, Real

type Tensor = Any
"""The callers pass one wherever their annotations say an array."""

_PATHS_AT_ONCE = 8


def is_tensor(values: Any) -> bool:
    return hasattr(values, "new_tensor")  # asked so, torch need not be loaded


def is_complex(values: Any) -> bool:
    return values.is_complex() if is_tensor(values) else np.iscomplexobj(values)


def library_of(values: Any) -> Any:
    """NumPy or torch, for a function that both have."""
    if not is_tensor(values):
        return np
    import torch

    return torch


def transforms_of(values: Any) -> Any:
    """SciPy's `fft` module, or torch's."""
    from scipy import fft

    return library_of(values).fft if is_tensor(values) else fft


def to_device(values: Array, device: Any) -> Tensor:
    import torch

    return torch.tensor(np.ascontiguousarray(values), device=device)


def to_host(values: Any) -> Array:
    return values.numpy(force=True) if is_tensor(values) else values


def like(iq: Any, values: Any) -> Any:
    """`values` in the type of `iq`, and on its device."""
    if not is_tensor(iq):
        return values.astype(iq.dtype, copy=False)
    return (values if is_tensor(values) else to_device(values, iq.device)).to(iq.dtype)


def complex_normal(rng: Generator, shape: tuple[int, ...], device: str) -> Tensor:
    import torch

    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    return torch.randn(shape, generator=generator, dtype=torch.complex64, device=device)


def correlated(white: Tensor, correlation: float) -> Tensor:
    """x[n] = ρ·x[n − 1] + w[n] around a circle, at the power of w."""
    from torch import fft

    response = 1 / (1 - correlation * np.exp(-2j * np.pi * np.fft.fftfreq(white.shape[-1])))
    response /= np.sqrt(np.mean(np.abs(response) ** 2))
    return fft.ifft(fft.fft(white) * like(white, response))


def echoed(waveform: Tensor, delays: Int, knots: Complex, step: int) -> Tensor:
    """As `filtering.echoed`."""
    import torch

    trials, samples = waveform.shape
    moves = knots.shape[2] > 1
    stretches = -(-samples // step)
    time = torch.arange(stretches * step, device=waveform.device).view(stretches, step)
    gains = like(waveform, knots)
    total = waveform.new_zeros(trials, knots.shape[1], stretches, step)
    for first in range(0, len(delays), _PATHS_AT_ONCE):
        paths = slice(first, first + _PATHS_AT_ONCE)
        sent = waveform[:, (time[..., None] - to_device(delays[paths], time.device)) % samples]
        total += torch.einsum("tknp,tukp->tukn", sent, gains[:, :, :stretches, paths])
        if moves:
            slopes = gains[..., paths].diff(dim=2)[:, :, :stretches]
            total += torch.einsum("tknp,tukp->tukn", sent, slopes) * (time[0] / step)
    return total.flatten(2)[..., :samples]


def detuned(signal: Tensor, cycles_per_sample: Real) -> Tensor:
    """As `filtering.detuned`."""
    import torch

    time = torch.arange(signal.shape[-1], device=signal.device)
    cycles = to_device(cycles_per_sample, signal.device) * time
    return signal * torch.exp(2j * np.pi * cycles.frac().float())


def rounded(iq: Tensor, step: float, half: int) -> Tensor:
    """I and Q, each to the middle of one of `half` steps on either side of 0."""
    import torch

    if iq.is_complex():
        return torch.view_as_complex(rounded(torch.view_as_real(iq), step, half))
    return ((iq / step).floor_().clamp_(-half, half - 1) + 0.5) * step


def mean_powers(iq: Tensor, edges: Int) -> Real:
    """In each window along the last axis."""
    sums = _windows(iq.abs().double().square(), edges).sum(-1)
    return to_host(sums) / np.diff(edges)


def covariances(iq: Tensor, edges: Int) -> Complex:
    """As `covariance.of_windows`."""
    windows = _windows(iq, edges).transpose(1, 2).cdouble()
    lengths = to_device(np.diff(edges), iq.device)
    return to_host(windows @ windows.mH / lengths[:, None, None])


def _windows(values: Tensor, edges: Int) -> Tensor:
    """The last axis cut into (windows, samples), with zeros after the shorter windows."""
    places = edges[:-1, None] + np.arange(np.diff(edges).max())
    is_inside = places < edges[1:, None]
    taken = values[..., to_device(places * is_inside, values.device)]
    return taken * to_device(is_inside, values.device)
