"""Where every detector stands: the SNR that it needs for Pd 0.9 at Pfa 0.1."""

from __future__ import annotations

import itertools
import tempfile
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator import channels, detectors, noise, signals
from simulator.core.display import markdown_table
from simulator.core.files import FilePath
from simulator.core.parallel import check_jobs
from simulator.core.ranges import Uniform
from simulator.core.validation import Count, checked, naming
from simulator.detectors import Detector, Model
from simulator.detectors.prefix import UNCLEAR
from simulator.recordings import read_samples
from simulator.sampling.receivers import Receivers
from simulator.scenario import Scenario
from simulator.scenario.definition import current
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
_SHORT_16QAM = signals.ExactPower(signals.SingleCarrier("16qam", 8, rolloff=0.35))
CONDITIONS = {
    "OFDM anywhere": _USUAL.replace(signal=signals.Shifted(signals.OFDM(), Uniform(-0.4, 0.4))),
    "white": _USUAL.replace(signal=signals.Gaussian()),
    "white, in phase": _USUAL.replace(signal=signals.Gaussian(), channel=channels.LineOfSight()),
    "full-band OFDM": _USUAL.replace(signal=signals.OFDM(used=64, oversampling=1)),
    "OFDM": _USUAL,
    "narrowband": _USUAL.replace(signal=signals.OFDM(used=4)),
    "white ±1 dB": _USUAL.replace(signal=signals.Gaussian(), noise=_UNCERTAIN),
    "OFDM ±1 dB": _USUAL.replace(noise=_UNCERTAIN),
    "impulsive": _USUAL.replace(noise=noise.Impulsive()),
    "Rayleigh": _USUAL.replace(channel=channels.Rayleigh()),
    "TDL-C": _USUAL.replace(channel=channels.TDL("C", delay_spread_s=1e-6)),
    "±2 kHz": _USUAL.replace(receivers=Receivers(frequency_offset_hz=2000)),
    "±20 samples": _USUAL.replace(receivers=Receivers(timing_offset_samples=20)),
    "2 users": _USUAL.replace(users=2),
    "1 user": _USUAL.replace(users=1),
    "1 user ±1 dB": _USUAL.replace(users=1, noise=_UNCERTAIN),
    "DetectNet's case": _USUAL.replace(users=1, samples=128, signal=_SHORT_16QAM, pfa=0.0592),
}
_LEFT_OUT = ("matched-filter", "atsc-pilot", "pulses", "detectnet", "ig-emd")
"""Three see only their own signal, one is for short windows, and one would take hours."""
_OTHER_SIZES = (detectors.Spectrum(cells=8), detectors.Spectrum(cells=64, bits=6))


def of_capture(capture: Any) -> Scenario:
    """The usual condition with a recording as its signal, at that recording's own rate."""
    recording = read_samples(capture)
    rate_hz = recording.sample_rate_hz or _USUAL.sample_rate_hz
    frame_s = max(_USUAL.frame_s, _USUAL.samples / rate_hz)
    return _USUAL.replace(signal=recording, sample_rate_hz=rate_hz, frame_s=frame_s)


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

    entrants = _entrants(extra, rivals)
    names = [*(detector.label for detector in entrants), INFORMED]
    conditions = CONDITIONS if conditions is None else conditions
    if not (isinstance(conditions, Mapping) and conditions):
        raise ValueError("conditions: must be a dict of scenarios by their names")
    for name, scenario in conditions.items():
        with naming(f"conditions: {name}"):
            _require_comparable(current(scenario))
    trials = checked("trials", trials, Count)
    pairings = [
        _pairing(scenario, detector)
        for scenario in conditions.values()
        for detector in (*entrants, _informed(scenario))
    ]
    # A search comes back to the same idle trials, so it needs a store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*{UNCLEAR}")  # not every condition has OFDM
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
    variables["target_pfa"] = ("condition", [scenario.pfa for scenario in conditions.values()])
    attributes = provenance.attributes(list(conditions.values()), seed, trials=trials)
    return xarray.Dataset(
        variables, {"detector": [*names, BOUND], "condition": list(conditions)}, attributes
    )


def _entrants(extra: Any, rivals: Any) -> list[Any]:
    if rivals is None:
        every = [make() for name, make in detectors.CATALOG.items() if name not in _LEFT_OUT]
        rivals = [one for one in every if not (one.memory or one.base.features.is_informed)]
        rivals += _OTHER_SIZES
    listed = (
        x if isinstance(x, Iterable) and not isinstance(x, str) else [x] for x in (extra, rivals)
    )
    entrants = [to_detector(detector) for detector in itertools.chain(*listed)]
    names = [INFORMED]
    for one in entrants:
        if one.label in names:
            raise ValueError(f"extra, rivals: two are named {one.label}; give yours name=...")
        if (one.detector if isinstance(one, Model) else one).memory:
            raise ValueError(f"extra: {one.label} remembers earlier frames, and trials have none")
        names.append(one.label)
        if one.base.sender().quantizer.fixed_threshold is not None:
            raise ValueError(f"extra: {one.label} has a fixed threshold, so it cannot hold the Pfa")
    return entrants


def _require_comparable(scenario: Scenario) -> None:
    scenario.require_plain("The leaderboard compares independent trials")
    if scenario.target.name != "pfa" or scenario.pfa >= PD:
        raise ValueError(f"{scenario.target.name}: all must hold one pfa, below the Pd of {PD}")
    if scenario.places or isinstance(scenario.snr_db, tuple):
        field = "places" if scenario.places else "snr_db"
        raise ValueError(f"{field}: all users get the SNR that is searched for, so use `sweep`")


def _knows(detector: Detector) -> str:
    """What a detector must be given, beyond idle trials to set its threshold on."""
    return (detector.classifier or detector.features).knows


def _informed(scenario: Scenario) -> Any:
    """Where the band is not one fixed range, it has all of the spectrum."""
    return detectors.BandEnergy(getattr(scenario.signal, "band", (-0.5, 0.5)))


def _bound_db(scenario: Scenario) -> float:
    from scipy.optimize import brentq

    from simulator import theory

    is_ideal = (scenario.noise, scenario.receivers) == (noise.Gaussian(), Receivers())
    is_steady = scenario.channel in (channels.AWGN(), channels.LineOfSight())
    if not (is_ideal and is_steady and scenario.signal == signals.Gaussian()):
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
        row = row.isel(condition=(row["target_pfa"] == row["target_pfa"][:1].sum()).values)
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
