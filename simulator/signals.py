"""What the primary user transmits. Every signal has mean power 1."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, Field

from simulator.core.arrays import Complex, Int, Real, power, to_real
from simulator.core.models import (
    Catalog,
    Count,
    Index,
    Number,
    Positive,
    declares,
    is_built_in,
    model,
    plug,
)
from simulator.core.randomness import Streams, complex_normal, phasor, random_phase
from simulator.ranges import Uniform
from simulator.recordings.replay import Purpose, Replayed

_BANK_SIZE = 4096
_CACHED_SAMPLES = 2**17


class Signal(Protocol):
    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        """Independent waveforms of mean power 1, real or complex, shape (trials, samples)."""


def _spelling(name: Any) -> Any:
    plain = str(name).lower().replace("-", "").replace("_", "")
    return f"{plain[3:]}qam" if plain.startswith("qam") else plain


Modulation = Annotated[Literal["bpsk", "qpsk", "16qam", "64qam"], BeforeValidator(_spelling)]


def waveforms(signal: Signal, rng: Generator, trials: int, samples: int, real: bool) -> Complex:
    """`signal.samples`, checked, and made real if the scenario is."""
    values = np.asarray(signal.samples(rng, trials, samples))
    if values.shape != (trials, samples):
        raise ValueError(f"signal: `samples` must return {(trials, samples)}, not {values.shape}")
    values = values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, copy=False)
    return to_real(values) if real else values


def window_energies(signal: Any, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
    """‖s‖² in each window, (trials, windows): all that a covariance needs to know of a signal."""
    if declares(signal, "energies", instead_of="samples"):
        return signal.energies(rng, trials, edges, real)
    return drawn_energies(signal, rng, trials, edges, real)


def drawn_energies(
    signal: Signal, rng: Generator, trials: int, edges: Int, real: bool, gate: Any = None
) -> Real:
    """The same from whole waveforms. `gate(trials)` is a mask of the samples that are sent."""
    step, energies = max(1, _CACHED_SAMPLES // edges[-1]), np.empty((trials, len(edges) - 1))
    for start in range(0, trials, step):
        rows = slice(start, min(start + step, trials))
        sent = power(waveforms(signal, rng, rows.stop - start, int(edges[-1]), real))
        energies[rows] = np.add.reduceat(sent * gate(rows) if gate else sent, edges[:-1], axis=1)
    return energies


def prepared(part: Any, sample_rate_hz: float, purpose: Purpose, real: bool) -> Any:
    """A signal or noise as one scenario uses it. Only recordings depend on that."""
    return part.prepared(sample_rate_hz, purpose, real) if hasattr(part, "prepared") else part


def _from_bank(signal: Any, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
    if not is_built_in(type(signal)):  # a subclass may be mutable
        return drawn_energies(signal, rng, trials, edges, real)
    return _bank(signal, tuple(edges), real)[rng.integers(_BANK_SIZE, size=trials)]


@lru_cache(maxsize=64)
def _bank(signal: Signal, edges: tuple[int, ...], real: bool) -> Real:
    energies = drawn_energies(signal, Streams(0).rng("bank"), _BANK_SIZE, np.array(edges), real)
    # The bank's own sampling error would otherwise shift every SNR alike.
    return energies * (edges[-1] / energies.sum(axis=1).mean())


def _symbols(rng: Generator, modulation: str, shape: tuple[int, ...]) -> Complex:
    side = {"bpsk": 2, "qpsk": 2, "16qam": 4, "64qam": 8}[modulation]
    levels = np.arange(1 - side, side, 2)
    points = levels if modulation == "bpsk" else (levels + 1j * levels[:, None]).ravel()
    points = (points / np.sqrt(power(points).mean())).astype(np.complex64)
    return points[rng.integers(len(points), size=shape, dtype=np.uint8)]


def _from_random_offset(rng: Generator, stream: Complex, period: int, samples: int) -> Complex:
    windows = np.lib.stride_tricks.sliding_window_view(stream, samples, axis=1)
    return windows[np.arange(len(stream)), rng.integers(period, size=len(stream))]


@model
class Gaussian:
    """White Gaussian: a signal with no structure at all."""

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return complex_normal(rng, (trials, samples))

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        scale = 2 if real else 1
        return scale * rng.standard_gamma(np.diff(edges) / scale, (trials, len(edges) - 1))


@model
class OFDM:
    """OFDM with a cyclic prefix, from a random place in a symbol."""

    modulation: Modulation = "qpsk"
    subcarriers: Annotated[Count, Field(le=2**16)] = 64
    used: Count = 52
    """Subcarriers around the centre. The centre itself is used only if all are."""
    prefix: Index = 16
    oversampling: Annotated[Count, Field(le=256)] = 4

    def __post_init__(self) -> None:
        for name in ("used", "prefix"):
            if getattr(self, name) > self.subcarriers:
                raise ValueError(
                    f"{name}: {getattr(self, name)} exceeds the {self.subcarriers} subcarriers"
                )

    @property
    def band(self) -> tuple[float, float]:
        """The occupied frequencies, in cycles per sample."""
        edge = min(self.used + 1, self.subcarriers) / (2 * self.subcarriers * self.oversampling)
        return -edge, edge

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        from scipy.fft import ifft

        size, prefix = self.subcarriers * self.oversampling, self.prefix * self.oversampling
        count, below = samples // (size + prefix) + 2, self.used // 2
        first = int(self.used < self.subcarriers)
        data = _symbols(rng, self.modulation, (trials, count, self.used)) * self.used**-0.5
        grid = np.zeros((trials, count, size), np.complex64)
        grid[..., size - below :] = data[..., :below]
        grid[..., first : first + self.used - below] = data[..., below:]
        body = ifft(grid, norm="forward", overwrite_x=True)
        stream = np.concatenate([body[..., size - prefix :], body], axis=-1)
        return _from_random_offset(rng, stream.reshape(trials, -1), size + prefix, samples)

    energies = _from_bank


@model
class SingleCarrier:
    """Rectangular symbols on one carrier. With BPSK or QPSK the envelope is constant."""

    modulation: Modulation = "qpsk"
    samples_per_symbol: Annotated[Count, Field(le=2**16)] = 1

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        length = self.samples_per_symbol
        symbols = _symbols(rng, self.modulation, (trials, samples // length + 2))
        return _from_random_offset(rng, np.repeat(symbols, length, axis=1), length, samples)

    energies = _from_bank


@model
class Tone:
    """One complex sinusoid at a random phase."""

    cycles_per_sample: Number = 0.1

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return random_phase(rng, (trials, 1)) * phasor(self.cycles_per_sample * np.arange(samples))

    energies = _from_bank


@model
class MultiComponent:
    """cos t + cos(4t + 0.2t²), the IG-DNN paper's signal, from a random t below 100."""

    step: Positive = 0.01
    """How far t advances from one sample to the next."""

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        t = rng.uniform(0, 100, (trials, 1)) + self.step * np.arange(samples)
        return phasor(t / (2 * np.pi)).real + phasor((4 + 0.2 * t) * t / (2 * np.pi)).real

    energies = _from_bank


