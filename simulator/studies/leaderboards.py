"""Where every detector stands: the SNR that it needs for Pd 0.9 at Pfa 0.1."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator import channels, detectors, noise, signals
from simulator.core.display import markdown_table
from simulator.core.files import FilePath
from simulator.core.parallel import check_jobs
from simulator.core.validation import Count, checked
from simulator.detectors import Detector
from simulator.sampling.receivers import Receivers
from simulator.scenario import Scenario
from simulator.scenario.fields import to_detector
from simulator.studies import provenance
from simulator.studies.samples import sample
from simulator.studies.sensitivity import SEARCH_DB, Search, find_snrs

if TYPE_CHECKING:
    import xarray

PD = 0.9
BOUND = "neyman-pearson (bound)"
INFORMED = "band-energy (informed)"
_USUAL = Scenario(detector="energy")
_UNCERTAIN = noise.Gaussian(uncertainty_db=1)
CONDITIONS = {
    "white": _USUAL.replace(signal=signals.Gaussian()),
    "full-band OFDM": _USUAL.replace(signal=signals.OFDM(used=64, oversampling=1)),
    "OFDM": _USUAL,
    "narrowband": _USUAL.replace(signal=signals.OFDM(used=4)),
    "white ±1 dB": _USUAL.replace(signal=signals.Gaussian(), noise=_UNCERTAIN),
    "OFDM ±1 dB": _USUAL.replace(noise=_UNCERTAIN),
    "impulsive": _USUAL.replace(noise=noise.Impulsive()),
    "Rayleigh": _USUAL.replace(channel=channels.Rayleigh()),
    "±2 kHz": _USUAL.replace(receivers=Receivers(frequency_offset_hz=2000)),
    "±20 samples": _USUAL.replace(receivers=Receivers(timing_offset_samples=20)),
    "2 users": _USUAL.replace(users=2),
    "1 user": _USUAL.replace(users=1),
    "1 user ±1 dB": _USUAL.replace(users=1, noise=_UNCERTAIN),
}
_LEFT_OUT = ("matched-filter", "detectnet", "ig-emd")
"""One sees only its pilot, one is for short windows, and one would take hours."""


def leaderboard(
    extra: Any = (),
    *,
    rivals: Sequence[Any] | None = None,
    conditions: Mapping[str, Scenario] | None = None,
    trials: int = 2000,
    seed: int = 0,
    jobs: Any = 1,
    store: FilePath | None = None,
) -> xarray.Dataset:
    """The SNR in dB that each detector needs for Pd 0.9, trained anew for each condition.

    Args:
        extra: Your own detector, or a list of them.
        rivals: The built-in detectors to compare with. None takes those of the manual's table.
        conditions: Scenarios by name. None takes those of the manual's leaderboard.
        trials: Trials at each SNR near the answer. The direct draw takes ten times as many.
        seed: Fixes every number but the times.
        jobs: A count of processes, -1 for all cores, or a Dask client.
        store: A folder for finished work, from which the same call resumes.

    Returns:
        A Dataset on (detector, condition). NaN marks a pairing that cannot run or succeed.

    Example:
        >>> board = leaderboard(rivals=["energy"], conditions={"short": Scenario(samples=50)})
        >>> round(board["snr_db"].sel(detector="energy").item())
        -7
    """
    import xarray

    if rivals is None:
        every = [make() for name, make in detectors.CATALOG.items() if name not in _LEFT_OUT]
        rivals = [one for one in every if not (one.memory or one.base.features.is_informed)]
    extra = extra if isinstance(extra, list | tuple) else [extra]
    entrants = [to_detector(detector) for detector in (*extra, *rivals)]
    names = [*(detector.label for detector in entrants), INFORMED]
    if len(set(names)) < len(names):
        raise ValueError("extra: two detectors share a name; give yours name=...")
    for one in entrants:
        if one.base.sender().quantizer.fixed_threshold is not None:
            raise ValueError(f"extra: {one.label} has a fixed threshold, so it cannot hold the Pfa")
    conditions = conditions or CONDITIONS
    for scenario in conditions.values():
        scenario.require_plain("The leaderboard compares independent trials")
    trials = checked("trials", trials, Count)
    pairings = [
        _pairing(scenario, detector)
        for scenario in conditions.values()
        for detector in (*entrants, _informed(scenario))
    ]
    with tempfile.TemporaryDirectory() as scratch:  # a search comes back to the same idle trials
        runnable = [pairing for pairing in pairings if pairing]
        found = iter(find_snrs(runnable, PD, trials, seed, check_jobs(jobs), store or scratch))
    cells = [_cell(next(found)) if pairing else [np.nan] * 6 for pairing in pairings]
    measured = np.reshape(cells, (len(conditions), len(names), -1)).T
    bounds = np.full((len(measured), 1, len(conditions)), np.nan)
    bounds[:3] = [_bound_db(scenario) for scenario in conditions.values()]
    columns = ("snr_db", "snr_db_low", "snr_db_high", "pfa", "report_bits", "decision_s")
    variables: dict[str, Any] = {
        name: (("detector", "condition"), values)
        for name, values in zip(columns, np.concatenate([measured, bounds], axis=1), strict=True)
    }
    variables["knows"] = (
        "detector",
        [*(_knows(one.base) for one in entrants), "band, noise level", "channel, noise level"],
    )
    attributes = provenance.attributes(list(conditions.values()), seed, trials=trials)
    return xarray.Dataset(
        variables, {"detector": [*names, BOUND], "condition": list(conditions)}, attributes
    )


def _knows(detector: Detector) -> str:
    """What a detector must be given, beyond idle trials to set its threshold on."""
    return (detector.classifier or detector.features).knows


def _informed(scenario: Scenario) -> Any:
    return detectors.BandEnergy(getattr(scenario.signal, "band", (-0.5, 0.5)))


def _bound_db(scenario: Scenario) -> float:
    from scipy.optimize import brentq

    from simulator import theory

    world = (scenario.signal, scenario.channel, scenario.noise, scenario.receivers, scenario.places)
    if world != (signals.Gaussian(), channels.AWGN(), noise.Gaussian(), Receivers(), None):
        return np.nan
    sizes: dict[str, Any] = {"users": scenario.users, "real_samples": scenario.real_samples}
    return brentq(
        lambda snr: theory.neyman_pearson_pd(snr, scenario.samples, scenario.pfa, **sizes) - PD,
        -80,
        40,
    )


def _pairing(scenario: Scenario, detector: Any) -> Scenario | None:
    try:
        return scenario.replace(detector=detector)
    except ValueError:  # such as MME with one user
        return None


def _cell(search: Search) -> list[float]:
    scenario = search.scenario
    return [*search.needed_db(), search.pfa, scenario.control.bits, _decision_s(scenario)]


def _decision_s(scenario: Scenario) -> float:
    """From all users' samples to a verdict, in a batch of 20, at the best of three."""
    model = scenario.trained
    assert model
    iq = sample(scenario, 20)
    snr_db = 0 if model.base.features.is_informed else None
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.decide(iq, snr_db)
        times.append(time.perf_counter() - start)
    return min(times) / len(iq)


