"""The commands. Their docstrings are their help."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from cyclopts import App, Parameter

import simulator as sim
from simulator import explorer
from simulator.cli import inputs
from simulator.cli.flags import Axes, Flags, Many
from simulator.cli.outputs import (
    PICTURES,
    check_outputs,
    draw_sweep,
    print_json,
    print_run,
    print_scan,
    print_sweep,
    print_table,
    save_picture,
)
from simulator.core.validation import suggest
from simulator.studies import leaderboards, results

app = App(
    name="coopsense",
    help="Simulate cooperative spectrum sensing. Try `coopsense run`.",
    version=sim.__version__,
    default_parameter=Parameter(negative=()),
    help_format="markdown",
    result_action="return_none",
)


@app.command(sort_key=1)
def run(
    file: Path | None = None,
    /,
    *,
    flags: Flags | None = None,
    duration_s: float = 60,
    seed: int = 0,
    device: str = "cpu",
    plot: Path | None = None,
    out: Path | None = None,
    save_model: Path | None = None,
    all_metrics: bool = False,
    json: bool = False,
) -> None:
    """Simulate a network over time, print its main metrics and plot its timeline.

    Example: `coopsense run --users 5 --snr-db -15 --detector energy --plot run.png`

    Args:
        file: A Python file that defines `scenario`. Flags override it.
        duration_s: Simulated seconds.
        seed: Fixes every number.
        device: Where torch runs, such as cuda.
        plot: The timeline (.png, .pdf, .svg) or a movie (.gif). Default: run.png, unless --json.
        out: Save the trace (.nc or .csv).
        save_model: Save the trained model (.npz).
        all_metrics: Print every metric, by its name in Python.
        json: Print every metric as JSON, and nothing else.
    """
    plot = plot or (None if json else Path("run.png"))
    check_outputs((plot, (*PICTURES, ".gif")), (out, results.SUFFIXES), (save_model, [".npz"]))
    with redirect_stdout(sys.stderr):  # the user's file may print
        scenario = (flags or Flags()).applied_to(inputs.base_scenario(file))
        result = sim.simulate(scenario, duration_s, seed, device=device)
    if out:
        sim.save(result.trace, out)
    if save_model:
        result.model.save(save_model)
    if json:
        print_json(result.metrics.as_dict())
    else:
        print_run(result, all_metrics)
    if plot and plot.suffix.lower() == ".gif":
        sim.plot.animate(result, plot)
    elif plot:
        save_picture(plot, lambda plots: plots.timeline(result))
    _report(json, plot, out, save_model)


@app.command(sort_key=2)
def sweep(
    file: Path | None = None,
    /,
    *,
    flags: Axes | None = None,
    trials: int | None = None,
    duration_s: float | None = None,
    precision: float | None = None,
    repeats: int = 1,
    drops: int = 1,
    seed: int = 0,
    jobs: int = 1,
    store: Path | None = None,
    device: str = "cpu",
    plot: Path | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Measure every combination of the values given.

    Example: `coopsense sweep --users 2 3 5 --snr-db -20 -15 -10 --detector ig-dnn energy`

    Args:
        file: A Python file that defines `scenario`. Flags override it.
        trials: Busy trials at each point, and as many idle ones. Default: 10,000.
        duration_s: Run the event simulation at each point for so many seconds, instead.
        precision: Stop each rate once its sampling error is within ± this.
        repeats: Train, calibrate and measure so many times over.
        drops: Draw places and shadowing so many times.
        seed: Fixes every number.
        jobs: Processes to use, or -1 for all cores.
        store: A folder for finished work, from which the same command resumes.
        device: Where torch runs, such as cuda.
        plot: Plot the result (.png, .pdf, .svg).
        out: Save the result (.nc or .csv).
        json: Print a JSON list with the metrics of each point, and nothing else.
    """
    check_outputs((plot, PICTURES), (out, results.SUFFIXES))
    with redirect_stdout(sys.stderr):
        scenario = inputs.base_scenario(file)
        axes = (flags or Flags()).fields(scenario)
        result = sim.sweep(
            scenario,
            trials=trials,
            duration_s=duration_s,
            precision=precision,
            repeats=repeats,
            drops=drops,
            seed=seed,
            jobs=jobs,
            store=store,
            device=device,
            **axes,
        )
    if "traffic" in axes:
        counts = [len(traffics) for traffics in axes["traffic"]]
        result = result.assign_coords(traffic=counts).rename(traffic="licensed_channels")
    if out:
        sim.save(result, out)
    if json:
        print_json(results.table(result).to_dict("records"))
    else:
        print_sweep(result)
    if plot:
        save_picture(plot, lambda plots: draw_sweep(plots, result))
    _report(json, plot, out)


