"""Print how often each kind of 95 % interval covers a value that is known in closed form.

python benchmarks/intervals.py [SEEDS]
"""

import sys
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, stats

import simulator as sim
from simulator import channels, demand, mac, network, theory, traffic
from simulator.core.display import markdown_table

WORLD = sim.Scenario(users=3, samples=400, snr_db=-12, signal="gaussian", detector="energy")
ALONE = WORLD.replace(users=1, samples=16, snr_db=3)
SHADOWED = ALONE.replace(places=sim.Places(users_m=[(0, 0)], shadowing_db=4))
RATES = ("pd", "pfa", "hole_utilization", "interference", "throughput", "outage")
NETWORK_RATES = ("pd", "pfa", "throughput", "primary_harm", "collision_rate", "fairness")
PACKET_RATES = (
    "packet_delay_s",
    "packet_delay_p95_s",
    "delivered_per_s",
    "drop_rate",
    "energy_per_packet_j",
)
NEVER = traffic.Replay([], 1e6)
# Sensing takes next to no time.
IDEAL = WORLD.replace(users=1, samples=50, sample_rate_hz=1e9, perfect_sensing=True, traffic=NEVER)


class Study(NamedTuple):
    measure: object
    """From a seed to a result."""
    truth: dict


def pd_of(scenario, **changes):
    sizes = {"snr_db": scenario.snr_db, "samples": scenario.samples, "pfa": scenario.pfa}
    return theory.energy_pd(**{**sizes, "users": scenario.users, **changes})


def over_time(scenario, pd, silent=0.0):
    """Every share under `OnOff(2, 3)`. The center says busy in the `silent` share of frames."""
    utilization, interference = theory.on_off_access(
        1 - (1 - pd) * (1 - silent),
        1 - 0.9 * (1 - silent),
        mean_busy_s=2,
        mean_idle_s=3,
        frame_s=scenario.frame_s,
        sensing_s=scenario.sensing_s,
    )
    channel_count = len(scenario.traffics)
    return {
        "pd": pd,
        "pfa": 0.1,
        "hole_utilization": utilization / channel_count,
        "interference": interference / channel_count,
        "throughput": 0.6 * utilization,
    }


def with_failures(failures):
    chances = stats.binom.pmf([1, 2, 3], 3, failures.availability)
    pd = np.average([pd_of(WORLD, users=users) for users in (1, 2, 3)], weights=chances)
    return over_time(WORLD, pd, silent=1 - chances.sum())


def shadowed_pd(pfa=0.1):
    shadows_db = 4 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    return pd_of(ALONE, snr_db=3 + shadows_db, pfa=pfa).mean()


def in_recorded_noise(seed):
    idle = np.random.default_rng(seed).normal(scale=0.5**0.5, size=2 * 3 * 16 * 200).view(complex)
    return sim.sweep(ALONE, noise=sim.recordings.from_array(idle), trials=2000, seed=seed)


def swept(scenario, **options):
    return lambda seed: sim.sweep(scenario, seed=seed, **options)


def studies():
    plain = {"pd": pd_of(WORLD), "pfa": 0.1}
    strong = WORLD.replace(snr_db=-8.5)
    needed_db = optimize.brentq(lambda snr_db: pd_of(ALONE, snr_db=snr_db) - 0.9, -20, 20)
    shadowed = {"pd": shadowed_pd(), "pfa": 0.1, "outage": stats.norm.cdf((needed_db - 3) / 4)}
    held = {"pfa": optimize.brentq(lambda pfa: shadowed_pd(pfa) - 0.9, 0.001, 0.9)}
    faded = over_time(ALONE, pd_of(ALONE, channel="rayleigh"))
    hopping = WORLD.replace(traffic=[traffic.OnOff()] * 2)
    slow, quick = network.Failures(), network.Failures(3, 1)
    found = {
        "30 trials": Study(swept(WORLD, trials=30), plain),
        "200 trials, Pd 0.99": Study(swept(strong, trials=200), {"pd": pd_of(strong)}),
        "100,000 trials": Study(swept(WORLD, trials=100_000), plain),
        "10 repeats of 20,000 trials": Study(swept(WORLD, trials=20_000, repeats=10), plain),
        "recorded noise for 200 decisions": Study(in_recorded_noise, {"pfa": 0.1}),
        "5 drops": Study(swept(SHADOWED, trials=1000, drops=5), shadowed),
        "20 drops": Study(swept(SHADOWED, trials=1000, drops=20), shadowed),
        "300 drops": Study(swept(SHADOWED, trials=4000, drops=300), shadowed),
        "Pd held over drops": Study(swept(SHADOWED, pd=0.9, trials=50_000), held),
    }
    for seconds in (10, 60, 2000):
        run = partial(swept, duration_s=seconds)
        for name, scenario in (("", WORLD), (", Pd 0.99", strong), (", two channels", hopping)):
            truth = over_time(scenario, pd_of(scenario))
            found[f"{seconds:,} s{name}"] = Study(run(scenario), truth)
    truth = over_time(WORLD, pd_of(WORLD))
    found["50 repeats of 10 s"] = Study(swept(WORLD, duration_s=10, repeats=50), truth)
    truth = over_time(SHADOWED, shadowed_pd()) | shadowed
    found["5 drops of 60 s"] = Study(swept(SHADOWED, duration_s=60, drops=5), truth)
    for failures, seconds in ((slow, 60), (quick, 2000)):
        name = f"{seconds:,} s, users up for {failures.mean_up_s:g} s at a time"
        run = swept(WORLD, failures=failures, duration_s=seconds)
        found[name] = Study(run, with_failures(failures))
    for doppler_hz, seconds in ((0, 60), (0.01, 60), (0.1, 60), (2, 2000)):
        run = swept(ALONE, channel=channels.Rayleigh(doppler_hz), duration_s=seconds)
        found[f"{seconds:,} s, Doppler {doppler_hz:g} Hz"] = Study(run, faded)
    tracked = swept(WORLD, detector="tracked-energy", duration_s=60)
    found["60 s, `Tracked`"] = Study(tracked, {"pfa": 0.1})
    return found


