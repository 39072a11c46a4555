"""The user's own code is used in full, or refused with the cause."""

import inspect

import networkx as nx
import numpy as np
import pytest
from helpers import DIRECT, SMALL, agree, agrees, normal

import simulator as sim
from simulator import attacks, detectors, network, theory, traffic
from simulator.detectors import Custom, features, reports

TWO_CHANNELS = SMALL.replace(traffic=[traffic.OnOff(0.5, 0.2), traffic.OnOff(0.2, 0.5)])


class FirstAndAnother(detectors.VoteRule):
    def busy(self, votes):
        return (votes.values[:, 0] == 1) & (votes.values[:, 1:] == 1).any(axis=1)


@pytest.mark.parametrize("link", [{}, {"loss": 0.2}, {"bit_error_rate": 0.05}], ids=str)
def test_a_vote_rule_takes_one_small_class(link):
    from scipy.optimize import brentq

    link = network.Link(**link)

    def busy(local):
        heard = (local + link.bit_error_rate * (1 - 2 * local)) * (1 - link.loss)
        return heard * (1 - (1 - heard) ** 2) / (1 - link.loss**3)

    local_pfa = brentq(lambda local: busy(local) - 0.1, 0, 1)
    scenario = SMALL.replace(detector=detectors.Vote(FirstAndAnother()), signal="tone", link=link)
    result = sim.sweep(scenario, snr_db=-13, trials=30_000)
    assert agrees(result, "pfa", 0.1)
    assert agrees(result, "pd", busy(theory.energy_pd(-13, 400, local_pfa, signal="constant")))
    assert scenario.control.bits == 1


@pytest.mark.parametrize("k", [1, 3, "and", "majority"])
def test_counting_votes_scores_as_the_search_for_any_rule_does(k):
    rng = np.random.default_rng(0)
    powers = np.where(rng.random((500, 7)) < 0.2, np.nan, rng.integers(9, size=(500, 7)))
    powers = powers[np.isfinite(powers).sum(axis=1) >= 3]
    votes = detectors.Vote(k).features
    assert np.array_equal(votes(powers, None), detectors.VoteRule.__call__(votes, powers, None))


class LastTwo(detectors.Memory):
    def start(self, trained):
        self.before = 0.0

        def step(channel, frame, deflection):
            total, self.before = deflection + self.before, deflection
            return total

        return step


def test_a_memory_takes_one_small_class(tmp_path):
    steady = traffic.Replay([(0, 200)], 400)
    scenario = SMALL.replace(snr_db=-14, detector=LastTwo(detectors.Energy()), traffic=steady)
    run = sim.simulate(scenario, 4000)
    # Neighbouring scores share a frame, so they count for half as many.
    halved = run.metrics.as_dict() | {"busy_frames": 20_000, "idle_frames": 20_000}
    assert agrees(halved, "pfa", 0.1, DIRECT / 2)
    assert agrees(halved, "pd", theory.energy_pd(-14, 800, 0.1, users=3), DIRECT / 2)
    run.model.save(tmp_path / "own.npz")
    loaded = sim.load(tmp_path / "own.npz", LastTwo(detectors.Energy()))
    iq = sim.sample(scenario, 9)
    assert np.array_equal(loaded.score(iq), run.model.score(iq))


class CoinTosser:
    def claims(self, rng, finds_busy):
        finds_busy[:, 0] = rng.random(len(finds_busy)) < 0.5
        return finds_busy


class EveryOtherWindow:
    snr_db = 10

    def transmits(self, rng, trials):
        return np.arange(trials) % 2 == 0


def test_an_attack_takes_one_small_class():
    scenario = SMALL.replace(detector="vote-or", attack=CoinTosser())
    expected = 1 - 0.5 * 0.9 ** (2 / 3)
    assert agrees(sim.sweep(scenario), "pfa", expected)
    assert agrees(sim.simulate(scenario, 500).metrics, "pfa", expected)
    assert agrees(sim.sweep(SMALL, attack=EveryOtherWindow()), "pfa", 0.55)
    with pytest.raises(ValueError, match=r"attack: .*claimed_powers"):
        scenario.replace(detector="energy")


class ThroughTheLast:
    def layout(self, users):
        return nx.star_graph([users - 1, network.CENTER, *range(users - 1)])

    def routes(self, users):
        return [(users - 1, network.CENTER), *((user, users - 1) for user in range(users - 1))]


def test_a_way_of_cooperating_takes_one_small_class():
    assert sim.simulate(SMALL.replace(cooperation=ThroughTheLast()), 1).metrics.report_bits == 160


class Counting:
    def __init__(self):
        self.idle = [0, 0]

    def choices(self, rng, channels):
        while True:
            channel = int(np.argmax(self.idle + 30 * rng.random(2)))
            self.idle[channel] += not (yield channel)


def test_each_run_gets_a_fresh_copy_of_the_policy():
    scenario = TWO_CHANNELS.replace(policy=Counting())
    alone = sim.sweep(scenario, snr_db=[0], duration_s=20)
    assert sim.sweep(scenario, snr_db=[-2, -1, 0], duration_s=20).sel(snr_db=[0]).equals(alone)
    assert scenario.policy.idle == [0, 0]


class Scaled(reports.Power):
    def __init__(self, gain):
        self.gain = gain

    def __call__(self, observation):
        return self.gain * observation.powers


def test_plain_subclasses_with_other_attributes_do_not_share_a_result():
    both = [detectors.Detector(features.Mean(Scaled(gain)), name=str(gain)) for gain in (2, 1)]
    assert agrees(sim.sweep(SMALL, detector=both), "pfa", 0.1)


