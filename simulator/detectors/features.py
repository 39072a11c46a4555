"""The built-in fusion stages, each a subclass of `Features`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from simulator import manifold
from simulator.core.arrays import Array, Bool, Real
from simulator.core.models import model
from simulator.core.validation import Count, suggest
from simulator.cyclic.profiles import Method
from simulator.detectors import reports
from simulator.detectors.fusion import Features, Group
from simulator.detectors.statistics import STATISTICS, distance_from_identity
from simulator.network.delivery import Reports

Windows = Annotated[Count, Field(le=1000)]


@model(tag="detectors.Mean")
class Mean(Features):
    """The mean of one number from each user.

    Args:
        of: The report that gives that number.
    """

    of: reports.Report = reports.Power()
    pools: ClassVar[bool] = True

    @property
    def report(self) -> reports.Report:
        return self.of

    @property
    def averaged(self) -> reports.Report | None:
        return self.of if type(self).__call__ is Mean.__call__ else None

    @property
    def knows(self) -> str:
        return self.of.knows

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return arrived.mean(axis=1, keepdims=True)


@model(tag="detectors.Energies")
class Energies(Features):
    """Each user's power, from the weakest to the strongest."""

    shares_scale: ClassVar[bool] = True

    @property
    def report(self) -> reports.Report:
        return reports.Power()

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return np.sort(arrived, axis=1)


@model(tag="detectors.Statistic")
class Statistic(Features):
    """A classical statistic of each window's covariance, (trials, windows).

    Args:
        name: Its name in `statistics.STATISTICS`.
        windows: Into how many windows the samples are cut.
    """

    name: str = "mme"
    windows: Windows = 1

    def __post_init__(self) -> None:
        if self.name not in STATISTICS:
            raise ValueError(
                f"name: there is no statistic {self.name!r}. {suggest(self.name, STATISTICS)}"
            )

    @property
    def report(self) -> reports.Report:
        return reports.Covariances(self.windows)

    @property
    def least_users(self) -> int:
        return STATISTICS[self.name].least_users

    @property
    def needs_full_rank(self) -> bool:
        return STATISTICS[self.name].needs_full_rank

    @property
    def knows(self) -> str:
        return "noise level" if STATISTICS[self.name].needs_noise_level else "nothing"

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return STATISTICS[self.name].function(arrived)


@model(tag="detectors.Geodesic")
class Geodesic(Features):
    """The distance √Σ ln²λ from each window's covariance to the Riemann mean of noise-only ones.

    Args:
        windows: Into how many windows the samples are cut, and so how many features there are.
    """

    windows: Windows = 10

    @property
    def report(self) -> reports.Report:
        return reports.Covariances(self.windows)

    @property
    def needs_full_rank(self) -> bool:
        return True

    def reference(self, idle_reports: Array) -> Array:
        points = idle_reports.reshape(-1, *idle_reports.shape[-2:])
        return manifold.whitener(manifold.mean(points, tolerance=1e-5))

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return distance_from_identity(arrived, reference)


@model(tag="detectors.Covariance")
class Covariance(Features):
    """The covariance itself, as two images: the diagonal with the magnitudes, and their squares."""

    @property
    def report(self) -> reports.Report:
        return reports.Covariances(1)

    def __call__(self, arrived: Array, reference: Any) -> Real:
        # Channel phases are random, so a network learns far sooner from magnitudes.
        magnitudes = np.abs(arrived).reshape(len(arrived), -1)
        return np.hstack([magnitudes, magnitudes**2])


class Raw(Features):
    """The base of inputs that keep their shape. A user whose report is lost leaves zeros."""

    knows_count: ClassVar[bool] = False
    is_raw: ClassVar[bool] = True

    def groups(self, received: Reports) -> Iterator[Group]:
        users = received.arrived.shape[1]
        if received.arrived.all():
            yield Group(users, slice(None), received.values)
            return
        rows = np.flatnonzero(received.arrived.any(axis=1))
        if len(rows):
            yield Group(users, rows, received.values[rows] * self.mask(received.arrived[rows]))

    def mask(self, arrived: Bool) -> Bool:
        """Which values of the reports are there, in a shape that broadcasts to theirs."""
        raise NotImplementedError


