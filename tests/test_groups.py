"""Users alone, in clusters and among neighbours."""

import io

import numpy as np
import pytest
from helpers import DIRECT, SAMPLED, SMALL, agrees, tolerance
from PIL import Image

import simulator as sim
from simulator import access, attacks, detectors, mobility, network, theory, traffic
from simulator.events import log

BRISK = SMALL.replace(traffic=traffic.OnOff(0.2, 0.3), snr_db=-12)
FLAT = sim.Places(exponent=0, shadowing_db=0, area_m=1000)


def shares(run, busy):
    """Each group's share of busy verdicts in its decided windows of that state, and their count."""
    trace = run.trace
    counted = (trace["busy"] == busy) & trace["decided"] & ~trace["switched"]
    count = counted.sum("time").values
    return (trace["decision"] & counted).sum("time").values / count, count


@pytest.mark.parametrize(("cooperation", "size"), [("alone", 1), (network.Clusters(3), 4), (network.Neighbours(1e4), 12)])  # fmt: skip
def test_a_group_detects_as_that_many_users_do(cooperation, size):
    run = sim.simulate(BRISK.replace(users=12, places=FLAT, cooperation=cooperation), 300)
    pd = sim.sweep(BRISK, users=size, trials=50_000)["pd"].item()
    assert agrees(run.metrics, "pd", pd)
    assert agrees(run.metrics, "pfa", 0.1)
    assert run.trace["reports"].values.min() == size
    assert run.metrics.report_bits == 12 * 32


def test_users_alone_have_their_own_noise_and_the_closed_form():
    run = sim.simulate(BRISK.replace(users=20, cooperation="alone"), 500)
    assert agrees(run.metrics, "pd", theory.energy_pd(-12, 400, 0.1))
    idle = run.trace["score"].values[~(run.trace["busy"] | run.trace["switched"]).values[:, 0]]
    assert abs(np.corrcoef(idle.T) - np.eye(20)).max() < 4.5 / len(idle) ** 0.5


def test_clusters_are_the_crowds_that_users_start_in():
    rng = np.random.default_rng(0)
    crowd = rng.permutation(np.arange(30) % 3)
    users_m = 1000 * np.exp(2j * np.pi * crowd / 3)[:, None].view(float) + rng.normal(
        0, 100, (30, 2)
    )
    groups = network.Clusters(3).groups(30, users_m)
    assert len(set(zip(crowd, groups, strict=True))) == 3
    assert sorted(np.bincount(network.Clusters(7).groups(30, users_m))) == [4] * 5 + [5] * 2


FAULTY = network.Link(loss=0.2, bit_error_rate=0.002)
CASES = {
    "votes on a faulty link": {"detector": "vote", "link": FAULTY},
    "levels, censored": {"detector": detectors.Fused(bits=2, censor=0.5), "link": FAULTY},
    "covariances with failures": {"detector": "mme", "failures": network.Failures(0.1, 0.02)},
    "a classifier": {"detector": detectors.Learned(detectors.features.Geodesic(2), "k-means", trials=500)},
    "samples": {"detector": "anderson-darling", "noise": "coloured"},
    "moving and hopping": {"mobility": mobility.RandomWaypoint(30), "traffic": [BRISK.traffic] * 2, "policy": "myopic"},
}  # fmt: skip


@pytest.mark.parametrize(
    "cooperation", [network.Clusters(2), network.Neighbours(600, most=4)], ids=str
)
@pytest.mark.parametrize("name", CASES)
def test_every_group_holds_its_pfa(name, cooperation):
    scenario = BRISK.replace(
        users=7, samples=40, places=FLAT, cooperation=cooperation, **CASES[name]
    )
    run = sim.simulate(scenario, 150, seed=2)
    pfa, count = shares(run, busy=False)
    calibration = SAMPLED if name == "samples" else DIRECT / 3
    assert (abs(pfa - 0.1) < 1.15 * np.array([tolerance(0.1, n, calibration) for n in count])).all()


