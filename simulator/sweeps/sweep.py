"""`sweep`: check every point, train what they need, run them, and label the result."""

import itertools
import warnings
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from simulator import provenance
from simulator.clock import frames_in
from simulator.core.devices import CPU, check_device
from simulator.core.files import FilePath
from simulator.core.identity import Fingerprints
from simulator.core.models import Count, Rate, checked
from simulator.core.progress import showing_progress
from simulator.core.randomness import Streams
from simulator.detectors.calibration import LEVELS
from simulator.readying import check_trainable, ready
from simulator.sampling import Sampler
from simulator.scenario import Scenario
from simulator.store import Store
from simulator.sweeps import monte_carlo, over_time
from simulator.sweeps.cases import Case, Workplace
from simulator.sweeps.grid import MAX_POINTS, Grid, Scenarios
from simulator.workers import check_jobs

if TYPE_CHECKING:
    import xarray

DEFAULT_TRIALS = 10_000
_MOST_FOR_PRECISION = 10**8


def sweep(
    scenario: Scenarios,
    *,
    trials: int | None = None,
    duration_s: float | None = None,
    seed: int = 0,
    repeats: int = 1,
    drops: int = 1,
    target_pd: float = 0.9,
    precision: float | None = None,
    jobs: Any = 1,
    store: FilePath | None = None,
    device: str = CPU,
    progress: bool = True,
    **axes: Any,
) -> "xarray.Dataset":
    """Measure every combination of the `axes`: lists of values for any fields of the scenario.

    Args:
        scenario: One, or a list or dict of them, which becomes the axis "scenario".
        trials: Busy trials at each point, and as many idle ones. The default is 10,000.
        duration_s: Run the event simulation at each point instead.
        seed: Fixes every number, whatever `jobs` is and whichever other points are asked for.
        repeats: Train, calibrate and measure so many times over.
        drops: Draw places and shadowing so many times.
        target_pd: `outage` is the share of drops whose Pd is below this.
        precision: Stop each rate once its sampling error is within ± this, or at `trials`.
        jobs: A count of processes, -1 for all cores, or a Dask client.
        store: A folder for finished work, from which the same call resumes.
        device: Where torch runs, such as "cuda".
        progress: Show a bar for long work.
    """
    if duration_s is not None and (trials is not None or precision is not None):
        raise ValueError(
            "duration_s: give it for runs over time, or trials and precision for Monte Carlo"
        )
    precision, target_pd = (
        checked("precision", precision, Rate | None),
        checked("target_pd", target_pd, Rate),
    )
    if trials is None:
        trials = _MOST_FOR_PRECISION if precision else DEFAULT_TRIALS
    trials = checked("trials", trials, Annotated[Count, Field(le=10**12)])
    repeats, drops = checked("repeats", repeats, Count), checked("drops", drops, Count)
    Streams(seed)
    grid = Grid.of(scenario, axes, partial(_check, duration_s=duration_s, drops=drops))
    if len(grid.points) * repeats * drops > MAX_POINTS:
        raise ValueError(f"repeats, drops: with them, a sweep is limited to {MAX_POINTS:,} points")
    place = Workplace(check_jobs(jobs), Store(store), check_device(device), Fingerprints())
    settings: dict[str, Any] = {"repeats": repeats, "drops": drops, "target_pd": target_pd}
    shape = (len(grid.points), repeats, drops)
    with showing_progress(progress):
        cases = _cases(grid, int(seed), repeats, drops, place)
        if duration_s is None:
            tallies = monte_carlo.tally_all(cases, trials, precision, place)
            points = zip(grid.points, np.reshape(tallies, (*shape, 2, -1)), strict=True)
            rows = [monte_carlo.summarize(point, counts, target_pd) for point, counts in points]
            settings |= {"trials": trials, "precision": precision}
        else:
            runs = np.array(over_time.run_all(cases, duration_s, place), object).reshape(shape)
            rows = [over_time.summarize(own, target_pd) for own in runs]
            settings |= {"duration_s": float(duration_s)}
    if silent := sum(np.isnan(row["pd"]) and np.isnan(row["pfa"]) for row in rows):
        warnings.warn(
            f"{silent} of {len(rows)} points had no decided frame, so their rates are NaN: look at "
            "the link's loss, deadline and bit errors, which lose any report longer than a vote",
            stacklevel=2,
        )
    described = grid.bases if "scenario" in grid.coordinates else grid.bases[0]
    settings |= {"device": device, "axes": list(grid.coordinates)}
    return _dataset(grid, rows).assign_attrs(provenance.attributes(described, seed, **settings))


def _cases(grid: Grid, seed: int, repeats: int, drops: int, place: Workplace) -> list[Case]:
    others = (int(Streams(seed).rng("repeat", n).integers(2**63)) for n in range(1, repeats))
    wanted = list(itertools.product(grid.points, [seed, *others], range(drops)))
    models = ready(wanted, place.device, place.store, place.jobs, place.identify)
    return [
        Case(point, model, own_seed, drop)
        for (point, own_seed, drop), model in zip(wanted, models, strict=True)
    ]


def _check(scenario: Scenario, duration_s: float | None, drops: int) -> None:
    check_trainable(scenario)
    Sampler(scenario, scenario.needs, Streams(0), True).chunk  # noqa: B018
    if drops > 1 and not scenario.places:
        raise ValueError("drops: there is nothing to redraw without places=Places(...)")
    if duration_s is not None:
        frames_in(scenario, duration_s)
    elif scenario.untrained is not scenario.untrained.base:
        raise ValueError(
            f"detector: {scenario.detector.label} remembers earlier frames, so independent "
            "trials cannot measure it. Use duration_s instead of trials"
        )


def _dataset(grid: Grid, rows: list[dict[str, Any]]) -> "xarray.Dataset":
    import xarray

    # A variable cannot share its name with an axis, and the measured rate is the one users select.
    coordinates = {
        f"target_{k}" if k in ("pd", "pfa") else k: v for k, v in grid.coordinates.items()
    }
    axes, variables = list(coordinates), {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if not np.ndim(values[0]):
            variables[name] = (axes, np.reshape(values, grid.shape))
            continue
        inner = _inner_dimension(name)
        longest = max(map(len, values))
        padded = [
            np.pad(np.asarray(v, float), (0, longest - len(v)), constant_values=np.nan)
            for v in values
        ]
        variables[name] = ([*axes, inner], np.reshape(padded, (*grid.shape, longest)))
        coordinates[inner] = LEVELS if inner == "level" else np.arange(longest)  # type: ignore[assignment]
    return xarray.Dataset(variables, coordinates)


def _inner_dimension(variable: str) -> str:
    fixed = {"user_throughput": "user", "channel_utilization": "licensed_channel"}
    return (
        "level" if variable.startswith("roc_") else fixed.get(variable) or variable.split("_by_")[1]
    )
