"""Print how long a GPU takes beside one CPU core, and what each of them measures.

python benchmarks/devices.py [DEVICE]
"""

import sys
import time

import numpy as np

import simulator as sim
from simulator.core.display import markdown_table

CURVE_DB = range(-22, -11)
WORLD = sim.Scenario(signal="ofdm", channel="rayleigh")
IMPULSIVE = WORLD.replace(noise="impulsive")
SHORT = sim.Scenario(users=1, samples=128, signal="single-carrier", detector="detectnet")
CURVES = {
    "white noise": (WORLD, 10_000),
    "impulsive noise": (IMPULSIVE, 10_000),
    "coloured noise": (WORLD.replace(noise="coloured"), 10_000),
    "impulsive noise, 50,000 samples": (IMPULSIVE.replace(samples=50_000), 1000),
    "impulsive noise and TDL": (IMPULSIVE.replace(channel=sim.channels.TDL(doppler_hz=50)), 2000),
    "a converter of 3 bits": (WORLD.replace(receivers=sim.Receivers(bits=3)), 4000),
    "`Subband`": (WORLD.replace(detector="subband"), 2000),
    "cyclic AdaBoost": (WORLD.replace(detector="cyclic-adaboost"), 670),
}
"""Each with its trials."""


def timed(job, *arguments, **settings):
    start = time.perf_counter()
    result = job(*arguments, **settings)
    return time.perf_counter() - start, result


def curve(scenario, trials, device, snr_db=CURVE_DB):
    """The µs for a trial at one SNR, and the mean Pd over the curve."""
    settings = {"snr_db": snr_db, "device": device, "progress": False}
    sim.sweep(scenario, trials=100, **settings)  # loads the kernels
    runs = [timed(sim.sweep, scenario, trials=trials, seed=seed, **settings) for seed in (1, 2)]
    seconds = min(seconds for seconds, _ in runs)
    return 1e6 * seconds / (trials * len(snr_db)), np.mean([x["pd"] for _, x in runs])


def row(name, unit, on_cpu, on_device):
    times = [f"{on_cpu[0]:.1f} {unit}", f"{on_device[0]:.1f} {unit}"]
    rates = f"{on_cpu[1]:.3f} and {on_device[1]:.3f}"
    cells = [name, *times, f"{on_cpu[0] / on_device[0]:.1f}", rates]
    print(*cells, sep="; ", file=sys.stderr)
    return cells


def rows(devices):
    for name, (scenario, trials) in CURVES.items():
        trained = scenario.replace(detector=sim.train(scenario, device=devices[1]).frozen())
        yield row(f"a curve, {name}", "µs", *(curve(trained, trials, x) for x in devices))
    for scenario in (WORLD.replace(detector="subband"), sim.Scenario(detector="cnn-lstm"), SHORT):
        scenario = scenario.replace(snr_db=-6 if scenario is SHORT else -20)
        measured = []
        for device in devices:
            seconds, model = timed(sim.train, scenario, seed=3, device=device)
            run = sim.simulate(scenario.replace(detector=model), 600, device=device)
            measured.append((seconds, run.metrics.pd))
        yield row(f"training {model.label}", "s", *measured)
    trained = SHORT.replace(detector=model.frozen())
    curves = (curve(trained, 2000, device, range(-12, -1)) for device in devices)
    yield row("a curve, DetectNet", "µs", *curves)


if __name__ == "__main__":
    devices = ("cpu", sys.argv[1] if sys.argv[1:] else "cuda")
    print(markdown_table(["Job", "CPU", "GPU", "Times faster", "Pd on each"], list(rows(devices))))
