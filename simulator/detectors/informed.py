"""Rules that are told each user's SNR γ. They are bounds to compare with, not contestants.

γ includes the window's fading. In an idle window it is what the primary would have had, drawn by
the same law, so that it says nothing of the truth.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from simulator.core.arrays import Real, to_db
from simulator.core.models import model
from simulator.core.protocols import Catalog, require_arguments
from simulator.detectors.rules import Rule
from simulator.network.delivery import Reports

_FAINTEST = 1e-20
_ROUNDS = 30
_SUREST = 1e-12


class InformedRule(Rule):
    """The base of a rule that may read `reports.snr`."""

    is_informed: ClassVar[bool] = True

    @property
    def knows(self) -> str:
        return "SNRs, noise level"


def _snr(reports: Reports) -> Real:
    assert reports.snr is not None
    return np.maximum(reports.snr, _FAINTEST)


def _unit(weights: Real) -> Real:
    return weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(_FAINTEST**2)


@model(tag="detectors.MaximalRatio")
class MaximalRatio(InformedRule):
    """Σ wᵢ(Eᵢ − idle mean)/‖w‖ of the users' powers Eᵢ, with wᵢ = γᵢ."""

    def weights(self, reports: Reports) -> Real:
        """Each user's weight, (trials, users). It is 0 where nothing arrived."""
        return _snr(reports) * reports.arrived

    def score(self, reports: Reports) -> Real:
        excess = np.nan_to_num(reports.values - reports.codebook["report_mean"])
        return np.vecdot(_unit(self.weights(reports)), excess)


@model(tag="detectors.OptimalLinear")
class OptimalLinear(MaximalRatio):
    """The same with the weights of Quan, Cui and Sayed (2008), which maximise Pd at the Pfa.

    They take each power as Gaussian: with variance σ² when idle, and with the mean raised by γᵢ
    and the variance σ²(1 + 2γᵢ) when busy. The best weights are then wᵢ = γᵢ/(1 + 2ργᵢ), where ρ
    is the fixed point of the condition for a maximum.
    """

    def weights(self, reports: Reports) -> Real:
        from scipy.special import ndtri

        snr = _snr(reports) * reports.arrived
        margin = -ndtri(reports.codebook["pfa"])
        # Keeps every weight positive. Beyond it, Pd is too near the Pfa for weights to matter.
        lowest = -0.45 / snr.max(axis=1).clip(_FAINTEST)
        rho = np.ones(len(snr))
        for _ in range(_ROUNDS):
            weights = _unit(snr / (1 + 2 * rho[:, None] * snr))
            deflection = np.vecdot(weights, snr) / reports.codebook["idle_deviation"]
            busy_variance = 1 + 2 * np.vecdot(weights**2, snr)
            pull = (deflection - margin) / busy_variance
            rho = np.clip(pull / np.maximum(margin + pull, _FAINTEST), lowest, 1)
        return snr / (1 + 2 * rho[:, None] * snr)


@model(tag="detectors.ChairVarshney")
class ChairVarshney(InformedRule):
    """The log-likelihood ratio of one-bit reports (Chair and Varshney, 1986).

    A busy vote adds ln(Pdᵢ/Pfaᵢ), and an idle one ln((1 − Pdᵢ)/(1 − Pfaᵢ)). Pdᵢ is that of an
    energy detector on a Gaussian signal, and both rates include the link's bit errors.
    """

    def score(self, reports: Reports) -> Real:
        from scipy.special import gammaincc

        codebook = reports.codebook
        mean = codebook["idle_mean"]
        shape = (mean / codebook["idle_deviation"]) ** 2

        def heard_busy(snr: Any) -> Real:
            chance = gammaincc(shape, shape * codebook["edges"][0] / (mean + snr))
            chance = chance + codebook["flip"] * (1 - 2 * chance)
            return np.clip(chance, _SUREST, 1 - _SUREST)

        pd = heard_busy(_snr(reports))
        pfa = heard_busy(0)
        ratios = np.where(reports.values > codebook["levels"][0], pd / pfa, (1 - pd) / (1 - pfa))
        # Rounded, so that equal users' votes tie in any order.
        return np.log(ratios).sum(axis=1, where=reports.arrived).round(9)


@model(tag="detectors.OwnInformedRule")
class OwnInformedRule(InformedRule):
    """The user's own function.

    Args:
        function: From `Reports`, and the SNRs in dB (trials, users), to one score for each trial.
    """

    function: Callable[[Reports, Real], Any]

    def __post_init__(self) -> None:
        require_arguments(self.function, "reports", "snr_db")

    def score(self, reports: Reports) -> Real:
        return self.function(reports.copy(), to_db(_snr(reports)))


CATALOG: Catalog = {"mrc": MaximalRatio, "linear": OptimalLinear, "chair-varshney": ChairVarshney}