def test_reports_come_in_the_users_order_in_calibration_too():
    first = Custom(lambda powers: powers[:, 0], on="powers")
    scenario = SMALL.replace(snr_db=[-6, -20, -20], link=network.Link(loss=0.3), pd=0.7)
    assert agrees(sim.sweep(scenario, detector=first, trials=30_000), "pd", 0.7, held=0.7)


def model(**methods):
    return type("Own", (), methods)()


def forever(value):
    while True:
        yield value


def ones(self, rng, *shape):
    return np.ones(shape)


def running_mean(powers):
    return np.convolve(powers.mean(axis=1), np.ones(10) / 10)[: len(powers)]


REFUSED = {
    "a running mean": ("detector", Custom(running_mean, "powers"), "other rows"),
    "batch norm": ("detector", Custom(lambda p: p[:, 0] / p.mean(), "powers"), "other rows"),
    "a rule that is not monotone": (
        "detector",
        detectors.Vote(type("Odd", (detectors.VoteRule,), {"busy": lambda _, v: v.values.sum(axis=1) == 1})()),
        "turned this rule's verdict to idle",
    ),
    "an attack without effect": ("attack", model(probability=0.5), "attack: must"),
    "only a layout": ("cooperation", model(layout=lambda _, users: None), "`routes`"),
    "a user left out": ("cooperation", model(layout=lambda _, users: None, routes=lambda _, users: [(0, "center")]), "once for each user"),
    "half a channel": ("policy", model(choices=lambda _, rng, channels: forever(0.5)), "one channel's number"),
    "choices in a list": ("policy", model(choices=lambda _, rng, channels: [0, 1]), "a generator"),
    "periods without a state": ("traffic", model(periods=lambda _, rng: forever(1.0)), "must yield"),
    "a loud signal": ("signal", model(samples=lambda _, rng, trials, samples: 2**0.5 * normal(rng, trials, samples)), r"signal: its mean power is 2\b"),
    "a loud channel": ("channel", model(gains=lambda _, rng, trials, users: 2**0.5 * normal(rng, trials, users)), r"channel: its mean power is 2\b"),
    "a loud filter": ("channel", model(apply=lambda _, rng, x, users, timing: np.stack([x + np.roll(x, 1, 1)] * users, 1)), r"channel: its mean power is 2\b"),
    "NaN gains": ("channel", model(gains=lambda _, rng, *shape: np.where(rng.random(shape) < 0.1, np.nan, 1)), "`gains` returned NaN"),
    "one energy": ("signal", model(samples=lambda _, rng, trials, samples: np.ones((trials, samples)), energies=lambda _, rng, trials, edges, real: np.full((trials, 1), 400)), "`energies` must return shape"),
    "unseeded noise": ("noise", model(samples=lambda _, rng, trials, users, samples: normal(np.random.default_rng(), trials, users, samples)), "no seed could fix"),
}  # fmt: skip


@pytest.mark.parametrize("case", REFUSED)
@pytest.mark.parametrize("detector", ["vote", "ig-fcm"])
def test_a_model_that_would_mislead_is_refused(case, detector):
    field, own, cause = REFUSED[case]
    for use in (sim.sweep, sim.simulate, sim.check):
        with pytest.raises(ValueError, match=cause):
            use(TWO_CHANNELS.replace(**{"detector": detector, field: own}))


def test_a_rare_nan_is_refused_when_it_comes():
    rare = model(gains=lambda _, rng, *shape: np.where(rng.random(shape) < 2e-6, np.nan, 1))
    with pytest.raises(ValueError, match="`gains` returned NaN"):
        sim.sweep(SMALL, detector="vote", channel=rare, trials=10**6)


def test_a_stated_power_is_used_as_it_is():
    loud = model(gains=lambda _, rng, *shape: np.full(shape, 2**0.5), mean_power=2)
    doubled = sim.sweep(SMALL, snr_db=-13)
    assert agree(sim.sweep(SMALL, channel=loud, snr_db=-13 - 3.0103), doubled, "pd")


def test_heavy_tailed_fading_of_power_1_is_not_refused():
    sigma = 12 * np.log(10) / 20
    shadowed = model(gains=lambda _, rng, *shape: rng.lognormal(-(sigma**2), sigma, shape))
    assert 0.1 < sim.sweep(SMALL, channel=shadowed, trials=1000)["pd"] < 0.9


MODULES = [sim.signals, sim.channels, sim.noise, traffic, sim.access, attacks, network]


@pytest.mark.parametrize(
    "built_in",
    [make for module in MODULES for make in module.CATALOG.values() if isinstance(make, type)],
    ids=lambda cls: f"{cls.__module__.split('.')[1]}.{cls.__name__}",
)
def test_a_built_in_model_passes_the_checks_of_an_own_one(built_in):
    calls = []
    name = next(n for n in ("samples", "gains", "apply", "periods", "choices", "claims", "transmits", "layout", "actions", "groups", "arrivals", "start") if hasattr(built_in, n))  # fmt: skip

    def counted(self, *arguments):
        calls.append(name)
        return getattr(built_in, name)(self, *arguments)

    counted.__signature__ = inspect.signature(getattr(built_in, name))
    wide = sim.Scenario(sample_rate_hz=6e6) if built_in is sim.signals.ATSC else None
    sim.check(type("Own", (built_in,), {name: counted})(), wide)
    assert calls or built_in is network.Centralized


def test_check_finds_a_model_s_role_or_says_that_it_has_none():
    with pytest.raises(ValueError, match="policy: "):
        sim.check(REFUSED["half a channel"][1])
    with pytest.raises(ValueError, match="other rows"):
        sim.check(Custom(running_mean, "powers"))
    with pytest.raises(ValueError, match=r"detectors\.Custom"):
        sim.check(running_mean)
    with pytest.raises(ValueError, match="is no signal, noise"):
        sim.check(model(gain=ones))
