"""What the users observed in a batch of decisions. It holds no truth."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from simulator.core import covariance, tensors
from simulator.core.arrays import Array, Complex, Real, mean_power, window_edges
from simulator.core.cells import Cells
from simulator.core.devices import CPU

type Need = Literal["powers", "samples"] | int | Cells
"""The least that a detector must be given. A number asks for that many window covariances."""


def parts_of(need: Need) -> int:
    """Into how many windows or cells it cuts the samples."""
    return need.count if isinstance(need, Cells) else need if isinstance(need, int) else 1


@dataclass
class Observation:
    """One of four representations, from which the coarser ones are computed when asked for."""

    data: Any
    """Powers (trials, users), those of cells (trials, users, cells), covariances (trials, windows,
    users, users), or samples (trials, users, samples). Samples may be a torch tensor."""
    representation: Need
    samples: int
    real: bool
    device: str = CPU
    snr: Real | None = None
    """For an informed detector alone: the SNR that each user has if the primary is on."""
    _shared: dict[Hashable, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, iq: Any, device: str = CPU) -> Observation:
        return cls(iq, "samples", iq.shape[-1], not tensors.is_complex(iq), device)

    @classmethod
    def joined(cls, parts: list[Observation]) -> Observation:
        """The trials of all, which must be alike."""
        first, *others = parts
        if not others:
            return first
        snr = None if first.snr is None else np.concatenate([part.snr for part in parts])
        return replace(first, data=np.concatenate([part.data for part in parts]), snr=snr)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def users(self) -> int:
        return self.data.shape[2 if isinstance(self.representation, int) else 1]

    @cached_property
    def iq(self) -> Complex:
        """The samples, (trials, users, samples)."""
        return tensors.to_host(self.data)

    @cached_property
    def powers(self) -> Real:
        """Each user's mean power, (trials, users)."""
        if isinstance(self.representation, int):
            shares = np.diff(window_edges(self.samples, self.representation)) / self.samples
            return np.einsum("w,twuu->tu", shares, self.data.real)
        if isinstance(self.representation, Cells):
            return self.data @ np.diff(self.representation.edges(self.samples)) / self.samples
        if self.representation == "powers":
            return self.data
        if tensors.is_tensor(self.data):
            return tensors.mean_powers(self.data, window_edges(self.samples, 1))[..., 0]
        return mean_power(self.data)

    def covariances(self, windows: int) -> Complex:
        """The covariance of each of so many windows, (trials, windows, users, users)."""
        if self.representation == windows:
            return self.data
        return covariance.of_windows(self.data, window_edges(self.samples, windows))

    def reduced(self, need: Need) -> Observation:
        """With no more than is needed."""
        if need == self.representation:
            return self
        if isinstance(need, Cells):
            return replace(self, data=need.powers(self.data), representation=need)
        data = self.covariances(need) if isinstance(need, int) else self.powers
        return replace(self, data=data, representation=need)

    def scaled(self, power_factors: Real) -> Observation:
        """The same, with each user's power multiplied by its factor, (trials, users)."""
        gains = np.sqrt(power_factors)
        if isinstance(self.representation, int):
            return replace(self, data=self.data * (gains[:, :, None] * gains[:, None])[:, None])
        if isinstance(self.representation, Cells):
            return replace(self, data=self.data * power_factors[..., None])
        if self.representation == "powers":
            return replace(self, data=self.data * power_factors)
        return replace(self, data=self.iq * gains[..., None].astype(np.float32))

    def split(self) -> Observation:
        """Each user's part as a trial of its own, with one user, trial after trial."""
        data = self.data
        if isinstance(self.representation, int):
            data = np.einsum("twuu->tuw", data)[..., None, None]
            return replace(self, data=data.reshape(-1, *data.shape[2:]), snr=None)
        return replace(self, data=data.reshape(-1, 1, *data.shape[2:]), snr=None)

    def rows(self, rows: Any) -> Observation:
        """Only those trials."""
        return replace(self, data=self.data[rows], snr=None if self.snr is None else self.snr[rows])

    def sharing(self, found: dict[Hashable, Array]) -> Observation:
        """The same, with what is already known of it."""
        self._shared.update(found)
        return self

    def small_results(self, most_bytes: int) -> dict[Hashable, Array]:
        """Of what has been computed of it."""
        return {key: value for key, value in self._shared.items() if value.nbytes <= most_bytes}

    def shared(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        """Compute once what several detectors ask of this observation."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]