@model
class AM:
    """A carrier, fully modulated by a tone: (1 + sin) · cos. Both are in cycles per sample."""

    tone: Positive = 0.002
    carrier: Annotated[Positive, Field(lt=0.5)] = 0.1

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        envelope = 1 + Tone(self.tone).samples(rng, trials, samples).imag
        return envelope * Tone(self.carrier).samples(rng, trials, samples).real * 0.75**-0.5

    energies = _from_bank


@model
class Pilot:
    """One fixed pseudo-random BPSK sequence, which starts with each window: for `MatchedFilter`."""

    code: Index = 0

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        return np.tile(self.sequence(samples), (trials, 1))

    def sequence(self, samples: int) -> Real:
        return _symbols(Streams(self.code).rng("pilot"), "bpsk", (samples,)).real

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        return np.tile(np.diff(edges), (trials, 1))


@model
class Recorded(Replayed):
    """Stretches of a capture, resampled to the scenario's rate and scaled to mean power 1."""

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return self.stretch.windows(self._starts(rng, trials, samples), samples)

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        starts = self._starts(rng, trials, edges[-1])
        return np.diff(self.stretch.energy_before[starts[:, None] + edges])

    def _starts(self, rng: Generator, trials: int, samples: int) -> Int:
        return rng.integers(self.available - samples + 1, size=trials)


CATALOG: Catalog = {
    "gaussian": Gaussian,
    "ofdm": OFDM,
    "single-carrier": SingleCarrier,
    "tone": Tone,
    "multi-component": MultiComponent,
    "am": AM,
    "pilot": Pilot,
}
AnySignal = Annotated[Any, plug(CATALOG, "samples")]


@model
class Shifted:
    """A signal moved off the centre, by a fixed frequency or one drawn for each decision."""

    signal: AnySignal
    cycles_per_sample: Number | Uniform

    @property
    def parts(self) -> tuple[Signal, ...]:
        return (self.signal,)

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> "Shifted":
        return Shifted(
            prepared(self.signal, sample_rate_hz, purpose, False), self.cycles_per_sample
        )

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        shift = self.cycles_per_sample
        shifts = shift.draw(rng, trials) if isinstance(shift, Uniform) else np.array([shift])
        carrier = phasor(shifts[:, None] * np.arange(samples)) * random_phase(rng, (trials, 1))
        return waveforms(self.signal, rng, trials, samples, False) * carrier

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        if real:
            return drawn_energies(self, rng, trials, edges, real)
        return window_energies(self.signal, rng, trials, edges, real)


@model
class Mix:
    """One of several signals, picked with equal chance for each decision."""

    parts: Annotated[tuple[AnySignal, ...], Field(min_length=1)]

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> "Mix":
        return Mix(tuple(prepared(part, sample_rate_hz, purpose, real) for part in self.parts))

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        mixed = np.empty((trials, samples), np.complex64)
        for part, rows in self._picks(rng, trials):
            mixed[rows] = waveforms(part, rng, len(rows), samples, False)
        return mixed

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        mixed = np.empty((trials, len(edges) - 1))
        for part, rows in self._picks(rng, trials):
            mixed[rows] = window_energies(part, rng, len(rows), edges, real)
        return mixed

    def _picks(self, rng: Generator, trials: int) -> list[tuple[Signal, Int]]:
        picks = rng.integers(len(self.parts), size=trials)
        return [(self.parts[index], np.flatnonzero(picks == index)) for index in np.unique(picks)]


def recordings_in(signal: Any) -> list[Recorded]:
    """Every recording that `signal` draws on."""
    if isinstance(signal, Mix | Shifted):
        return [found for part in signal.parts for found in recordings_in(part)]
    return [signal] if isinstance(signal, Recorded) else []