@model(tag="detectors.IQ")
class IQ(Raw):
    """The samples, (trials, users, 2, samples): I, then Q. Real samples have a Q of zeros."""

    @property
    def report(self) -> reports.Report:
        return reports.Samples()

    def mask(self, arrived: Bool) -> Bool:
        return arrived[..., None]

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return np.stack([arrived.real, arrived.imag], axis=2, dtype=np.float32)


@model(tag="detectors.ComplexCovariance")
class ComplexCovariance(Raw):
    """The covariance, (trials, 2, users, users): its real part, then its imaginary part."""

    @property
    def report(self) -> reports.Report:
        return reports.Covariances(1)

    def mask(self, arrived: Bool) -> Bool:
        return arrived[:, None, :, None] & arrived[:, None, None, :]

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return np.concatenate([arrived.real, arrived.imag], axis=1, dtype=np.float32)


@model(tag="detectors.Cyclic")
class Cyclic(Features):
    """The users' pooled cyclic summaries, as logarithms: the level, and the shapes.

    Args:
        fft_size: The channels of the first transform. There are three times as many features, and
            one more.
        method: "fam" or "ssca".
    """

    fft_size: Annotated[Count, Field(multiple_of=4, le=4096)] = 16
    method: Method = "fam"
    pools: ClassVar[bool] = True

    @property
    def report(self) -> reports.Report:
        return reports.CyclicSummary(self.fft_size, self.method)

    def __call__(self, arrived: Array, reference: Any) -> Real:
        pooled = arrived.mean(axis=1)[:, :-1]
        density = pooled[:, : self.fft_size]
        level = density.mean(axis=1, keepdims=True)
        return np.log(np.hstack([level, density, pooled / level]))


@model(tag="detectors.Crest")
class Crest(Cyclic):
    """The peak of the cycle-frequency profile over its root mean square, averaged over users.

    Args:
        fft_size: The channels of the first transform.
        method: "fam" or "ssca".
    """

    pools: ClassVar[bool] = True

    @property
    def knows(self) -> str:
        return "nothing"

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return arrived[..., -1].mean(axis=1, keepdims=True)


@model(tag="detectors.Function")
class Function(Features):
    """The user's own function of a batch.

    Args:
        function: It returns (trials,) or (trials, ...), each row from that trial alone.
        on: What it gets: "samples" (trials, users, samples), "covariances" (trials, users, users)
            or "powers" (trials, users).
        users_needed: With fewer reports, a frame is undecided.
    """

    function: Callable[[Array], Any]
    on: Literal["samples", "covariances", "powers"] = "samples"
    users_needed: Count = 1

    @property
    def report(self) -> reports.Report:
        kinds = {"samples": reports.Samples, "covariances": reports.Covariances}
        return kinds.get(self.on, reports.Power)()

    @property
    def least_users(self) -> int:
        return self.users_needed

    def __call__(self, arrived: Array, reference: Any) -> Real:
        # A copy, because other detectors share these reports.
        batch = (arrived[:, 0] if self.on == "covariances" else arrived).copy()
        try:
            values = np.asarray(self.function(batch))
        except Exception as error:
            error.add_note(
                f"The function got {self.on} of shape {batch.shape}. Lost reports leave fewer "
                "users; users_needed= sets the least that it is called with."
            )
            raise
        if values.shape[:1] != (len(batch),) or np.iscomplexobj(values):
            raise ValueError(
                f"detector: the function gets a batch of shape {batch.shape}, and must return one "
                f"real score for each of its {len(batch)} trials, not {values.dtype} {values.shape}"
            )
        if values.dtype.kind not in "biuf":
            raise ValueError(f"detector: the function must return numbers, not {values.dtype}")
        return (values if values.ndim > 1 else values[:, None]).astype(float)