def test_groups_on_different_links_each_hold_their_pfa():
    link = network.Link(bit_error_rate=(0, 0, 0, 0.1, 0.1, 0.1), loss=(0.5, 0, 0, 0, 0, 0))
    scenario = BRISK.replace(users=6, detector="vote", link=link, cooperation=network.Clusters(2))
    run = sim.simulate(scenario, 1000)
    pfa, count = shares(run, busy=False)
    assert pfa == pytest.approx([0.1] * 2, abs=tolerance(0.1, count.min(), DIRECT))
    assert run.trace["reports"].mean("time").values == pytest.approx([2.5, 3], abs=0.02)


@pytest.mark.parametrize("cooperation", [network.Clusters(2), network.Neighbours(10)], ids=str)
@pytest.mark.parametrize("detector", ["vote-or", "energy", detectors.Fused(bits=3)], ids=str)
def test_a_liar_misleads_only_its_own_group(cooperation, detector):
    places = sim.Places([(0, 0), (900, 0), (1, 0), (901, 0)], exponent=0, shadowing_db=0)
    fields = {"detector": detector, "attack": attacks.Liars((3,), "busy"), "places": places}
    run = sim.simulate(BRISK.replace(users=4, cooperation=cooperation, **fields), 200)
    idle = ~run.users["busy"]
    pfa = ((run.users["decision"] & idle).sum("time") / idle.sum("time")).values
    assert pfa[[0, 2]] == pytest.approx([0.1] * 2, abs=tolerance(0.1, 2400))
    assert pfa[[1, 3]].min() > 0.45


def test_each_cluster_finds_its_own_liar():
    reputation = detectors.Reputation(detectors.Vote(), memory_frames=1000)
    scenario = BRISK.replace(
        users=10, cooperation=network.Clusters(2), attack=attacks.Liars((1, 8))
    )
    plain, trusting = (
        sim.simulate(scenario.replace(detector=x), 400) for x in ("vote", reputation)
    )
    assert shares(plain, busy=False)[0].min() > 0.18
    assert shares(trusting, busy=False)[0] == pytest.approx([0.1] * 2, abs=0.025)


@pytest.mark.parametrize(
    "cooperation",
    [network.Clusters(2), pytest.param(network.Neighbours(50), marks=pytest.mark.slow)],
    ids=str,
)
def test_a_memory_holds_the_pfa_of_each_group_however_strong_its_primary(cooperation):
    primaries = [sim.Primary((0, 0), traffic=traffic.OnOff(0.5, 0.5), snr_db=-15)]
    places = sim.Places([(x, 0) for x in (500, 520, 1000, 1100)], shadowing_db=0)
    scenario = SMALL.replace(users=4, places=places, primaries=primaries, cooperation=cooperation)
    plain, tracked = (
        sim.simulate(scenario.replace(detector=x), 400) for x in ("energy", "tracked-energy")
    )
    pfa, count = shares(tracked, busy=False)
    # Tracked scores are alike over about four frames.
    assert abs(pfa - 0.1).max() < tolerance(0.1, count.min() / 4, DIRECT / 4)
    assert shares(tracked, busy=True)[0][-1] > shares(plain, busy=True)[0][-1] + tolerance(
        0.3, count.min() / 8
    )


class Split:
    """Each group keeps to one channel, or sleeps, by its own draw."""

    def choices(self, rng, channels):
        while True:
            yield [0, 1, None][rng.integers(3)]


def test_neighbours_hear_only_those_in_range_on_their_channel():
    fields = {
        "traffic": [BRISK.traffic] * 2,
        "mobility": mobility.GaussMarkov(40),
        "policy": Split(),
    }
    run = sim.simulate(
        BRISK.replace(users=9, places=FLAT, cooperation=network.Neighbours(400), **fields), 60
    )
    points = (run.users["x_m"] + 1j * run.users["y_m"]).values
    channel = run.users["channel"].values
    is_heard = (abs(points[:, None] - points[..., None]) <= 400) & (
        channel[:, None] == channel[..., None]
    )
    assert (run.trace["reports"].values == is_heard.sum(axis=2) * (channel >= 0)).all()


