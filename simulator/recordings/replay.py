"""A recording as raw material for a simulation."""

import dataclasses
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import PlainValidator

from simulator.core.arrays import Complex, Int, Real, power, to_real
from simulator.core.identity import fingerprint
from simulator.core.models import Index, Positive, model
from simulator.recordings.reading import read
from simulator.recordings.recording import Recording

Purpose: TypeAlias = Literal["fit", "calibrate", "evaluate"]
PURPOSES: tuple[Purpose, ...] = ("fit", "calibrate", "evaluate")
MAX_SAMPLES = 2**26


class Stretch:
    """Samples of mean power near 1, at the scenario's rate."""

    def __init__(self, values: Complex) -> None:
        self.values = values

    def windows(self, starts: Int, samples: int) -> Complex:
        return np.lib.stride_tricks.sliding_window_view(self.values, samples)[starts]

    @cached_property
    def energy_before(self) -> Real:
        return np.append(0, np.cumsum(power(self.values), dtype=float))


@model
class Replayed:
    """What recorded signals and recorded noise share.

    Fitting, calibration and evaluation each get their own third of the recording.
    """

    path: Annotated[Any, PlainValidator(read)]
    """A file, or a `Recording` or a slice of one."""
    channel: Index = 0
    rate_hz: Positive | None = dataclasses.field(default=None, repr=False, kw_only=True)
    purpose: Purpose = dataclasses.field(default="evaluate", repr=False, kw_only=True)
    real: bool = dataclasses.field(default=False, repr=False, kw_only=True)
    keeps_drift: ClassVar[bool] = False
    """Whether the thirds share one scale, instead of each having mean power 1."""

    def __post_init__(self) -> None:
        if self.channel >= self.path.channels:
            raise ValueError(f"channel: {self.path.name} has only {self.path.channels}")

    @property
    def label(self) -> str:
        return f"Recorded({self.path.label})"

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> Self:
        """This model as one scenario uses it for one purpose."""
        return dataclasses.replace(self, rate_hz=sample_rate_hz, purpose=purpose, real=real)

    @property
    def resampling(self) -> Fraction:
        if not (self.rate_hz and self.path.sample_rate_hz):
            return Fraction(1)
        exact = self.rate_hz / self.path.sample_rate_hz
        return Fraction(exact).limit_denominator(max(1000, round(1000 / exact)))

    def require(self, samples: int) -> None:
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
        self.stretch  # noqa: B018 - loading it refuses a silent file before any work

    @property
    def available(self) -> int:
        return int(len(self.path) * self.resampling) // len(PURPOSES)

    @cached_property
    def stretch(self) -> Stretch:
        thirds = _thirds(
            _ByContent(self.path), self.channel, self.resampling, self.real, self.keeps_drift
        )
        return thirds[PURPOSES.index(self.purpose)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "stretch"}


class _ByContent:
    """Lets copies of one recording, as workers receive them, share a cache entry."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.key = recording, fingerprint(recording)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByContent) and self.key == other.key


@lru_cache(maxsize=4)
def _thirds(
    source: _ByContent, channel: int, resampling: Fraction, real: bool, keeps_drift: bool
) -> list[Stretch]:
    recording = source.recording
    values = recording.source.read(recording.start, recording.stop)[channel]
    if resampling != 1:
        from scipy.signal import resample_poly

        values = resample_poly(values, resampling.numerator, resampling.denominator)
    values = to_real(values) if real else values
    size = int(len(recording) * resampling) // len(PURPOSES)
    thirds = values[: size * len(PURPOSES)].reshape(len(PURPOSES), size)
    levels = power(thirds).mean(axis=1, dtype=float)
    if not levels.all():
        raise ValueError(f"{recording.name}: a third or more of it is all zeros")
    if keeps_drift:
        levels[:] = levels.mean()
    return [
        Stretch(third * float(level) ** -0.5) for third, level in zip(thirds, levels, strict=True)
    ]