def markdown(board: xarray.Dataset) -> str:
    """Two tables, best first: the SNR needed, and what each detector knows, sends and takes."""
    table: Any = board["snr_db"].to_pandas()
    order = table.fillna(SEARCH_DB[1]).median(axis=1).drop([INFORMED, BOUND]).sort_values().index
    names = [*order, INFORMED, BOUND]
    best = table.loc[[name for name in order if not name.endswith("(informed)")]].min()

    def cell(name: str, condition: str) -> str:
        value = table.loc[name, condition]
        if np.isnan(value):
            return ""
        return f"**{value:.1f}**" if value == best[condition] else f"{value:.1f}"

    def costs(name: str) -> list[str]:
        row = board.sel(detector=name).dropna("condition", subset=["pfa"])
        if not row.sizes["condition"]:
            return [row["knows"].item(), "", "", ""]
        pfa = f"{row['pfa'].min():.3f} to {row['pfa'].max():.3f}"
        return [
            row["knows"].item(),
            pfa,
            f"{row['report_bits'][0]:,.0f}",
            f"{1e6 * row['decision_s'][0]:,.0f}",
        ]

    needed = markdown_table(
        ["detector", *table.columns], [[n, *(cell(n, c) for c in table.columns)] for n in names]
    )
    headings = ["detector", "must know", "measured Pfa", "bits in a report", "µs for a decision"]
    return needed + "\n\n" + markdown_table(headings, [[name, *costs(name)] for name in names])
