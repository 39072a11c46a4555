"""Print coopsense's speed beside the conventional stack's, measured in turn on one thread.

    python benchmarks/speed.py [--baseline FILE.py]

A baseline file of your own may stand in for conventional.py. It defines `sweep`, `network` and
`sweep_impulsive` of (users, samples), and `fam` of (samples), each returning seconds for a unit.
"""

import argparse
import runpy
import time
from functools import partial

import conventional
import numpy as np

import simulator as sim
from simulator.core.devices import one_thread
from simulator.core.display import markdown_table

ROUNDS = 5
SIZES = [(2, 5000), (3, 7000), (5, 5000), (5, 50_000), (8, 5000), (16, 5000)]
WORLD = sim.Scenario(signal="gaussian", channel="rayleigh", snr_db=-15, frame_s=0.1)
CURVE_DB = range(-22, -11)
MOVING = {
    "multipath": {"channel": "multipath"},
    "Doppler": {"channel": sim.channels.Rayleigh(doppler_hz=50)},
    "frequency offsets": {"receivers": sim.Receivers(frequency_offset_hz=200)},
    "timing offsets": {"receivers": sim.Receivers(timing_offset_samples=2)},
}
CURVES = [
    ("white noise, flat channel", {}, 200, 10_000),
    ("impulsive noise", {"noise": "impulsive"}, 25, 1000),
    ("coloured noise", {"noise": "coloured"}, 25, 1000),
    *((name, fields, 25, 1000) for name, fields in MOVING.items()),
    ("a converter of 3 bits", {"receivers": sim.Receivers(bits=3)}, 6, 320),
    ("`Subband`", {"detector": "subband"}, 4, 400),
    ("cyclic AdaBoost", {"detector": "cyclic-adaboost"}, 0.75, 100),
]
"""(name, fields, target, trials at each SNR)."""


def seconds_each(job, count):
    start = time.perf_counter()
    job(count)
    return (time.perf_counter() - start) / count


def timed(job, count):
    return lambda *sizes: seconds_each(lambda n: job(n, *sizes), count)


def trained(**fields):
    scenario = WORLD.replace(**fields)
    return scenario.replace(detector=sim.train(scenario))


def sweep(scenario, count):
    sim.sweep(scenario, trials=count // 2, progress=False)


def curve(scenario, count):
    """A unit is a busy trial at one SNR. The curve's idle trials are part of its cost."""
    sim.sweep(scenario, snr_db=CURVE_DB, trials=count // len(CURVE_DB), progress=False)


def simulate(scenario, count):
    sim.simulate(scenario, count * scenario.frame_s)


def jobs(baseline):
    """(name, target, their seconds for a unit, our job, how many units of it to time)."""
    for name, fields, target, trials in CURVES:
        ours = partial(curve, trained(signal="ofdm", **fields))
        theirs = partial(baseline["sweep"], 5, 5000)
        yield f"a curve, {name}", target, theirs, ours, trials * len(CURVE_DB)
    for name, fields in MOVING.items():
        ours = partial(simulate, trained(signal="ofdm", **fields))
        yield f"`simulate`, {name}", 10, partial(baseline["network"], 5, 5000), ours, 2000
    for users, samples in SIZES:
        scenario, size = (
            trained(users=users, samples=samples),
            f"{users} users, {samples:,} samples",
        )
        targets = (100, 50) if users <= 5 else (50, 50) if users <= 8 else (20, 20)
        for job, theirs, target in zip(
            (sweep, simulate), ("sweep", "network"), targets, strict=True
        ):
            name = f"`{job.__name__}`, IG-DNN, {size}"
            yield (
                name,
                target,
                partial(baseline[theirs], users, samples),
                partial(job, scenario),
                400_000 // users,
            )
    impulsive = trained(detector="mme", noise="impulsive")
    theirs = partial(baseline["sweep_impulsive"], 5, 5000)
    yield "`sweep`, MME, impulsive noise, 5 users", 3, theirs, partial(sweep, impulsive), 2000
    for samples in (2048, 6000, 32_768):
        iq = conventional.gaussian(np.random.default_rng(0), (40, samples))
        name = f"`cyclic.profile`, {samples:,} samples"
        yield (
            name,
            10,
            partial(baseline["fam"], samples),
            lambda _, iq=iq: sim.cyclic.profile(iq),
            40,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a file that stands in for conventional.py")
    file = parser.parse_args().baseline
    baseline = (
        runpy.run_path(file)
        if file
        else {
            "sweep": timed(conventional.sweep, 120),
            "network": timed(conventional.simulate, 200),
            "sweep_impulsive": timed(partial(conventional.sweep, impulsive=True), 200),
            "fam": timed(conventional.profile, 5),
        }
    )
    rows = []
    with one_thread(torch=True):
        for name, target, theirs, ours, count in jobs(baseline):
            rounds = [(theirs(), seconds_each(ours, count)) for _ in range(ROUNDS)]
            slow, fast = 1e6 * np.min(rounds, axis=0)
            verdict = f"{slow / fast:.3g}" if slow / fast < 1000 else f"{slow / fast:,.0f}"
            rows.append(
                [
                    name,
                    f"{slow:,.0f}",
                    f"{fast:,.1f}",
                    verdict + " (missed)" * int(slow < target * fast),
                    target,
                ]
            )
    print(
        markdown_table(["Job", "Conventional, µs", "coopsense, µs", "Times faster", "Target"], rows)
    )


if __name__ == "__main__":
    main()