def network_studies():
    """Three users alone in a row, of whom the outer two cannot collide, and then moving users."""
    places = sim.Places([(0, 0), (80, 0), (160, 0)], exponent=0, shadowing_db=0)
    row = WORLD.replace(places=places, cooperation="alone", mac=mac.Aloha(0.5, range_m=100))
    sends = 0.5 * 0.9
    shares = sends * (1 - sends) ** np.array([1, 2, 1])
    free = {
        "pfa": 0.1,
        "throughput": 0.992 * shares.sum(),
        "collision_rate": 1 - shares.sum() / (3 * sends),
        "fairness": shares.mean() ** 2 / np.mean(shares**2),
    }
    harm = over_time(WORLD, pd_of(WORLD))["interference"]
    moving = ALONE.replace(users=4, cooperation="alone", channel="rayleigh")
    moving = moving.replace(places=sim.Places(exponent=0, shadowing_db=0), mobility="gauss-markov")
    found = {}
    for seconds in (10, 600):
        run = partial(swept, duration_s=seconds)
        found[f"ALOHA, {seconds} s"] = Study(run(row.replace(traffic=NEVER)), free)
        found[f"one primary, {seconds} s"] = Study(run(WORLD), {"primary_harm": harm})
        faded = {"pd": pd_of(ALONE, channel="rayleigh"), "pfa": 0.1}
        found[f"walking in fading, {seconds} s"] = Study(run(moving), faded)
    return found


def packet_studies():
    """An M/M/1 queue at half load, the same with room for three, and one that a primary halts."""
    endless = IDEAL.replace(demand=demand.Poisson(5, 0.1, "exponential", queue=1000))
    power = endless.consumption
    of_endless = {
        "packet_delay_s": 0.2,
        "packet_delay_p95_s": 0.2 * np.log(20),
        "delivered_per_s": 5,
        "energy_per_packet_j": (power.sending_w + power.resting_w) / 2 / 5,
    }
    of_short = {"drop_rate": 1 / 15, "delivered_per_s": 14 / 3, "packet_delay_s": 11 / 70}
    halted = IDEAL.replace(
        frame_s=0.004, traffic=traffic.OnOff(0.5, 1), demand=demand.Poisson(2, 0.1)
    )
    of_halted = {"packet_delay_s": 0.420238, "delivered_per_s": 2}
    found = {}
    for seconds in (30, 600):
        run = partial(swept, duration_s=seconds)
        found[f"M/M/1, {seconds} s"] = Study(run(endless), of_endless)
        found[f"M/M/1/3, {seconds} s"] = Study(run(endless.replace(demand__queue=3)), of_short)
        found[f"with a primary, {seconds} s"] = Study(run(halted), of_halted)
    return found


def coverage(study, seeds):
    """For each rate, the share of the seeds whose interval covers it, of those that have one."""
    hits = {name: [] for name in study.truth}
    for seed in range(seeds):
        result = study.measure(seed)
        for name, value in study.truth.items():
            if not np.isnan(result[name]):
                hits[name].append(bool(result[f"{name}_low"] <= value <= result[f"{name}_high"]))
    return {name: np.mean(covered) for name, covered in hits.items()}


def print_coverage(every, rates, seeds):
    shares = Parallel(n_jobs=-1)(delayed(coverage)(study, seeds) for study in every.values())
    rows = [
        [name, *(f"{100 * found[rate]:.0f}" if rate in found else "" for rate in rates)]
        for name, found in zip(every, shares, strict=True)
    ]
    print(markdown_table(["Study", *(f"`{rate}`" for rate in rates)], rows), end="\n\n")


def main(seeds=500):
    print_coverage(studies(), RATES, seeds)
    print_coverage(network_studies(), NETWORK_RATES, seeds)
    print_coverage(packet_studies(), PACKET_RATES, seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
