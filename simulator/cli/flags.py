"""The flags that set a scenario's fields: one value each for `run`, and many for `sweep`."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from cyclopts import Parameter

from simulator import noise, recordings

T = TypeVar("T")
Many = Annotated[list[T] | None, Parameter(consume_multiple=True)]


@Parameter(name="*")
@dataclass(kw_only=True)
class Flags:
    """What the command line says of a scenario.

    Args:
        users: Secondary users.
        snr_db: SNR in dB. For `run`, one value or one for each user.
        received_dbm: The primary's power at each user, in place of the SNR.
        noise_figure_db: The receivers' noise figure, which that power needs.
        samples: Samples for each user and decision.
        sample_rate_hz: Samples per second. Recordings are resampled to it.
        frame_s: Seconds from one sensing to the next.
        signal: A name from `coopsense list`, or a recording.
        channel: A name from `coopsense list`.
        noise: A name from `coopsense list`, or an idle recording.
        format: For a recording whose extension does not tell, such as cs16.
        uncertainty_db: Gaussian noise whose power is known within ± this many dB.
        detector: A name from `coopsense list`, or a saved model (.npz).
        pfa: The false-alarm probability to hold.
        real_samples: Real samples, not complex ones.
    """

    users: int | None = None
    snr_db: Many[float] = None
    received_dbm: float | None = None
    noise_figure_db: float | None = None
    samples: int | None = None
    sample_rate_hz: float | None = None
    frame_s: float | None = None
    signal: str | None = None
    channel: str | None = None
    noise: str | None = None
    format: str | None = None
    uncertainty_db: float | None = None
    detector: str | None = None
    pfa: float | None = None
    real_samples: bool | None = None

    def fields(self) -> dict[str, Any]:
        """The flags that were set, as fields of a scenario or as axes."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if given.pop("format", None):
            for name in given.keys() & {"signal", "noise"}:
                given[name] = _each(self._opened, given[name])
        if "uncertainty_db" in given:
            if "noise" in given:
                raise ValueError("--uncertainty-db makes the noise Gaussian, so leave out --noise")
            given["noise"] = _each(noise.Gaussian, given.pop("uncertainty_db"))
        return given

    def _opened(self, name: str) -> Any:
        return recordings.read_samples(name, format=self.format) if "." in name else name


def _each(convert: Any, value: Any) -> Any:
    return list(map(convert, value)) if isinstance(value, list) else convert(value)


def _as_axes() -> Any:
    """The same flags, each taking a list of values."""
    as_they_are = ("snr_db", "format", "real_samples")
    axes: list[Any] = [
        (name, kind if name in as_they_are else Many[get_args(kind)[0]], None)  # type: ignore[misc]
        for name, kind in get_type_hints(Flags, include_extras=True).items()
    ]
    made = dataclasses.make_dataclass("Axes", axes, bases=(Flags,), kw_only=True)
    made.__module__ = __name__
    made.__doc__ = Flags.__doc__
    return Parameter(name="*")(made)


Axes = _as_axes()
