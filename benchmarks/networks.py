"""Print what large networks and the environments cost, beside their yardsticks, on one thread.

    python benchmarks/networks.py [--baseline FILE.py]

A baseline file of your own may stand in for conventional.py. Its `network()` returns the seconds
that a frame takes.
"""

import argparse
import runpy
import time
from functools import partial

import conventional
import gymnasium
import numpy as np

import simulator as sim
from simulator import access, demand, mac, mobility, network, traffic
from simulator.core.devices import one_thread
from simulator.core.display import markdown_table

ROUNDS = 5
ENVIRONMENT = "simulator.envs:coopsense/Access-v0"
ENERGY = sim.Scenario(detector="energy")


def moving(users, **fields):
    """Clusters of ten, four users to a square kilometre, and 16 primaries on 16 channels."""
    area_m = 500 * users**0.5
    places_m = area_m * (np.random.default_rng(0).random((16, 2)) - 0.5)
    return sim.Scenario(
        users=users,
        detector="vote",
        places=sim.Places(area_m=area_m),
        primaries=[
            sim.Primary(tuple(place_m), channel, protected_m=1500)
            for channel, place_m in enumerate(places_m)
        ],
        mobility=mobility.RandomWaypoint(speed_mps=1.5),
        cooperation=network.Clusters(users // 10),
        mac=mac.Aloha(probability=0.1, range_m=500),
        demand=demand.Poisson(packets_per_s=2, airtime_s=0.1),
        **fields,
    )


def seconds_each(job, count):
    start = time.perf_counter()
    job(count)
    return (time.perf_counter() - start) / count


def frame(scenario, frames):
    return partial(seconds_each, lambda n: sim.simulate(scenario, n * scenario.frame_s), frames)


def step(env, steps):
    """With its resets."""
    copies = getattr(env, "num_envs", 1)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]

    def play(count):
        env.reset(seed=0)
        for number in range(count // copies):
            _, _, has_failed, has_ended, _ = env.step(actions[number % 1000])
            if copies == 1 and (has_failed or has_ended):
                env.reset()

    return partial(seconds_each, play, steps * copies)


def jobs(conventional_frame):
    """(name, our seconds for a unit, the yardstick's name and seconds, the highest ratio)."""
    theirs = ("a conventional frame", conventional_frame, 1 / 20)
    yield "100 moving users", frame(moving(100), 12_000), *theirs
    yield "the same with `Myopic`", frame(moving(100, policy=access.Myopic()), 12_000), *theirs
    hundred = ("100 users", frame(moving(100), 12_000))
    yield "1,000 moving users", frame(moving(1000), 2400), *hundred, None
    yield "10,000 moving users", frame(moving(10_000), 600), *hundred, None
    for detector in ("energy", "ig-dnn"):
        one = sim.Scenario(detector=detector)
        for policy in ("fixed", "round-robin", "bandit"):
            many = one.replace(traffic=[traffic.OnOff()] * 64, policy=policy)
            name = f"{detector}, 64 channels, {policy}"
            yield name, frame(many, 100_000), "one channel", frame(one, 100_000), None
    cart_pole = ("a CartPole step", step(gymnasium.make("CartPole-v1"), 20_000))
    scenario = ENERGY.replace(traffic=[traffic.OnOff()] * 3)
    yield "a step", step(gymnasium.make(ENVIRONMENT, scenario=scenario), 12_000), *cart_pole, 5
    for copies in (16, 64, 256, 1024):
        envs = gymnasium.make_vec(ENVIRONMENT, copies, scenario=scenario)
        yield f"a vector step, for each of {copies:,}", step(envs, 1200), *cart_pole, 1 / 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a file that stands in for conventional.py")
    file = parser.parse_args().baseline
    own = partial(seconds_each, lambda count: conventional.simulate(count, 5, 5000), 200)
    rows = []
    with one_thread(torch=True):
        for name, ours, yardstick, theirs, most in jobs(
            runpy.run_path(file)["network"] if file else own
        ):
            cost, scale = 1e6 * np.min([(ours(), theirs()) for _ in range(ROUNDS)], axis=0)
            verdict = f"{cost / scale:.3g}" + " (missed)" * int(bool(most) and cost > most * scale)
            rows.append([name, f"{cost:,.1f}", f"{yardstick}, {scale:,.1f}", verdict, most or ""])
    print(markdown_table(["Job", "µs", "Yardstick, µs", "Ratio", "Target"], rows))


if __name__ == "__main__":
    main()
