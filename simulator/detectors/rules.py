"""Soft fusion: rules on one number from each user, which know who sent what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Real, returned
from simulator.core.models import model
from simulator.core.protocols import Catalog, require_arguments
from simulator.core.validation import Share
from simulator.detectors import reports
from simulator.detectors.fusion import Features, Group
from simulator.detectors.levels import Levels
from simulator.detectors.quantizers import Quantizer
from simulator.network.delivery import Reports


class Rule(Features):
    """The base of a rule on soft reports. Define `score(reports)`.

    One threshold holds the target over all patterns of lost and censored reports.
    """

    quantizer: ClassVar[Quantizer] = Levels()
    knows_count: ClassVar[bool] = False

    @property
    def report(self) -> reports.Report:
        return reports.Power()

    @property
    def knows(self) -> str:
        return "noise level"

    def score(self, reports: Reports) -> Real:
        """One score for each trial, high when busy. A report that did not arrive is NaN."""
        raise NotImplementedError

    def groups(self, received: Reports) -> Iterator[Group]:
        users = received.arrived.shape[1]
        if received.arrived.all():
            yield Group(users, slice(None), received)
            return
        # Where users censor, silence is a report too.
        least = 0 if np.isfinite(received.codebook["censor_edge"]) else self.least_users
        rows = np.flatnonzero(received.arrived.sum(axis=1) >= least)
        if len(rows):
            yield Group(users, rows, received.filled(np.nan)[rows])

    def __call__(self, arrived: Any, reference: Any) -> Real:
        scores = self.score(arrived)
        return returned("rule: it", scores, (len(arrived),), kinds="biuf").astype(float)[:, None]


@model(tag="detectors.Sum")
class Sum(Rule):
    """The sum of the reports. A missing one counts as the mean idle report.

    Where users censor, it counts as the mean of what they keep back in idle windows.

    Example:
        >>> import simulator as sim
        >>> sim.detectors.Fused(rule=Sum()).label
        'fused'
    """

    def score(self, reports: Reports) -> Real:
        values = reports.filled(reports.codebook["stand_in"]).values
        if "levels" in reports.codebook:
            values.sort()  # so that the same levels give the same sum, whoever sent them
        return values.sum(axis=1)


@model(tag="detectors.TrimmedMean")
class TrimmedMean(Rule):
    """The mean of the reports without the highest and the lowest, which liars would have sent.

    Args:
        trim: The share of the arrived reports to drop at each end, rounded down. At least one
            report stays, so 0.5 gives the median. Where users censor, silence counts as a report.

    Example:
        >>> TrimmedMean(0.25).score(Reports.all_of(np.array([[9.0, 1, 2, 0]]), users=4))
        array([1.5])
    """

    trim: Annotated[Share, Field(le=0.5)] = 0.3

    def score(self, reports: Reports) -> Real:
        if np.isfinite(reports.codebook.get("censor_edge", np.inf)):
            reports = reports.filled(reports.codebook["stand_in"])
        ascending = np.sort(reports.values)  # NaN sorts last
        counts = np.count_nonzero(~np.isnan(ascending), axis=1, keepdims=True)
        dropped = np.minimum(np.floor(self.trim * counts + 1e-9), (counts - 1) // 2)
        places = np.arange(ascending.shape[1])
        return ascending.mean(axis=1, where=(places >= dropped) & (places < counts - dropped))


@model(tag="detectors.OwnRule")
class OwnRule(Rule):
    """The user's own function of the reports.

    Args:
        function: From `Reports` to one score for each trial.
    """

    function: Callable[[Reports], Any]

    def __post_init__(self) -> None:
        require_arguments(self.function, "reports")

    def score(self, reports: Reports) -> Real:
        return self.function(reports.copy())


CATALOG: Catalog = {"sum": Sum, "trimmed-mean": TrimmedMean, "median": lambda: TrimmedMean(0.5)}
