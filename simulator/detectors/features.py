"""The second stage of a detector: what the center computes from the reports that arrived."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from simulator import manifold
from simulator.core.arrays import Array, Real
from simulator.core.models import Count, model, suggest
from simulator.detectors import reports
from simulator.detectors.statistics import STATISTICS, distance_from_identity

Windows = Annotated[Count, Field(le=1000)]


class Features:
    """Turns reports into numbers, (trials, features). A classical test has just one."""

    pools: ClassVar[bool] = False
    """Whether only the users' mean report counts, so that consensus can stand in for a center."""
    narrowband_gain_db: ClassVar[float] = 0
    """How much further down these features can see, which training must then cover too."""

    @property
    def report(self) -> reports.Report:
        raise NotImplementedError

    @property
    def least_users(self) -> int:
        return 1

    @property
    def needs_full_rank(self) -> bool:
        return False

    def reference(self, idle_reports: Array) -> Array | None:
        """What to remember of the noise, if anything."""
        return None

    def __call__(self, arrived: Array, reference: Any) -> Real:
        raise NotImplementedError


@model
class Mean(Features):
    """The mean of one number from each user."""

    of: Any = reports.Power()
    pools: ClassVar[bool] = True

    @property
    def report(self) -> reports.Report:
        return self.of

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return arrived.mean(axis=1, keepdims=True)


@model
class Energies(Features):
    """Each user's power, from the weakest to the strongest."""

    @property
    def report(self) -> reports.Report:
        return reports.Power()

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return np.sort(arrived, axis=1)


@model
class Statistic(Features):
    """A classical statistic of each window's covariance."""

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

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return STATISTICS[self.name].function(arrived)


@model
class Geodesic(Features):
    """The distance from each window's covariance to the Riemann mean of noise-only ones."""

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


@model
class Covariance(Features):
    """The covariance itself, as two images: the diagonal with the magnitudes, and their squares."""

    @property
    def report(self) -> reports.Report:
        return reports.Covariances(1)

    def __call__(self, arrived: Array, reference: Any) -> Real:
        # Channel phases are random, so a network learns far sooner from magnitudes.
        magnitudes = np.abs(arrived).reshape(len(arrived), -1)
        return np.hstack([magnitudes, magnitudes**2])


@model
class Cyclic(Features):
    """The users' pooled cyclic summaries: the level, and the shapes with and without it."""

    fft_size: Annotated[Count, Field(multiple_of=4, le=4096)] = 16
    pools: ClassVar[bool] = True

    @property
    def report(self) -> reports.Report:
        return reports.CyclicSummary(self.fft_size)

    def __call__(self, arrived: Array, reference: Any) -> Real:
        pooled = arrived.mean(axis=1)[:, :-1]
        density = pooled[:, : self.fft_size]
        level = density.mean(axis=1, keepdims=True)
        return np.log(np.hstack([level, density, pooled / level]))


@model
class Crest(Cyclic):
    """The peak of the cycle-frequency profile over its root mean square, averaged over users."""

    def __call__(self, arrived: Array, reference: Any) -> Real:
        return arrived[..., -1].mean(axis=1, keepdims=True)


@model
class Function(Features):
    """The user's own function of a batch. It returns (trials,) or (trials, features)."""

    function: Callable[[Array], Any]
    on: Literal["samples", "covariances", "powers"] = "samples"
    """(trials, users, samples), (trials, users, users) or (trials, users)."""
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
        return values.reshape(len(batch), -1).astype(float)
