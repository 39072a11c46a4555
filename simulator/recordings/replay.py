"""A recording as raw material for a simulation."""

from __future__ import annotations

import dataclasses
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PlainValidator

from simulator.core.arrays import Complex, Int, Real, power, to_real
from simulator.core.identity import fingerprint
from simulator.core.models import model
from simulator.core.validation import Index, Positive
from simulator.recordings.bands import Band, filtered, require_band, to_cycles
from simulator.recordings.reading import read_samples
from simulator.recordings.recording import Recording, from_array

type Purpose = Literal["fit", "calibrate", "evaluate"]
PURPOSES: tuple[Purpose, ...] = ("fit", "calibrate", "evaluate")
MAX_SAMPLES = 2**26
_LEAST_BINS = 64
_BINS_IN_BAND = 8
_MOST_SPECTRA = 4096
_RESIDUE = 4
_ROUNDING = 1e-12
"""The power that single precision leaves of a constant, relative to the constant's own."""


def prepared[T](part: T, sample_rate_hz: float, purpose: Purpose, real: bool) -> T:
    """A signal or noise as one scenario uses it. Most do not depend on that."""
    return part.prepared(sample_rate_hz, purpose, real) if hasattr(part, "prepared") else part


def follows_rate(part: object) -> bool:
    """Whether a signal's samples depend on the sample rate."""
    parts = getattr(part, "parts", None)
    return any(map(follows_rate, parts)) if parts else hasattr(part, "prepared")


def available(part: object) -> float:
    """How many samples a signal or noise can supply before it repeats itself."""
    return getattr(part, "available", np.inf)


@dataclasses.dataclass
class Stretch:
    """Samples of mean power near 1, at the scenario's rate."""

    values: Complex
    lacks_signal: bool
    """Whether resampling left out the recording's strongest signal."""

    def windows(self, starts: Int, samples: int) -> Complex:
        return np.lib.stride_tricks.sliding_window_view(self.values, samples)[starts]

    @cached_property
    def energy_before(self) -> Real:
        return np.append(0, np.cumsum(power(self.values), dtype=float))


@model(tag="recordings.Replayed")
class Replayed:
    """What recorded signals and recorded noise share. `prepared` sets the last three fields."""

    path: Annotated[Recording, PlainValidator(read_samples)]
    channel: Index = 0
    keep_dc: bool = False
    band_hz: Band | None = dataclasses.field(default=None, kw_only=True)
    rate_hz: Positive | None = dataclasses.field(default=None, repr=False, kw_only=True)
    purpose: Purpose = dataclasses.field(default="evaluate", repr=False, kw_only=True)
    real: bool = dataclasses.field(default=False, repr=False, kw_only=True)
    keeps_drift: ClassVar[bool] = False
    """Whether the thirds share one scale, instead of each having mean power 1."""

    def __post_init__(self) -> None:
        if self.channel >= self.path.channels:
            raise ValueError(f"channel: {self.path.name} has only {self.path.channels}")
        if len({part.center_hz for part in self.path.parts}) > 1:
            raise ValueError(f"path: {self.path.name} retunes, so pass one of `recording.parts`")
        if self.band_hz:
            require_band(self.path, self.band_hz)

    @property
    def label(self) -> str:
        band = f", band_hz=({self.band_hz[0]:.10g}, {self.band_hz[1]:.10g})" if self.band_hz else ""
        return f"Recorded({self.path.label}{band}{', keep_dc=True' * self.keep_dc})"

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> Self:
        """This model as one scenario uses it for one purpose."""
        return dataclasses.replace(self, rate_hz=sample_rate_hz, purpose=purpose, real=real)

    @property
    def resampling(self) -> Fraction:
        """The scenario's rate over the recording's."""
        if not (self.rate_hz and self.path.sample_rate_hz):
            return Fraction(1)
        exact = self.rate_hz / self.path.sample_rate_hz
        return Fraction(exact).limit_denominator(max(1000, round(1000 / exact)))

    def require_samples(self, samples: int) -> None:
        """Refuse a recording that cannot supply `samples` at once, or is too large to hold."""
        if max(len(self.path) * self.path.channels, 3 * self.available) > MAX_SAMPLES:
            raise ValueError(
                f"{self.path.name} exceeds {MAX_SAMPLES:,} samples at this rate: "
                "pass a slice, as in Recorded(recordings.read(path)[:10_000_000])"
            )
        if self.available < samples:
            raise ValueError(
                f"{self.path.name} is too short: a decision takes {samples:,} samples, and "
                f"fitting, calibration and evaluation have {self.available:,} each"
            )

    @property
    def available(self) -> int:
        """The samples in one third, at the scenario's rate."""
        return int(len(self.path) * self.resampling) // len(PURPOSES)

    @cached_property
    def stretch(self) -> Stretch:
        """The third for this purpose."""
        settings = (self.channel, self.resampling, self.real, self.keep_dc, self.keeps_drift)
        band = tuple(to_cycles(self.path, self.band_hz)) if self.band_hz else None
        return _thirds(_ByContent(self.path), band, *settings)[PURPOSES.index(self.purpose)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "stretch"}


