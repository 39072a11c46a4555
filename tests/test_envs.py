"""The environments, against their libraries' own checks and against `simulate`."""

import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import released
from gymnasium.utils.env_checker import check_env
from helpers import DIRECT, SMALL, tolerance
from pettingzoo.test import parallel_api_test, parallel_seed_test

import simulator as sim
from simulator import attacks, demand, detectors, mac, network, traffic

NAME = "simulator.envs:coopsense/Access-v0"
HOPPING = SMALL.replace(traffic=[traffic.OnOff(0.2, 0.3)] * 3)
PRIMARIES = [sim.Primary((100 * x, 0), x % 3, traffic.OnOff(0.2, 0.3), 200) for x in range(4)]
MOVING = SMALL.replace(users=6, primaries=PRIMARIES, places=sim.Places(), mobility="random-waypoint", mac=mac.Aloha(0.5, 200), demand=demand.Poisson(9))  # fmt: skip


class Wandering:
    def choices(self, rng, channels):
        while True:
            choice = rng.integers(channels + 1)
            yield None if choice == channels else choice


def actions_of(run):
    """During a hand-off, any action will do."""
    channels = run.trace["channel"].values.astype(int)
    ahead = channels.copy()
    for frame in range(len(channels) - 2, -1, -1):
        ahead[frame] = np.where(channels[frame] == -1, ahead[frame + 1], channels[frame])
    return np.where(ahead < 0, run.scenario.channels, ahead)


def test_gymnasium_accepts_it():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(NAME, scenario=MOVING).unwrapped)


