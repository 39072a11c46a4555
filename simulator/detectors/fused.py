"""Detectors in which each user works out a statistic of its own, and sends a few bits of it."""

from __future__ import annotations

from typing import Any

from simulator.core.display import label
from simulator.core.protocols import from_catalog
from simulator.core.validation import naming
from simulator.detectors import informed, rules
from simulator.detectors.catalog import SINGLE_STAGE
from simulator.detectors.classical import named
from simulator.detectors.composition import Detector
from simulator.detectors.levels import Levels
from simulator.detectors.local import local_report
from simulator.detectors.quantizers import OneBit
from simulator.detectors.reports import Power, Report
from simulator.detectors.voting import VoteRule, Votes


def local_stage(local: Any) -> Report | None:
    """The report that `local` stands for. None is the usual one, the power."""
    with naming("local"):
        report = local_report(local, SINGLE_STAGE)
    return None if report == Power() else report


def Vote(k: Any = "majority", local: Any = "energy", threshold: float | None = None) -> Detector:
    """Busy when k users' own detectors say so. `pfa` is the whole network's.

    Args:
        k: A number, "or", "and" or "majority", or a `VoteRule` of your own.
        local: What each user works out, as for `Fused`.
        threshold: A fixed local threshold, in the units of that statistic. The scenario's `pfa`
            then has no say. By default the threshold is calibrated to hold it.

    Example:
        >>> Vote(k=2).label
        'vote(k=2)'
        >>> Vote("or", local="anderson-darling").label
        'vote(k=or, local=GoodnessOfFit())'
    """
    if hasattr(k, "busy") and not isinstance(k, VoteRule):
        raise ValueError("k: a rule must be an instance of a subclass of detectors.VoteRule")
    rule = k if isinstance(k, VoteRule) else Votes(k)
    name = f"vote({label(k)})" if rule is k else named("vote", rule)
    quantizer = None if threshold is None else OneBit(threshold)
    return Detector(rule, name=name, local=local_stage(local), quantizer=quantizer)


def Fused(
    local: Any = "energy",
    bits: int | None = None,
    censor: float = 0,
    rule: Any = "sum",
    levels: Any = None,
    edges: Any = None,
    local_pfa: Any = None,
    name: str | None = None,
) -> Detector:
    """Each user quantises a statistic of its own, and the center applies a rule to the reports.

    Args:
        local: Any detector that works with one user, its name, a model trained for one user, or
            your function from one user's samples, (trials, 1, samples), to one number a trial.
        bits: The size of a report, from 1 to 16, each of which can flip. None sends the exact
            value, or as many bits as given levels need.
        censor: The share of idle windows in which a user stays silent.
        rule: "sum", "trimmed-mean", "median", a stage from `detectors.rules`, or your function
            `rule(reports)`. That gets `reports.values`, (trials, users), with NaN where nothing
            arrived, and `reports.arrived`. It returns one score a trial, high when busy.
        levels: The values that can be sent, rising. By default training chooses them.
        edges: The bounds between their cells, rising.
        local_pfa: The bounds again, as the share of idle windows above each, falling.
        name: Its label in results and plots.

    Example:
        >>> import simulator as sim
        >>> detector = Fused(bits=2, censor=0.5)
        >>> detector.label, sim.Scenario(detector=detector).control.bits
        ('fused(bits=2, censor=0.5)', 2)
    """
    with naming("rule"):
        stage = _rule(rule, rules.CATALOG, rules.Rule, rules.OwnRule)
    quantizer = Levels(bits, censor, levels, edges, local_pfa)
    usual = "fused" if stage == rules.Sum() else f"fused(rule={_name_of(rule)})"
    return _soft(stage, name, usual, local_stage(local), quantizer)


def Informed(
    rule: Any = "mrc",
    bits: int | None = None,
    local_pfa: Any = None,
    name: str | None = None,
) -> Detector:
    """Fusion of the users' powers by a center that is told their SNRs, fading included.

    Its label always ends in "(informed)".

    Args:
        rule: "mrc" for maximal ratio, "linear" for the weights of Quan, Cui and Sayed, or
            "chair-varshney" for one-bit reports. `detectors.informed` has their formulas. Your own
            function `rule(reports, snr_db)` gets the SNRs as (trials, users).
        bits: The size of a report, as for `Fused`.
        local_pfa: For one-bit reports, each user's false-alarm probability. By default training
            chooses it.
        name: Its label in results and plots.

    Example:
        >>> Informed("mrc").label
        'mrc (informed)'
    """
    with naming("rule"):
        stage = _rule(rule, informed.CATALOG, informed.InformedRule, informed.OwnInformedRule)
    if stage == informed.ChairVarshney():
        if bits not in (None, 1):
            raise ValueError(f"bits: the Chair-Varshney rule is for one bit, not {bits}")
        bits = 1
    return _soft(stage, name, _name_of(rule), None, Levels(bits, local_pfa=local_pfa))


def _rule(value: Any, catalog: Any, base: type, own: Any) -> Any:
    value = from_catalog(value, catalog)
    if isinstance(value, base):
        return value
    if not callable(value) or hasattr(value, "report"):
        raise ValueError(f"must be a function, or one of {', '.join(catalog)}, not {value!r:.60}")
    return own(value)


def _name_of(rule: Any) -> str:
    return label(rule).strip("<>")


def _soft(rule: Any, name: str | None, usual: str, local: Any, quantizer: Levels) -> Detector:
    return Detector(rule, name=name or usual, local=local, quantizer=quantizer, is_named=bool(name))
