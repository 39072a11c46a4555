"""Fusion: what the center computes from the reports that arrived."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from simulator.core.arrays import Array, Int, Real
from simulator.core.models import tag_of
from simulator.detectors import reports
from simulator.detectors.quantizers import Quantizer
from simulator.network.delivery import Reports
from simulator.network.faults import Faults
from simulator.setting import Setting


class Group(NamedTuple):
    """The trials of a batch that share a fit and a threshold, with their reports."""

    size: int
    """How many reports that fit and threshold are for."""
    rows: Int | slice
    arrived: Any
    """An array, or `Reports` for a stage that must know who sent them."""


class Features:
    """The base of a fusion stage. Define `report`, and `__call__(arrived, reference)`.

    It turns reports into numbers, (trials, ...). A classical test has just one.
    """

    quantizer: ClassVar[Quantizer] = Quantizer()
    knows_count: ClassVar[bool] = True
    """Whether the threshold can follow the count of reports. That of a voter cannot."""
    pools: ClassVar[bool] = False
    """Whether only the users' mean report counts, so that consensus can stand in for a center."""
    shares_scale: ClassVar[bool] = False
    """Whether all features are in one unit, so that a classifier should get them on one scale."""
    is_raw: ClassVar[bool] = False
    """Whether a classifier gets them as they are, but for one factor."""
    is_informed: ClassVar[bool] = False
    """Whether it is told the users' SNRs."""
    surveys: ClassVar[bool] = False
    """Whether it has a `survey`, whose findings `__call__` then gets as a third argument."""
    is_for_one_signal: ClassVar[bool] = False
    """Whether those findings suit no other signal, and show only in strong trials."""
    narrowband_gain_db: ClassVar[float] = 0
    """How much further down these features can see, which training must then cover too."""

    @property
    def report(self) -> reports.Report:
        """The local statistic that each user must send."""
        raise NotImplementedError

    @property
    def averaged(self) -> reports.Report | None:
        """The report, if all that this stage does is to average that one number."""
        return None

    @property
    def least_users(self) -> int:
        """With fewer reports, a frame is undecided."""
        return 1

    @property
    def needs_full_rank(self) -> bool:
        """Whether each window's covariance must be invertible."""
        return False

    @property
    def knows(self) -> str:
        """What a test on these features must be told, for the leaderboard."""
        return "not stated"

    def require(self, setting: Setting) -> None:
        """Refuse sizes that it cannot work with."""
        windows = self.report.needs
        if not (self.needs_full_rank and isinstance(windows, int)):
            return
        if setting.samples < windows * setting.users:
            raise ValueError(
                f"samples: a window would hold {setting.samples // windows} samples, fewer than "
                f"the {setting.users} users, so its covariance would be singular"
            )

    def require_threshold(self, threshold: float) -> None:
        """Refuse a calibrated threshold that shows the target to be out of reach."""

    def false_alarm_floor(self, faults: Faults) -> float:
        """The Pfa that the link's faults alone cause, where that is known in advance."""
        return 0.0

    def reference(self, idle_reports: Array) -> Array | None:
        """What to remember of the noise, if anything."""
        return None

    def survey(self, busy_reports: Iterable[Array], reference: Any) -> Array:
        """What to remember of the signal, from batches of busy training trials."""
        raise NotImplementedError

    def doubt(self, findings: Array) -> str | None:
        """What to warn of, if the survey went badly."""
        return None

    def groups(self, received: Reports) -> Iterator[Group]:
        """The trials by their count of reports, with just those reports, in the users' order."""
        if received.arrived.all():
            yield Group(received.arrived.shape[1], slice(None), received.values)
            return
        counts = received.arrived.sum(axis=1)
        for count in np.unique(counts[counts >= self.least_users]).tolist():
            rows = np.flatnonzero(counts == count)
            senders = np.nonzero(received.arrived[rows])[1].reshape(len(rows), count)
            yield Group(count, rows, self.report.select(received.values[rows], senders))

    def __call__(self, arrived: Array, reference: Any) -> Real:
        """The features of one group, (trials, ...)."""
        raise NotImplementedError

    def unchecked(self, arrived: Array, reference: Array | None, *findings: Array) -> Real:
        """The same. Other detectors share the reports, so the user's own stage gets a copy."""
        own = arrived if tag_of(type(self)) else arrived.copy()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self(own, reference, *findings))

    def extract(self, arrived: Array, reference: Array | None, *findings: Array) -> Real:
        """The features of one group, once they are known to be finite numbers."""
        values = self.unchecked(arrived, reference, *findings)
        if values.ndim < 2 or len(values) != len(arrived) or np.iscomplexobj(values):
            raise ValueError(
                f"detector: features must be real, of shape ({len(arrived)}, ...), "
                f"not {values.dtype} {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError(
                "detector: a feature came out NaN or infinite. Look for a user whose samples are "
                "all zero, or for a model or function of your own that returns NaN"
            )
        return values
