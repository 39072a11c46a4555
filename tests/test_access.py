"""Policies, MACs and queues, against their closed forms."""

import numpy as np
import pytest
from helpers import SMALL, tolerance
from scipy import optimize

import simulator as sim
from simulator import access, demand, mac, network, traffic

NEVER = traffic.Replay([], 1e6)
ALWAYS = traffic.Replay([(0, 1e6)], 1e6)
# Sensing takes a millionth of a frame.
IDEAL = SMALL.replace(users=1, samples=50, sample_rate_hz=1e9, perfect_sensing=True, traffic=NEVER)


@pytest.mark.parametrize(("channels", "best"), [(2, 0.65), (3, 0.693787), (4, 0.707367), (8, 0.714170)])  # fmt: skip
def test_the_myopic_policy_reaches_its_published_throughput(channels, best):
    scenario = IDEAL.replace(traffic=[traffic.Slotted(0.8, 0.2)] * channels, policy="myopic")
    # Slots are alike over a few frames.
    found = sim.simulate(scenario, 10_000).metrics.throughput
    assert found == pytest.approx(best, abs=tolerance(best, 200_000 / 3))


def test_slots_stay_on_the_frames_in_a_long_run():
    scenario = IDEAL.replace(traffic=traffic.Slotted(slot_s=0.1), frame_s=0.1)
    assert sim.simulate(scenario, 30_000).metrics.switching_frames == 0


def test_the_myopic_policy_learns_unlike_and_restless_channels():
    unlike = [traffic.Slotted(0.3, 0.1), traffic.Slotted(0.9, 0.9), traffic.Slotted(0.6, 0.3)]
    assert (
        sim.simulate(IDEAL.replace(traffic=unlike, policy="myopic"), 1000).metrics.throughput > 0.89
    )
    # Here it must stay after a busy slot, and leave after an idle one.
    restless = [traffic.Slotted(0.1, 0.9)] * 2
    assert (
        sim.simulate(IDEAL.replace(traffic=restless, policy="myopic"), 1000).metrics.throughput
        > 0.68
    )


def test_thompson_sampling_finds_the_best_channel_and_parts_the_groups():
    unlike = [traffic.Slotted(p, p) for p in (0.3, 0.8, 0.6)]
    run = sim.simulate(IDEAL.replace(traffic=unlike, policy="thompson"), 200)
    assert (run.trace["channel"] == 1).mean() > 0.95
    crowded = IDEAL.replace(users=3, traffic=[NEVER] * 3, cooperation="alone", mac=mac.Aloha(1))
    assert sim.simulate(crowded.replace(policy="thompson"), 200).metrics.throughput > 2.8
    assert sim.simulate(crowded, 10).metrics.throughput == 0


class EveryOther:
    def choices(self, rng, channels):
        while True:
            yield 0
            yield None


def test_a_sleeping_group_neither_senses_nor_sends():
    scenario = SMALL.replace(traffic=NEVER, policy=EveryOther(), perfect_sensing=True)
    metrics = sim.simulate(scenario, 10).metrics
    assert (metrics.sleeping_frames, metrics.idle_frames, metrics.undecided_frames) == (100, 100, 0)
    assert metrics.throughput == pytest.approx(0.992 / 2)
    assert sim.simulate(scenario.replace(perfect_sensing=False), 10).metrics.report_bits == 48


class Listed:
    def __init__(self, choice):
        self.choice = choice

    def choices(self, rng, channels):
        while True:
            yield self.choice


def test_each_further_look_costs_its_sensing_reports_and_hand_off():
    link = network.Link(delay_s=0.001)
    fields = {"samples": 5000, "snr_db": 0, "link": link, "handoff_s": 0.002, "pfa": 0.3}
    scenario = SMALL.replace(traffic=[ALWAYS, ALWAYS, NEVER], policy=Listed((0, 1, 2)), **fields)
    run = sim.simulate(scenario, 200)
    assert (run.metrics.busy_frames, run.metrics.idle_frames) == (8000, 4000)
    assert run.metrics.pfa == pytest.approx(0.3, abs=tolerance(0.3, 4000, 50_000))
    assert run.metrics.handoffs == 3 * 4000 - 1
    sent_s = run.trace["transmit_s"].values[1:]
    assert sent_s[sent_s > 0] == pytest.approx(0.05 - 3 * (0.005 + 0.001 + 0.002))
    assert (run.trace["channel"] == 2).all()