class OddAndEven:
    def largest(self, users):
        return (users + 1) // 2

    def groups(self, users, positions_m):
        return np.arange(users) % 2


def test_a_grouping_of_ones_own():
    sim.check(OddAndEven())
    run = sim.simulate(BRISK.replace(users=5, cooperation=OddAndEven()), 5)
    assert run.users["group"].values.tolist() == [0, 1, 0, 1, 0]
    assert run.trace["reports"][0].values.tolist() == [3, 2]


def test_a_window_is_the_same_whichever_way_it_comes_to_be_sensed():
    class InTurn(access.RoundRobin):  # the same choices, but not known ahead
        def choices(self, rng, channels):
            return super().choices(rng, channels)

    fields = {"traffic": [BRISK.traffic] * 20, "link": FAULTY, "cooperation": network.Clusters(2)}
    for detector in ("energy", "mme"):
        scenario = BRISK.replace(users=7, detector=detector, channel="rayleigh", **fields)
        planned, asked = (
            sim.simulate(scenario.replace(policy=x), 80) for x in ("round-robin", InTurn())
        )
        assert asked.trace.drop_attrs().equals(planned.trace.drop_attrs())


def test_a_longer_run_begins_as_a_shorter_one():
    fields = {
        "mobility": "random-waypoint",
        "demand": "poisson",
        "mac": "csma",
        "cooperation": "alone",
    }
    short, long = (sim.simulate(BRISK.replace(places=FLAT, **fields), x) for x in (20, 90))
    assert long.users.isel(time=slice(400)).drop_attrs().equals(short.users.drop_attrs())


def test_a_large_record_is_thinned_and_says_so(monkeypatch):
    scenario = BRISK.replace(users=40, places=FLAT, cooperation="alone", mobility="gauss-markov", demand="poisson")  # fmt: skip
    whole = sim.simulate(scenario, 100)
    monkeypatch.setattr(log, "MOST_CELLS", 12_000)
    thinned = sim.simulate(scenario, 100)
    for name in ("users", "trace"):
        with pytest.warns(UserWarning, match=f"run.{name} is thinned to one frame in 7"):
            table = getattr(thinned, name)
        assert table.attrs["every_frames"] == 7
        assert table.drop_attrs().equals(
            getattr(whole, name).isel(time=slice(None, None, 7)).drop_attrs()
        )
    np.testing.assert_equal(thinned.metrics.as_dict(), whole.metrics.as_dict())


@pytest.mark.parametrize(
    "cooperation", ["centralized", network.Clusters(2), network.Neighbours(400)], ids=str
)
def test_the_pictures_of_a_network(cooperation):
    on, off = traffic.Replay([(0, 1)], 2), traffic.Replay([], 2)
    primaries = [sim.Primary((0, 0), 0, on, 300), sim.Primary((200, 0), 1, off, 100)]
    fields = {"primaries": primaries, "mobility": mobility.RandomWaypoint(90), "demand": "poisson"}
    run = sim.simulate(
        SMALL.replace(users=9, places=FLAT, cooperation=cooperation, policy=Split(), **fields), 4
    )
    for time_s, middle in ((None, 1.5), (0.5, 1), (1.5, 2)):
        free = sim.plot.hole_map(run, time_s=time_s).images[0].get_array()
        assert (free[120, 120], free[0, 0]) == (middle, 2)
    states, queues = (ax.images[0].get_array().T for ax in sim.plot.user_timelines(run).axes[:2])
    assert (queues == run.users["queue"]).all()
    assert ((states == 0) == (run.users["channel"] < 0)).all()
    assert ((states == 5) == (run.users["harm_s"] > 0)).all()
    assert len(sim.plot.network_map(run).patches) == 2
    assert len(sim.plot.timeline(run).axes) == 5
    assert sim.plot.channel_use(run).get_xlim() == (0, 4)
    assert Image.open(io.BytesIO(sim.plot.animate(run, frames=3).gif)).n_frames == 3
