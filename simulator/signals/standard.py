"""The signals that are made from a formula."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, Field

from simulator.core.arrays import Complex, Int, Real, power
from simulator.core.models import model
from simulator.core.phasors import phasor
from simulator.core.randomness import Streams, complex_normal, random_phase
from simulator.core.validation import Count, Index, Number, Positive, Share
from simulator.signals.drawing import Signal, from_bank

_PULSE_SYMBOLS = 12


def _spelling(name: Any) -> Any:
    plain = str(name).lower().replace("-", "").replace("_", "")
    return f"{plain[3:]}qam" if plain.startswith("qam") else plain


Modulation = Annotated[Literal["bpsk", "qpsk", "16qam", "64qam"], BeforeValidator(_spelling)]


def _symbols(rng: Generator, modulation: str, shape: tuple[int, ...]) -> Complex:
    side = {"bpsk": 2, "qpsk": 2, "16qam": 4, "64qam": 8}[modulation]
    levels = np.arange(1 - side, side, 2)
    points = levels if modulation == "bpsk" else (levels + 1j * levels[:, None]).ravel()
    points = (points / np.sqrt(power(points).mean())).astype(np.complex64)
    return points[rng.integers(len(points), size=shape, dtype=np.uint8)]


def _from_random_offset(rng: Generator, stream: Complex, period: int, samples: int) -> Complex:
    windows = np.lib.stride_tricks.sliding_window_view(stream, samples, axis=1)
    return windows[np.arange(len(stream)), rng.integers(period, size=len(stream))]


def _root_raised_cosine(rolloff: float, samples_per_symbol: int) -> Complex:
    """The pulse that gives mean power 1, with a row for each symbol that it spans."""
    reach = _PULSE_SYMBOLS * samples_per_symbol
    t = np.arange(-reach, reach) / samples_per_symbol
    # The usual formula, in a form without its removable poles.
    edges = sum(np.sinc(rolloff * t + side) * np.cos(np.pi * (t + side)) for side in (-0.25, 0.25))
    pulse = (1 - rolloff) * np.sinc((1 - rolloff) * t) + rolloff * edges
    pulse *= np.sqrt(samples_per_symbol / np.square(pulse).sum())
    return pulse.astype(np.complex64).reshape(-1, samples_per_symbol)


@model(tag="signals.Gaussian")
class Gaussian(Signal):
    """White Gaussian, s ~ CN(0, 1): a signal with no structure at all.

    Example:
        >>> Gaussian().samples(np.random.default_rng(0), trials=3, samples=100).shape
        (3, 100)
    """

    stationary: ClassVar[bool] = True
    most_samples: ClassVar[float] = np.inf
    is_white: ClassVar[bool] = True

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return complex_normal(rng, (trials, samples))

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows), from its gamma law."""
        scale = 2 if real else 1
        return scale * rng.standard_gamma(np.diff(edges) / scale, (trials, len(edges) - 1))


@model(tag="signals.OFDM")
class OFDM(Signal):
    """OFDM with a cyclic prefix, from a random place in a symbol.

    Args:
        modulation: "bpsk", "qpsk", "16qam" or "64qam".
        subcarriers: The size of the transform, before oversampling.
        used: The subcarriers around the centre that carry data. The centre itself is used only
            if all are.
        prefix: The prefix's length in samples, before oversampling.
        oversampling: How many times wider the sampled band is than all the subcarriers.

    Example:
        >>> OFDM(used=31).band
        (-0.0625, 0.0625)
    """

    modulation: Modulation = "qpsk"
    subcarriers: Annotated[Count, Field(le=2**16)] = 64
    used: Count = 52
    prefix: Index = 16
    oversampling: Annotated[Count, Field(le=256)] = 4
    stationary: ClassVar[bool] = True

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

        size = self.subcarriers * self.oversampling
        prefix = self.prefix * self.oversampling
        symbols = samples // (size + prefix) + 2
        below_centre = self.used // 2
        first_above = int(self.used < self.subcarriers)
        data = _symbols(rng, self.modulation, (trials, symbols, self.used)) * self.used**-0.5
        grid = np.zeros((trials, symbols, size), np.complex64)
        grid[..., size - below_centre :] = data[..., :below_centre]
        grid[..., first_above : first_above + self.used - below_centre] = data[..., below_centre:]
        body = ifft(grid, norm="forward", overwrite_x=True)
        stream = np.concatenate([body[..., size - prefix :], body], axis=-1)
        return _from_random_offset(rng, stream.reshape(trials, -1), size + prefix, samples)

    energies = from_bank