class _ByContent:
    """Lets copies of one recording, as workers receive them, share a cache entry."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.key = fingerprint(recording)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByContent) and self.key == other.key


@lru_cache(maxsize=4)
def _thirds(
    source: _ByContent,
    band: tuple[float, float] | None,
    channel: int,
    resampling: Fraction,
    real: bool,
    keep_dc: bool,
    keeps_drift: bool,
) -> list[Stretch]:
    recording = source.recording
    values = recording.source.read(recording.start, recording.stop)[channel]
    if not all(third.any() for third in np.array_split(values, len(PURPOSES))):
        raise ValueError(f"{recording.name}: a third or more of it is all zeros")
    if not keep_dc:
        values = _without_dc(values, recording.name)
    if band:
        chunks = filtered(from_array(values), [sum(band) / 2], band[1] - band[0], Fraction(1))
        values = np.concatenate([chunk[0, 0] for chunk in chunks])
    lacks_signal = resampling < 1 and _is_outside(values, float(resampling))
    if resampling != 1:
        from scipy.signal import resample_poly

        values = resample_poly(values, resampling.numerator, resampling.denominator)
    values = to_real(values) if real else values
    size = int(len(recording) * resampling) // len(PURPOSES)
    thirds = values[: size * len(PURPOSES)].reshape(len(PURPOSES), size)
    levels = power(thirds).mean(axis=1, dtype=float)
    if not levels.all():
        raise ValueError(f"{recording.name}: a third or more of it is constant")
    if keeps_drift:
        levels[:] = levels.mean()
    scales = (levels**-0.5).tolist()
    return [Stretch(x * scale, lacks_signal) for x, scale in zip(thirds, scales, strict=True)]


def _without_dc(values: Complex, name: str) -> Complex:
    dc = values.mean(dtype=np.result_type(values, float))
    centred = values - dc.astype(values.dtype)
    if power(centred).mean(dtype=float) <= _ROUNDING * power(dc):
        raise ValueError(f"{name} is nothing but DC. If that is meant, pass keep_dc=True")
    return centred


def _is_outside(values: Complex, width: float) -> bool:
    """Whether the spectrum rises far higher outside the central `width` of the band than inside."""
    bins = min(max(_LEAST_BINS, round(_BINS_IN_BAND / width)), len(values))
    pieces = values[: len(values) // bins * bins].reshape(-1, bins)
    pieces = pieces[:: 1 + len(pieces) // _MOST_SPECTRA]
    spectrum = power(np.fft.fft(pieces * np.hanning(bins))).mean(axis=0)
    central = spectrum[np.abs(np.fft.fftfreq(bins)) <= width / 2]
    # A recorder's DC drifts, so a little of it is left in the three middle bins.
    is_residue = central[[-1, 0, 1]].max() < _RESIDUE * np.median(spectrum)
    inside = central[2:-1].max() if is_residue and len(central) > 3 else central.max()
    floor = np.quantile(spectrum, 0.25)
    stands_out = spectrum.max() > (1.3 + 5 / np.sqrt(len(pieces))) * inside
    return bool(stands_out and spectrum.max() - floor > 4 * (inside - floor))