def test_a_later_look_sees_the_air_as_it_then_is():
    ends_between = traffic.Replay([(0, 0.005)], 0.05)
    scenario = SMALL.replace(
        samples=5000, snr_db=0, traffic=[ALWAYS, ends_between], policy=Listed((0, 1))
    )
    assert sim.simulate(scenario, 50).metrics.idle_frames == 1000


def test_looking_further_finds_a_hole_as_often_as_there_is_one():
    coins = [traffic.Slotted(0.5, 0.5)] * 4
    found = sim.simulate(IDEAL.replace(traffic=coins, policy=access.Sequential(3)), 500)
    assert found.metrics.throughput == pytest.approx(0.875, abs=tolerance(0.875, 10_000))


@pytest.mark.parametrize(
    ("choice", "cause"),
    [((0, 0), "a channel twice"), ((0, 1, 2), "leaves time to sense 2"), ((0, 5), "channel 5"), ("0", "must yield")],
)  # fmt: skip
def test_an_impossible_choice_is_refused(choice, cause):
    scenario = SMALL.replace(samples=20_000, traffic=[NEVER] * 3, policy=Listed(choice))
    with pytest.raises(ValueError, match=f"policy: .*{cause}"):
        sim.simulate(scenario, 1)


def test_a_policy_s_own_names_are_left_to_it():
    class Counting:
        actions = plan = looks = predict = (0, 0)

        def choices(self, rng, channels):
            while True:
                assert (yield 0) in (False, True)

    assert sim.simulate(IDEAL.replace(policy=Counting()), 1).metrics.throughput > 0.99


def test_a_plan_that_differs_from_the_choices_is_refused():
    class Untrue(Listed):
        def choices(self, rng, channels):
            return super().choices(rng, channels)

        def planned_channels(self, frames, channels):
            return frames % channels

    with pytest.raises(ValueError, match="policy: its `planned_channels` differs"):
        sim.check(Untrue(0))


def test_a_learner_is_told_what_got_through():
    told = []

    class Noting:
        def actions(self, rng, channels):
            while True:
                told.append((yield 0))

    returning = traffic.Replay([(0.02, 0.1)], 0.1)
    run = sim.simulate(IDEAL.replace(users=2, traffic=returning, policy=Noting()), 1)
    assert told[-2] == pytest.approx((0, False, 0.05, 0.02, 0, 0, 0), abs=1e-6)
    assert told[-1] == (0, True, 0, 0, 0, 0, 0)
    assert run.users["harm_s"][0].values == pytest.approx([0.015] * 2)


@pytest.mark.parametrize(("users", "best"), [(2, 0.5), (10, 0.387420), (100, 0.369730)])
@pytest.mark.parametrize("range_m", [None, 1000])
def test_slotted_aloha(users, best, range_m):
    scenario = IDEAL.replace(users=users, mac=mac.Aloha(1 / users, range_m), places=sim.Places())
    metrics = sim.simulate(scenario, 1000).metrics
    assert metrics.throughput == pytest.approx(best, abs=tolerance(best, 20_000))
    assert metrics.hole_utilization == pytest.approx(metrics.throughput)
    assert metrics.collision_rate == pytest.approx(1 - best, abs=tolerance(best, 10_000))


IN_A_ROW = IDEAL.replace(users=3, places=sim.Places([(0, 0), (80, 0), (160, 0)]))


