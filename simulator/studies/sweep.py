"""`sweep`: check every point, train what they need, run them, and label the result."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from simulator.core.devices import CPU, check_device
from simulator.core.files import FilePath
from simulator.core.parallel import check_jobs
from simulator.core.progress import showing_progress
from simulator.core.randomness import Streams
from simulator.core.validation import Count, Rate, checked
from simulator.detectors.calibration import LEVELS
from simulator.events.clock import frames_in
from simulator.learning.store import Store
from simulator.learning.workers import Workers
from simulator.sampling.sampler import Sampler
from simulator.scenario import Scenario
from simulator.scenario.assembly import in_any_drop, request
from simulator.studies import cases, monte_carlo, over_time, provenance
from simulator.studies.grid import MAX_POINTS, Grid, Scenarios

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
    device: Any = CPU,
    progress: bool = True,
    **axes: Any,
) -> xarray.Dataset:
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
        **axes: A list of values for any field of the scenario, or one value that overrides it. A
            field of a field is named with two underscores, as in `link__loss`.

    Returns:
        A Dataset with a dimension for each axis, and `pd`, `pfa` and the rest as variables.

    Example:
        >>> result = sweep(Scenario(), snr_db=[-20, -15], detector=["energy", "mme"], trials=1000)
        >>> result["pd"].dims
        ('snr_db', 'detector')
    """
    if duration_s is not None and (trials is not None or precision is not None):
        raise ValueError(
            "duration_s: give it for runs over time, or trials and precision for Monte Carlo"
        )
    precision = checked("precision", precision, Rate | None)
    target_pd = checked("target_pd", target_pd, Rate)
    if trials is None:
        trials = _MOST_FOR_PRECISION if precision else DEFAULT_TRIALS
    trials = checked("trials", trials, Annotated[Count, Field(le=10**12)])
    repeats = checked("repeats", repeats, Count)
    drops = checked("drops", drops, Count)
    seed = Streams(seed).seed
    grid = Grid.of(scenario, axes, partial(check_point, duration_s=duration_s, drops=drops))
    grid.refuse_idle_axes(over_time=duration_s is not None)
    if len(grid.points) * repeats * drops > MAX_POINTS:
        raise ValueError(f"repeats, drops: with them, a sweep is limited to {MAX_POINTS:,} points")
    workers = Workers(check_jobs(jobs), Store(store), check_device(device))
    settings: dict[str, Any] = {"repeats": repeats, "drops": drops, "target_pd": target_pd}
    with showing_progress(progress):
        points = cases.prepare(grid.points, seed, workers, repeats, drops)
        if duration_s is None:
            rows = monte_carlo.measure(points, trials, precision, target_pd, workers)
            settings |= {"trials": trials, "precision": precision}
        else:
            rows = over_time.measure(points, duration_s, target_pd, workers)
            settings |= {"duration_s": float(duration_s)}
    _warn_of_silence(rows)
    described = grid.bases if "scenario" in grid.coordinates else grid.bases[0]
    settings |= {"device": workers.device, "axes": list(grid.coordinates)}
    return _dataset(grid, rows).assign_attrs(provenance.attributes(described, seed, **settings))


def check_point(scenario: Scenario, duration_s: float | None, drops: int) -> None:
    """Refuse now what training or sampling would refuse later."""
    if duration_s is None:
        scenario.require_plain("Use duration_s (--duration-s) instead of trials")
    plain = scenario.stand_in
    request(plain, Streams(0), in_any_drop(plain)).check()
    Sampler(plain.world, scenario.detector.base.needs, Streams(0)).chunk  # noqa: B018
    if drops > 1 and not scenario.places:
        raise ValueError("drops: there is nothing to redraw without places=Places(...)")
    if duration_s is not None:
        frames_in(duration_s, scenario.frame_s)
    elif scenario.untrained.memory:
        raise ValueError(
            f"detector: {scenario.detector.label} remembers earlier frames, so independent "
            "trials cannot measure it. Use duration_s (--duration-s) instead of trials"
        )


def _warn_of_silence(rows: list[dict[str, Any]]) -> None:
    silent = sum(np.isnan(row["pd"]) and np.isnan(row["pfa"]) for row in rows)
    if silent:
        warnings.warn(
            f"{silent} of {len(rows)} points had no decided frame, so their rates are NaN: look at "
            "the link's loss, deadline and bit errors, which lose any report that is not quantised",
            stacklevel=3,
        )


def _dataset(grid: Grid, rows: list[dict[str, Any]]) -> xarray.Dataset:
    import xarray

    # A variable cannot share its name with an axis, and the measured rate is the one users select.
    coordinates: dict[str, Any] = {
        f"target_{name}" if name in ("pd", "pfa") else name: values
        for name, values in grid.coordinates.items()
    }
    axes = list(coordinates)
    variables = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if not np.ndim(values[0]):
            variables[name] = (axes, np.reshape(values, grid.shape))
            continue
        padded = np.full((len(rows), max(map(len, values))), np.nan)
        for place, value in enumerate(values):
            padded[place, : len(value)] = value
        inner = _inner_dimension(name)
        variables[name] = ([*axes, inner], padded.reshape(*grid.shape, -1))
        coordinates[inner] = LEVELS if inner == "level" else np.arange(padded.shape[1])
    return xarray.Dataset(variables, coordinates).assign(_levels(grid, axes))


def _levels(grid: Grid, axes: list[str]) -> dict[str, Any]:
    """With a noise figure, each point's level in the units that are not an axis."""
    points = grid.points
    has_one = (isinstance(x.snr_db, float) and not x.primaries for x in points)
    if any(point.noise_figure_db is None for point in points) or not all(has_one):
        return {}
    snr_db = np.reshape([point.snr_db for point in points], grid.shape)
    noise_dbm = np.reshape([point.noise_dbm for point in points], grid.shape)
    levels = {"snr_db": snr_db, "noise_dbm": noise_dbm, "received_dbm": snr_db + noise_dbm}
    return {name: (axes, values) for name, values in levels.items() if name not in axes}


def _inner_dimension(variable: str) -> str:
    if variable.startswith("roc_"):
        return "level"
    if variable.startswith("primary_harm"):
        return "primary"
    fixed = {"user_throughput": "user", "channel_utilization": "licensed_channel"}
    return fixed.get(variable) or variable.split("_by_")[1]