@app.command(sort_key=3)
def scan(
    files: list[Path],
    /,
    *,
    samples: int | None = None,
    pfa: float = 0.01,
    detector: str | None = None,
    noise: str | None = None,
    band_hz: tuple[float, float] | None = None,
    channel_hz: float | None = None,
    free_hz: float | None = None,
    free_s: float | None = None,
    format: str | None = None,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    seed: int = 0,
    plot: Path | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Find the emissions and the free spectrum of a recording or a power log.

    Example: `coopsense scan capture.cu8 --channel-hz 25e3 --out findings.csv`

    Args:
        files: A capture or a power log, or several captures that are cooperating users.
        samples: Samples for each decision. Default: a saved model's own, else 1024.
        pfa: The false-alarm probability to hold.
        detector: A name from `coopsense list`, or a saved model (.npz), to decide on the blocks
            alone. Default: the emissions and each block's energy.
        noise: What is known to be quiet: START:STOP in samples, or another file.
        band_hz: Scan only from LOW to HIGH, in Hz.
        channel_hz: Give the occupancy of each channel of this width.
        free_hz: List the holes that are at least this wide.
        free_s: List the holes that are at least this long.
        format: For a file whose extension does not tell: cu8, cs8, cs16, cf32 or a SigMF datatype.
        sample_rate_hz: Samples per second, if the file does not tell.
        center_hz: The centre frequency in Hz, if the file does not tell.
        seed: Fixes the training of a learned detector.
        plot: The spectrogram (.png, .pdf, .svg). Default: scan.png, unless --json.
        out: Save the findings (.csv or .sigmf-meta).
        json: Print the metrics and the findings as JSON, and nothing else.
    """
    plot = plot or (None if json else Path("scan.png"))
    check_outputs((plot, PICTURES), (out, (".csv", ".sigmf-meta")))
    recording = sim.recordings.read(
        files, format=format, sample_rate_hz=sample_rate_hz, center_hz=center_hz
    )
    quiet = None
    if noise:
        stretch = inputs.stretch(noise)
        quiet = (
            recording[stretch]
            if stretch
            else sim.recordings.read(noise, format=format, sample_rate_hz=sample_rate_hz)
        )
    found = sim.scan(
        recording, samples, pfa, detector, quiet, seed, band_hz=band_hz, channel_hz=channel_hz
    )
    tables = {"found_emissions": found.emissions}
    if free_hz is not None or free_s is not None:
        tables["free"] = found.free(free_hz or 0, free_s or 0).drop(columns="snr_db")
    if channel_hz:
        tables["channels"] = found.channels
    if out:
        found.save(out)
    if json:
        records = {name: table.to_dict("records") for name, table in tables.items()}
        records["idle_stretches"] = [hole._asdict() for hole in found.holes]
        print_json(found.metrics | records)
    else:
        print_scan(found, tables)
    if plot:
        save_picture(plot, lambda plots: plots.spectrogram(found))
    _report(json, plot, out)


@app.command(sort_key=4)
def explore(
    file: Path | None = None, /, *, seed: int = 0, port: int = 0, no_browser: bool = False
) -> None:
    """Open a page on which sliders and menus redraw a scenario's plots. Ctrl+C stops it.

    It needs the extra `explore`, and only this computer can reach it.

    Args:
        file: A Python file that defines `scenario`, to start from.
        seed: Fixes every number.
        port: The port to listen on. By default any free one is taken.
        no_browser: Only print the page's address.
    """
    explorer.serve(inputs.base_scenario(file), file, seed, port, opens_browser=not no_browser)


@app.command(sort_key=5)
def leaderboard(
    file: Path | None = None,
    /,
    *,
    detector: Many[str] = None,
    condition: Many[str] = None,
    capture: Many[Path] = None,
    trials: int = 2000,
    seed: int = 0,
    jobs: int = -1,
    store: Path | None = None,
    plot: Path | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Print the SNR in dB that each detector needs for Pd 0.9 at Pfa 0.1, as Markdown tables.

    Example: `coopsense leaderboard mine.py --detector energy lmpit --condition white OFDM`

    Args:
        file: A Python file that defines your own `detector`, to add it.
        detector: Only these built-in detectors. All take several minutes.
        condition: Only these conditions, by their names in `coopsense list`.
        capture: Recordings, each of which is the signal of one more condition.
        trials: Trials at each SNR near the answer.
        seed: Fixes every number but the times.
        jobs: Processes to use, or -1 for all cores.
        store: A folder for finished work, from which the same command resumes.
        plot: Draw the first condition's SNRs against the bits in a report, in this file.
        out: Save the result (.nc or .csv).
        json: Print a JSON list with each detector in each condition, and nothing else.
    """
    check_outputs((out, results.SUFFIXES), (plot, PICTURES))
    known = leaderboards.CONDITIONS
    for name in set(condition or ()) - set(known):
        raise ValueError(f"condition: there is none named {name!r}. {suggest(name, known)}")
    conditions = {name: known[name] for name in condition or known}
    conditions |= {path.name: leaderboards.of_capture(path) for path in capture or ()}
    with redirect_stdout(sys.stderr):
        board = sim.leaderboard(
            inputs.defined_in(file, "detector") if file else (),
            rivals=detector,
            trials=trials,
            conditions=conditions,
            seed=seed,
            jobs=jobs,
            store=store,
        )
    if out:
        sim.save(board, out)
    if plot:
        save_picture(plot, lambda plots: plots.leaderboard(board))
    if json:
        print_json(results.table(board).to_dict("records"))
    else:
        print(leaderboards.markdown(board))


@app.command(name="list", sort_key=6)
def list_models() -> None:
    """List the names of the built-in models."""
    kinds: dict[str, Any] = {
        "signal": sim.signals,
        "channel": sim.channels,
        "noise": sim.noise,
        "detector": sim.detectors,
        "cooperation": sim.network,
        "policy": sim.access,
        "mac": sim.mac,
    }
    for kind, module in kinds.items():
        print_table(
            (f"--{kind}", ""),
            ((name, _summary(name, make)) for name, make in module.CATALOG.items()),
        )
    print_table(
        ("--condition", ""),
        (
            (name, repr(s).replace("detector=energy", "..."))
            for name, s in leaderboards.CONDITIONS.items()
        ),
    )


def _summary(name: str, make: Any) -> str:
    if name in sim.detectors.statistics.STATISTICS:
        make = sim.detectors.statistics.STATISTICS[name].function
    documented = getattr(make, "func", make)
    return (documented.__doc__ or type(make()).__doc__ or "").partition("\n")[0]


def _report(quietly: bool, *paths: Path | None) -> None:
    if not quietly and any(paths):
        print("Wrote", " and ".join(str(path) for path in paths if path))


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments)
    except (ValueError, OSError) as error:
        print(f"coopsense: {inputs.place_of(error)}{error}", file=sys.stderr)
        sys.exit(2)