def test_only_users_in_range_share_or_collide():
    shared = sim.simulate(IN_A_ROW.replace(mac=mac.Scheduled(100)), 10).metrics
    assert shared.user_throughput == pytest.approx([1 / 2, 1 / 3, 1 / 2], abs=1e-5)
    assert shared.fairness == pytest.approx((4 / 3) ** 2 / (3 * (1 / 2 + 1 / 9)))
    assert shared.hole_utilization == pytest.approx((5 / 6 + 1 + 5 / 6) / 3, abs=1e-5)
    aloha = sim.simulate(IN_A_ROW.replace(mac=mac.Aloha(0.5, 100)), 1000).metrics
    assert aloha.user_throughput == pytest.approx([0.25, 0.125, 0.25], abs=tolerance(0.25, 20_000))


def test_under_csma_users_who_cannot_hear_each_other_send_at_once():
    rng = np.random.default_rng(0)
    left = rng.random(3)
    wins = 0
    for _ in range(20_000):  # with so many slots, a backoff is a uniform number
        middle_wins = left.argmin() == 1
        wins += middle_wins
        left = np.where(
            np.array([False, True, False]) == middle_wins, rng.random(3), left - left.min()
        )
    csma = mac.CSMA(100, window=10**5, most_window=10**5, slot_s=1e-9)
    shares = sim.simulate(IN_A_ROW.replace(mac=csma), 1000).metrics.user_throughput
    middle = wins / 20_000
    assert shares == pytest.approx(
        [1 - middle, middle, 1 - middle], abs=tolerance(middle, 20_000, 20_000)
    )


@pytest.mark.parametrize("range_m", [None, 1000])
@pytest.mark.parametrize("users", [5, 20])
def test_csma_collides_as_bianchi_says(users, range_m):
    window, stages = 32, 5

    def surplus(p):
        sends = 2 / (window + 1 + p * window * sum((2 * p) ** k for k in range(stages)))
        return 1 - (1 - sends) ** (users - 1) - p

    csma = mac.CSMA(range_m, window, window * 2**stages)
    metrics = sim.simulate(IDEAL.replace(users=users, mac=csma, places=sim.Places()), 2000).metrics
    # His model is an approximation, in which a transmission also counts as a slot.
    assert metrics.collision_rate == pytest.approx(optimize.brentq(surplus, 0, 1), abs=0.02)
    assert metrics.fairness > 0.98


@pytest.mark.parametrize(("sizes", "delay_s"), [("fixed", 0.420238), ("exponential", 0.452381)])
def test_the_delay_of_packets_that_a_primary_interrupts(sizes, delay_s):
    fields = {
        "frame_s": 0.004,
        "traffic": traffic.OnOff(0.5, 1),
        "demand": demand.Poisson(2, 0.1, sizes),
    }
    metrics = sim.simulate(IDEAL.replace(**fields), 5000).metrics
    # The delay's deviation is 0.55 s, and the packets of one of 3,300 busy periods are alike.
    assert metrics.packet_delay_s == pytest.approx(delay_s, abs=3.5 * 0.55 / 1000**0.5)
    assert metrics.packets_dropped == 0
    assert metrics.throughput == pytest.approx(0.2, abs=0.01)


def test_a_queue_without_a_primary_is_m_m_1():
    scenario = IDEAL.replace(demand=demand.Poisson(50, 0.01, "exponential", 1000))
    metrics = sim.simulate(scenario, 4000).metrics
    assert metrics.packet_delay_s == pytest.approx(0.02, rel=0.03)
    assert metrics.packet_delay_p95_s == pytest.approx(0.02 * np.log(20), rel=0.04)
    short = sim.simulate(scenario.replace(demand__queue=3), 4000).metrics
    assert short.drop_rate == pytest.approx(1 / 15, abs=tolerance(1 / 15, 100_000))
    assert 0 <= short.packets_arrived - short.packets_delivered - short.packets_dropped <= 3


class OneEach:
    queue = 2

    def arrivals(self, rng, users, start_s, stop_s):
        count = users * (start_s <= 0.01 < stop_s)
        return np.arange(count), np.full(count, 0.01), np.full(count, 0.03)