def test_pettingzoo_accepts_it():
    clusters = MOVING.replace(cooperation=network.Clusters(3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(sim.envs.parallel_env(clusters, duration_s=2), num_cycles=100)
        parallel_seed_test(lambda: sim.envs.parallel_env(clusters))


@pytest.mark.parametrize(
    "scenario",
    [
        HOPPING,
        HOPPING.replace(policy="myopic", detector="reputation", link=network.Link(loss=0.3)),
        HOPPING.replace(policy=Wandering(), detector="vote", attack=attacks.Liars(probability=0.5)),
        HOPPING.replace(detector="tracked-energy"),
        HOPPING.replace(policy="bandit", handoff_s=0.07, noise="impulsive", samples=40),
        MOVING.replace(policy="thompson", detector="mme"),
    ],
)
def test_the_same_actions_give_the_same_trace_as_simulate(scenario):
    run = sim.simulate(scenario, 30, seed=4)
    env = gymnasium.make(NAME, scenario=scenario, duration_s=30)
    env.reset(seed=4)
    steps = [env.step(action) for action in actions_of(run)]
    assert [step[3] for step in steps] == [False] * 599 + [True]
    played = env.unwrapped.last_run()
    last = slice(-3)  # a hand-off that the run's end cuts short hides its channel
    assert played.trace.isel(time=last).equals(run.trace.isel(time=last))
    assert played.users.isel(time=last).equals(run.users.isel(time=last))
    assert np.mean([step[1] for step in steps]) == pytest.approx(played.metrics.throughput)


@pytest.mark.parametrize("cooperation", [network.Clusters(4), network.Neighbours(200)], ids=str)
def test_so_do_those_of_several_agents(cooperation):
    scenario = MOVING.replace(cooperation=cooperation, policy=Wandering())
    run = sim.simulate(scenario, 20, seed=4)
    env = sim.envs.parallel_env(scenario, duration_s=20)
    env.reset(seed=4)
    for actions in actions_of(run):
        env.step(dict(zip(env.agents, actions, strict=True)))
    assert not env.agents
    assert env.last_run().trace.equals(run.trace)
    assert env.last_run().metrics == run.metrics


class Smoothed(detectors.Memory):
    def start(self, trained):
        levels = {}

        def step(channel, frame, deflection):
            levels[channel] = 0.7 * levels.get(channel, 0) + deflection
            return levels[channel]

        return step


class Steered(Smoothed):
    steering_gain = 0.7


def leaves_when_busy(frame, channel, busy):
    return (channel + busy) % 3


def leaves_when_idle(frame, channel, busy):
    return (channel + (not busy)) % 3


def changes_its_mind(frame, channel, busy):
    return (leaves_when_busy if frame < 2000 else leaves_when_idle)(frame, channel, busy)


def stays_on_the_last(frame, channel, busy):
    return 2


def naps(frame, channel, busy):
    return frame % 2


UNEVEN = [traffic.OnOff(2, 0.5), traffic.OnOff(0.3, 0.3), traffic.OnOff(1, 4)]
TRACKED = SMALL.replace(detector="tracked-energy", snr_db=-13, traffic=UNEVEN)


@pytest.mark.parametrize(
    ("fields", "agent"),
    [
        ({}, leaves_when_busy),
        ({}, changes_its_mind),
        ({}, stays_on_the_last),
        ({"pd": 0.9}, leaves_when_busy),
        ({"traffic": traffic.OnOff(0.5, 2), "snr_db": -9}, naps),
        ({"detector": Steered(detectors.Energy())}, leaves_when_idle),
        ({"detector": "reputation"}, leaves_when_idle),
    ],
)
def test_a_memory_holds_its_target_however_the_agent_hops_or_sleeps(fields, agent):
    env = sim.envs.Access(TRACKED.replace(**fields), duration_s=500)
    env.reset(seed=1)
    action = 0
    busy = False
    for frame in range(10_000):
        action = agent(frame, action, busy)
        seen, *_ = env.step(action)
        busy = seen[action] < 0
    metrics = env.last_run().metrics
    name, rate = ("pd", 0.9) if "pd" in fields else ("pfa", 0.1)
    frames = metrics.busy_frames if "pd" in fields else metrics.idle_frames
    assert getattr(metrics, name) == pytest.approx(rate, abs=tolerance(rate, frames, DIRECT))


def test_a_memory_that_cannot_hold_its_target_is_refused_unless_it_is_frozen():
    scenario = HOPPING.replace(detector=Smoothed(detectors.Energy()))
    with pytest.raises(ValueError, match="holds only under the policy"):
        sim.envs.Access(scenario)
    frozen = scenario.replace(detector=sim.train(scenario).frozen())
    run = sim.simulate(frozen.replace(policy=Wandering()), 10, seed=1)
    env = sim.envs.Access(frozen, duration_s=10)
    env.reset(seed=1)
    for action in actions_of(run):
        env.step(action)
    assert env.last_run().trace.equals(run.trace)


def test_a_saved_tracker_is_refused_only_if_it_has_no_steering(tmp_path):
    model = sim.train(TRACKED, seed=1)
    model.save(tmp_path / "tracked.npz")
    iq = sim.sample(TRACKED, 50)
    assert np.array_equal(sim.load(tmp_path / "tracked.npz").score(iq), model.score(iq))
    sim.envs.Access(TRACKED.replace(detector=tmp_path / "tracked.npz")).reset(seed=1)
    old = Path(__file__).parent / "data" / "format-1" / "kinds" / "tracked-mme.npz"
    with pytest.raises(ValueError, match="train anew"):
        sim.envs.Access(released.scenario("tracked-mme").replace(detector=old)).reset(seed=1)


def test_copies_are_independent_and_each_is_the_scenario():
    slotted = SMALL.replace(traffic=[traffic.Slotted(0.8, 0.2)] * 3, snr_db=5, pfa=1e-4)
    envs = gymnasium.make_vec(NAME, 100, scenario=slotted, duration_s=50)
    assert isinstance(envs, sim.envs.VectorAccess)
    seen, _ = envs.reset(seed=1)
    rewards = []
    for _ in range(1000):
        seen, reward, _, truncated, _ = envs.step(seen[:, :3].argmax(axis=1))
        rewards.append(reward / 0.992)
    assert truncated.all() and seen in envs.observation_space
    assert np.mean(rewards) == pytest.approx(0.693787, abs=tolerance(0.69, 100_000 / 3))
    assert np.mean(rewards, axis=1).var() == pytest.approx(0.69 * 0.31 / 100, rel=0.3)
    seen, reward, _, truncated, _ = envs.step(np.zeros(100, int))
    assert not (seen.any() or reward.any() or truncated.any())


def test_copies_have_their_own_queues():
    fields = {
        "demand": demand.Poisson(5, 0.02),
        "mac": "csma",
        "failures": network.Failures(1, 0.2),
    }
    scenario = HOPPING.replace(policy="fixed", **fields)
    envs = gymnasium.make_vec(
        NAME, 30, scenario=scenario, reward=lambda outcome, harm_s: outcome.delivered
    )
    envs.reset(seed=0)
    delivered = np.sum([envs.step(np.zeros(30, int))[1] for _ in range(1200)], axis=0)
    expected = sim.simulate(scenario, 1800).metrics.delivered_per_s
    assert delivered.mean() / 60 == pytest.approx(expected, rel=0.04)
    assert delivered.std() > 0


def test_the_observation_holds_the_verdict_and_not_the_truth():
    deaf = HOPPING.replace(snr_db=-100, pfa=0.5)
    env = gymnasium.make(NAME, scenario=deaf, duration_s=10)
    env.reset(seed=0)
    seen = np.array([env.step(1)[0] for _ in range(200)])
    assert ((seen[:, 1] < 0) == env.unwrapped.last_run().trace["decision"]).all()
    assert not seen[:, [0, 2]].any()


def test_episodes_differ_and_repeat_from_their_seed():
    def episodes():
        env = gymnasium.make(NAME, scenario=MOVING, duration_s=2)
        env.reset(seed=5)
        for _ in range(2):
            yield (
                [env.step(0)[1] for _ in range(40)],
                env.unwrapped.last_run().drop.users_m.tolist(),
            )
            env.reset()

    first, second = episodes()
    assert first[0] != second[0] and first[1] != second[1]
    assert list(episodes()) == [first, second]


def test_reward_and_observation_can_be_replaced_and_an_agent_be_a_policy():
    def last_verdict(outcome):
        return np.column_stack([outcome.channel, outcome.busy])

    def act(seen):
        return int(max(seen[0], 0) + seen[1]) % 3

    own = {"reward": lambda outcome, harm_s: -harm_s, "observation": last_verdict}
    env = gymnasium.make(NAME, scenario=HOPPING, duration_s=20, **own)
    seen, _ = env.reset(seed=2)
    total = 0
    for _ in range(400):
        seen, reward, *_ = env.step(act(seen))
        total += reward
    run = sim.simulate(HOPPING.replace(policy=sim.envs.Agent(act, last_verdict)), 20, seed=2)
    assert env.unwrapped.last_run().trace.equals(run.trace)
    assert total == pytest.approx(-run.trace["collision_s"].sum()) and total < 0


def test_a_stable_baselines_model_can_be_a_policy():
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", gymnasium.make(NAME, scenario=HOPPING), n_steps=64, seed=0).learn(64)
    run = sim.simulate(HOPPING.replace(policy=sim.envs.Agent(model)), 2)
    first = model.predict(np.zeros(5, np.float32), deterministic=True)[0]
    assert run.trace["channel"][0] == [0, 1, 2, -2][first]


def test_misuse_is_named():
    with pytest.raises(ValueError, match="parallel_env"):
        gymnasium.make(NAME, scenario=HOPPING.replace(cooperation="alone"))
    env = sim.envs.Access(HOPPING, reward=lambda outcome, harm_s: 1.0)
    with pytest.raises(ValueError, match="call reset first"):
        env.step(0)
    env.reset()
    for action in (4, -1, 0.5):
        with pytest.raises(ValueError, match="action: must be a whole number from 0 to 3"):
            env.step(action)
    with pytest.raises(ValueError, match="reward: it must return shape"):
        env.step(0)