@model(tag="signals.SingleCarrier")
class SingleCarrier(Signal):
    """Symbols on one carrier. With rectangular BPSK or QPSK the envelope is constant.

    Args:
        modulation: "bpsk", "qpsk", "16qam" or "64qam".
        samples_per_symbol: The length of a symbol.
        rolloff: Shape the symbols with a root raised cosine of this excess bandwidth, from 0 to 1,
            cut off at ±12 symbols. None leaves them rectangular.

    Example:
        >>> abs(SingleCarrier("bpsk", 8).samples(np.random.default_rng(0), 1, 3)).tolist()
        [[1.0, 1.0, 1.0]]
    """

    modulation: Modulation = "qpsk"
    samples_per_symbol: Annotated[Count, Field(le=2**16)] = 1
    rolloff: Share | None = None
    stationary: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.rolloff and self.samples_per_symbol == 1:
            raise ValueError("samples_per_symbol: a rolloff needs at least 2, or it would alias")

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        length = self.samples_per_symbol
        count = samples // length + 2
        if self.rolloff is None:
            stream = np.repeat(_symbols(rng, self.modulation, (trials, count)), length, axis=1)
        else:
            pulse = _root_raised_cosine(self.rolloff, length)
            symbols = _symbols(rng, self.modulation, (trials, count + len(pulse) - 1))
            overlapping = np.lib.stride_tricks.sliding_window_view(symbols, len(pulse), axis=1)
            stream = (np.ascontiguousarray(overlapping) @ pulse[::-1]).reshape(trials, -1)
        return _from_random_offset(rng, stream, length, samples)

    energies = from_bank


@model(tag="signals.Tone")
class Tone(Signal):
    """One complex sinusoid, e^(j(2πfn + φ)), at a random phase φ.

    Args:
        cycles_per_sample: Its frequency f.

    Example:
        >>> tone = Tone(0.25).samples(np.random.default_rng(0), trials=1, samples=8)
        >>> int(abs(np.fft.fft(tone)).argmax())
        2
    """

    cycles_per_sample: Number = 0.1
    stationary: ClassVar[bool] = True

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return random_phase(rng, (trials, 1)) * phasor(self.cycles_per_sample * np.arange(samples))

    energies = from_bank


@model(tag="signals.MultiComponent")
class MultiComponent(Signal):
    """cos t + cos(4t + 0.2t²), the IG-DNN paper's real signal, from a random t below 100.

    Args:
        step: How far t advances from one sample to the next.

    Example:
        >>> MultiComponent().samples(np.random.default_rng(0), trials=1, samples=9).dtype
        dtype('float32')
    """

    step: Positive = 0.01
    stationary: ClassVar[bool] = True

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        t = rng.uniform(0, 100, (trials, 1)) + self.step * np.arange(samples)
        return phasor(t / (2 * np.pi)).real + phasor((4 + 0.2 * t) * t / (2 * np.pi)).real

    energies = from_bank


@model(tag="signals.AM")
class AM(Signal):
    """A real carrier, fully modulated by a tone: (1 + sin) · cos, scaled to mean power 1.

    Args:
        tone: The frequency of the sine, in cycles per sample.
        carrier: That of the cosine.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(signal=AM(carrier=0.2))
        Scenario(signal=AM(carrier=0.2))
    """

    tone: Positive = 0.002
    carrier: Annotated[Positive, Field(lt=0.5)] = 0.1
    stationary: ClassVar[bool] = True

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        envelope = 1 + Tone(self.tone).samples(rng, trials, samples).imag
        return envelope * Tone(self.carrier).samples(rng, trials, samples).real * 0.75**-0.5

    energies = from_bank


@model(tag="signals.Pilot")
class Pilot(Signal):
    """One fixed pseudo-random BPSK sequence, which starts with each window: for `MatchedFilter`.

    Args:
        code: Which sequence.

    Example:
        >>> abs(Pilot(code=7).sequence(3)).tolist()
        [1.0, 1.0, 1.0]
    """

    code: Index = 0

    def samples(self, rng: Generator, trials: int, samples: int) -> Real:
        return np.tile(self.sequence(samples), (trials, 1))

    def sequence(self, samples: int) -> Real:
        """The first so many values, each 1 or −1."""
        return _symbols(Streams(self.code).rng("pilot"), "bpsk", (samples,)).real

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows), which is the window's length."""
        return np.tile(np.diff(edges), (trials, 1))