def test_a_packet_resumes_and_its_energy_is_counted():
    sim.check(OneEach())
    power = mac.Consumption(sensing_w=2, sending_w=3, resting_w=0.5)
    interrupts = traffic.Replay([(0.03, 0.11)], 10)
    fields = {"sample_rate_hz": 1e4, "traffic": interrupts, "consumption": power}
    run = sim.simulate(IDEAL.replace(demand=OneEach(), **fields), 1)
    # It sends from 0.01 s, in vain from 0.03 to 0.05, and its last 0.01 s from 0.155 on.
    assert run.metrics.packet_delay_s == pytest.approx(0.155)
    assert run.metrics.packet_delay_p95_s == pytest.approx(0.155, rel=0.001)
    assert run.users["queue"][:5, 0].values.tolist() == [1, 1, 1, 0, 0]
    assert run.metrics.energy_per_packet_j == pytest.approx(2 * 0.1 + 3 * 0.05 + 0.5 * 0.85)


@pytest.mark.parametrize(("rule", "wait_s"), [("scheduled", 0), (mac.CSMA(window=1), 0), (mac.Aloha(1), 0.025)])  # fmt: skip
def test_only_aloha_makes_a_lone_packet_wait_for_the_next_frame(rule, wait_s):
    metrics = sim.simulate(IDEAL.replace(mac=rule, demand=demand.Poisson(0.5, 0.001)), 2000).metrics
    assert metrics.packet_delay_s == pytest.approx(0.001 + wait_s, rel=0.07)
    assert metrics.throughput_high < 1.2 * metrics.throughput


def test_periodic_packets_all_arrive_once():
    scenario = IDEAL.replace(users=7, demand=demand.Periodic(3, 0.001))
    metrics = sim.simulate(scenario, 900).metrics
    assert metrics.packets_arrived == metrics.packets_delivered == 7 * 3 * 900
    assert metrics.delivered_per_s == pytest.approx(21)


@pytest.mark.parametrize(
    ("arrivals", "cause"),
    [(([9], [0.5], [1]), "not among"), (([0], [-1], [1]), "from start_s"), (([0], [0.5], [0]), "above 0"), ([0.5], "three arrays")],
)  # fmt: skip
def test_faulty_arrivals_are_refused(arrivals, cause):
    class Faulty:
        def arrivals(self, rng, users, start_s, stop_s):
            return arrivals

    with pytest.raises(ValueError, match=f"demand: `arrivals` .*{cause}"):
        sim.check(Faulty())


def test_a_sweep_has_every_metric_and_resumes(tmp_path):
    primaries = [sim.Primary((0, 0), protected_m=200), sim.Primary((300, 0), 1)]
    fields = {
        "places": sim.Places(),
        "mobility": "random-waypoint",
        "cooperation": "alone",
        "mac": "aloha",
    }
    scenario = SMALL.replace(primaries=primaries, demand="poisson", **fields)
    study = {"duration_s": 30, "mac__probability": [0.1, 0.5], "store": tmp_path}
    result = sim.sweep(scenario, **study)
    for name, value in sim.simulate(scenario, 30).metrics.as_dict().items():
        np.testing.assert_allclose(result[name].sel(mac__probability=0.1), value)
    assert result["primary_harm_low"].dims == ("mac__probability", "primary")
    assert sim.sweep(scenario, **study).identical(result)
    pooled = sim.sweep(scenario, drops=3, repeats=2, **study)
    assert (pooled["packet_delay_p95_s_low"] <= pooled["packet_delay_p95_s"]).all()
    assert pooled["packet_delay_s_by_drop"].shape == (2, 3)
    sim.save(pooled, tmp_path / "result.nc")
    assert sim.load(tmp_path / "result.nc").equals(pooled)
    sim.save(pooled, tmp_path / "result.csv")
    assert len((tmp_path / "result.csv").read_text().splitlines()) == 3
