"""Print how time and memory grow with users, frames, cores and signals.

    python benchmarks/scaling.py

Each measurement runs in a fresh process.
"""

import multiprocessing
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from joblib.externals.loky import get_reusable_executor

import simulator as sim
from simulator.core.display import markdown_table

WORLD = sim.Scenario(signal="gaussian")


def seconds(job, *arguments, **options):
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def each_frame(frames=100_000, **fields):
    scenario = WORLD.replace(**fields)
    scenario = scenario.replace(detector=sim.train(scenario))
    best_s = min(seconds(sim.simulate, scenario, frames * scenario.frame_s) for _ in range(3))
    return f"{1e6 * best_s / frames:.1f} µs a frame"


def long_run(frames):
    took_s = seconds(lambda: sim.simulate(WORLD, frames * WORLD.frame_s).trace)
    return f"{took_s:.1f} s, {peak_mb():.0f} MB"


def long_sweep(trials):
    return f"{seconds(sim.sweep, WORLD, trials=trials):.1f} s, {peak_mb():.0f} MB"


def two_cores():
    study = {"detector": sim.train(WORLD), "snr_db": range(-20, -10), "trials": 500_000}
    one_s, two_s = (seconds(sim.sweep, WORLD, **study, jobs=jobs) for jobs in (1, 2))
    get_reusable_executor().shutdown()
    return f"{one_s:.1f} s and {two_s:.1f} s: {one_s / two_s:.2f} times"


def command(*words):
    run = [sys.executable, *words]
    best_s = min(seconds(subprocess.run, run, capture_output=True, check=True) for _ in range(3))
    return f"{best_s:.2f} s"


def recorded():
    return each_frame(
        signal=sim.recordings.from_array(
            sim.signals.OFDM().samples(np.random.default_rng(0), 1, 2 * 10**6)
        )
    )


def fresh(job, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments, **options).result()


def main():
    lossy = sim.network.Link(loss=0.3)
    rows = [
        *(
            [f"IG-DNN, {name} primary", fresh(each_frame, signal=name)]
            for name in ("gaussian", "ofdm")
        ),
        ["IG-DNN, recorded primary", fresh(recorded)],
        ["IG-DNN, 30 % of reports lost", fresh(each_frame, link=lossy)],
        *(
            [
                f"Energy, {users:,} users{name}",
                fresh(each_frame, 20_000, users=users, detector="energy", **fields),
            ]
            for name, fields in (("", {}), (", 30 % lost", {"link": lossy}))
            for users in (10, 100, 1000)
        ),
        ["Spectrum", fresh(each_frame, 20_000, signal="ofdm", detector="spectrum")],
        ["Cyclic SVM", fresh(each_frame, 1000, signal="ofdm", detector="cyclic-svm")],
        ["Subband", fresh(each_frame, 2000, signal="ofdm", detector="subband")],
        *(
            [f"Training {name}", f"{fresh(seconds, sim.train, sim.Scenario(detector=name)):.1f} s"]
            for name in ("subband", "cyclic-adaboost")
        ),
        *(
            [f"{frames:,} frames, with training and trace", fresh(long_run, frames)]
            for frames in (10**6, 10**7)
        ),
        *(
            [f"A sweep of {trials:,} trials, with training", fresh(long_sweep, trials)]
            for trials in (10**5, 10**7)
        ),
        ["A sweep with `jobs=1` and `jobs=2`", fresh(two_cores)],
        ["`import simulator`", command("-c", "import simulator")],
        ["`coopsense --help`", command("-m", "simulator", "--help")],
    ]
    print(markdown_table(["Job", "Cost"], rows))


if __name__ == "__main__":
    main()
