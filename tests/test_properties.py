"""What must hold in any scenario, on seeded random combinations of all its fields.

Set COOPSENSE_CASES to try more combinations than the usual 16.
"""

import dataclasses
import os
import random

import numpy as np
import pytest
from helpers import DIRECT, SAMPLED, agree, agrees, values_of

import simulator as sim
from simulator import (
    access,
    attacks,
    channels,
    demand,
    detectors,
    mac,
    mobility,
    network,
    noise,
    signals,
    traffic,
)
from simulator.core.randomness import Streams
from simulator.learning.workers import RECENT_MODELS

SEEDS = range(int(os.environ.get("COOPSENSE_CASES", 16)))
TRIALS = 3000
BRISK = traffic.OnOff(0.2, 0.3)


def choices(rng, users):
    """The values to draw from for every field. The first is the plain one."""
    unequal = tuple(rng.uniform(-16, -4) for _ in range(users))
    learned = detectors.Learned(detectors.features.Geodesic(2), "k-means", trials=500)
    soft = [detectors.Fused(bits=2), detectors.Fused(bits=3, censor=0.5, rule="median"), detectors.Vote(local="anderson-darling"), detectors.Informed("mrc"), detectors.Informed("chair-varshney"), detectors.Spectrum(8), detectors.CyclicPrefix(8, 2)]  # fmt: skip
    return {
        "users": [users],
        "snr_db": [rng.uniform(-12, -6), unequal, sim.Uniform(-14, -4)],
        "samples": [48, 33, 80],
        "sample_rate_hz": [1e6, 2e5],
        "frame_s": [0.05, 0.02],
        "signal": ["gaussian", "ofdm", "tone", "am", "pilot", "microphone", signals.ExactPower("ofdm"), signals.SingleCarrier("qpsk", 4, 0.35), signals.Mix(["single-carrier", "pilot"]), signals.Shifted("ofdm", sim.Uniform(0.1, 0.3))],
        "channel": ["awgn", "rayleigh", "rician", "nakagami", "multipath", channels.Rayleigh(300), channels.TDL("D", 1e-6), channels.LineOfSight(3)],
        "noise": ["gaussian", noise.Gaussian(1), noise.Gaussian(1, common=True), noise.WorstCase(0.1), noise.Impulsive(0.02, 10), "coloured"],
        "traffic": [BRISK, [BRISK, traffic.Replay([(0, 0.31)], 0.7)]],
        "detector": ["energy", "vote", "vote-or", "mme", "lmpit", "max-eigenvalue", "anderson-darling", "matched-filter", learned, detectors.Custom(lambda p: p.max(axis=1), "powers"), *soft],
        "pfa": [0.1, 0.05, 0.3],
        "pd": [None, 0.8],
        "own_boundary": [False, True],
        "real_samples": [False, True],
        "train_snr_db": [None, (-10, 0)],
        "places": [None, sim.Places(shadowing_db=3), sim.Places(path_loss=network.UMa(), shadowing_db=3)],
        "receivers": [sim.Receivers(), sim.Receivers(3000), sim.Receivers(0, 2.5), sim.Receivers(dc_offset_db=-10, bits=4)],
        "link": [network.Link(), network.Link(loss=0.3), network.Link(bit_error_rate=1e-3), network.Link(rate_bps=32_000, deadline_s=0.002), network.Link(loss=(0.2, *[0] * (users - 1)), snr_db=20)],
        "cooperation": ["centralized", network.Relayed("line"), network.Consensus(rounds=2)],
        "failures": [None, network.Failures(0.03, 0.01)],
        "attack": [None, attacks.Liars(1, claim_db=0.5), attacks.Emulator(0.2), [attacks.Liars(1, "idle", 0.5, 0.5, (0.2, 0.1)), attacks.Emulator(0.1)]],
        "train_under_attack": [False, True],
        "policy": ["round-robin", access.Bandit(), "fixed"],
        "handoff_s": [0, 0.003, 0.06],
        "mac": ["scheduled", mac.Aloha(0.4), "csma"],
        "demand": [None, demand.Poisson(5, 0.02, "exponential", 3), demand.Periodic(9, 0.004)],
        "consumption": [mac.Consumption(), mac.Consumption(1, 2, 0)],
        "carrier_hz": [600e6, 60e9],
        "noise_figure_db": [5, None],
        "received_dbm": [None, None, -120],
        "transmit_dbm": [None, None, 7],
    }  # fmt: skip


def network_choices(rng, users):
    """Those of the fields that only runs over time can have."""
    primaries = [sim.Primary(traffic=BRISK), sim.Primary(traffic=traffic.OnOff(0.1, 0.9), signal="tone", snr_db=-3), sim.Primary(channel=1, traffic=BRISK)]  # fmt: skip
    placed = [dataclasses.replace(one, position_m=(200 * n, 100), protected_m=250) for n, one in enumerate(primaries)]  # fmt: skip
    return {
        "places": [
            sim.Places(shadowing_db=3, reference_m=200),
            sim.Places(reference_m=200, path_loss="umi"),
        ],
        "primaries": [None, primaries, placed],
        "mobility": [None, mobility.RandomWaypoint(20), mobility.GaussMarkov(5)],
        "cooperation": ["alone", "centralized", network.Clusters(2), network.Neighbours(300)],
        "policy": ["round-robin", "myopic", "thompson", "sequential"],
        "mac": ["scheduled", mac.Scheduled(200), mac.Aloha(0.5, 200), mac.CSMA(200)],
        "perfect_sensing": [False, False, False, True],
        "pd": [None],
        "own_boundary": [False],
        "train_under_attack": [False],
    }


def drawn(seed, *more_choices):
    """A scenario that is accepted, and in which at least every third trial can be decided."""
    rng = random.Random(seed)
    while True:
        users = rng.randint(2, 5)
        fields = {
            name: rng.choice(values if name == "detector" or rng.random() < 0.6 else values[:1])
            for some in (choices, *more_choices)
            for name, values in some(rng, users).items()
        }
        if fields.get("primaries"):
            del fields["traffic"]
        if fields["received_dbm"] or fields["transmit_dbm"]:
            del fields["snr_db"]
        try:
            scenario = sim.Scenario(**fields)
            if scenario.train_under_attack:  # liars can put the target out of reach
                sim.train(scenario)
        except ValueError:
            continue
        arrived = scenario.control.faults.draw_independent(Streams(0), 99).arrived
        least = scenario.detector.features.least_users
        if arrived is None or np.mean(arrived.sum(axis=1) >= least) > 1 / 3:
            return scenario


def sizes(scenario):
    """What `agrees` must know of the threshold. Lost reports leave a third of its trials."""
    is_direct = scenario.world.when(bool(scenario.pd)).has_shortcut(scenario.detector.base.needs)
    trials = (DIRECT if is_direct else SAMPLED) / (3 if scenario.control.faults.loses else 1)
    return {"calibration": trials, "held": scenario.target.rate}


def assert_alike(first, second, scenario):
    for rate in ("pd", "pfa"):
        pair = [float(values_of(result)[rate]) for result in (first, second)]
        assert agree(first, second, rate, **sizes(scenario)), (rate, pair)


def test_every_field_takes_part():
    rng = random.Random(0)
    assert set(choices(rng, 3) | network_choices(rng, 3)) == {
        f.name for f in dataclasses.fields(sim.Scenario)
    }


@pytest.fixture(params=SEEDS)
def scenario(request):
    return drawn(request.param)


def test_the_asked_rate_is_held(scenario):
    attack = scenario.attack if scenario.train_under_attack else None
    scenario = scenario.replace(attack=attack, own_boundary=False)
    name, rate = scenario.target.name, scenario.target.rate
    if name == "pd" and scenario.places:  # it is then held over all drops
        by_drop = sim.sweep(scenario, drops=150, trials=40)["pd_by_drop"]
        assert by_drop.mean() == pytest.approx(rate, abs=4 * by_drop.std().item() / 150**0.5)
    else:
        assert agrees(sim.sweep(scenario, trials=TRIALS), name, rate, **sizes(scenario))


def test_a_memory_holds_the_asked_rate_too(scenario):
    scenario = scenario.replace(attack=None, own_boundary=False, train_under_attack=False)
    is_vote = scenario.detector.label.startswith(("vote", "fused"))
    memory = (detectors.Reputation if is_vote else detectors.Tracked)(scenario.detector)
    run = sim.simulate(scenario.replace(detector=memory), 2 * TRIALS * scenario.frame_s)
    # Tracked scores are alike within a period of the primary, which lasts up to 15 frames.
    alike = 1 if is_vote else 4
    counts = {name: getattr(run.metrics, name) / alike for name in ("busy_frames", "idle_frames")}
    known = sizes(scenario) | {"calibration": sizes(scenario)["calibration"] / alike}
    assert agrees(run.metrics.as_dict() | counts, scenario.target.name, known["held"], **known)


def test_the_shortcut_agrees_with_the_sample_path(scenario):
    scenario = scenario.replace(detector=sim.train(scenario).frozen())
    inaudible_dc = dataclasses.replace(scenario.receivers, dc_offset_db=-200)
    sampled = scenario if scenario.receivers.converter else scenario.replace(receivers=inaudible_dc)
    assert not sampled.world.has_shortcut(scenario.detector.base.needs)
    assert_alike(sim.sweep(scenario, trials=TRIALS), sim.sweep(sampled, trials=TRIALS), scenario)


def test_a_device_agrees_with_the_cpu(scenario, device):
    inaudible_dc = dataclasses.replace(scenario.receivers, dc_offset_db=-200)
    scenario = scenario.replace(detector=sim.train(scenario).frozen())
    usual = sim.sweep(scenario, trials=TRIALS)
    assert_alike(usual, sim.sweep(scenario, trials=TRIALS, device=device), scenario)
    sampled = scenario if scenario.receivers.converter else scenario.replace(receivers=inaudible_dc)
    run = sim.simulate(sampled, TRIALS * scenario.frame_s, device=device)
    assert_alike(usual, run.metrics, scenario)


def test_a_run_agrees_with_independent_trials(scenario):
    run = sim.simulate(scenario, 2 * TRIALS * scenario.frame_s)
    assert_alike(run.metrics, sim.sweep(scenario, trials=TRIALS), scenario)


def test_the_order_of_the_users_changes_nothing(scenario):
    # Turns, routes and liars tell users apart by their numbers.
    link = dataclasses.replace(scenario.link, rate_bps=None, loss=np.max(scenario.link.loss))
    scenario = scenario.replace(link=link, cooperation="centralized", attack=None, places=None)
    snr_db = tuple(np.linspace(-15, -5, scenario.users))
    rising, falling = (
        sim.sweep(scenario, snr_db=[x], trials=TRIALS) for x in (snr_db, snr_db[::-1])
    )
    assert_alike(rising.squeeze(), falling.squeeze(), scenario)


def test_negligible_impairments_change_nothing(scenario):
    usual = scenario.receivers
    offsets = (usual.frequency_offset_hz or 1e-3, usual.timing_offset_samples or 1e-4)
    impaired = scenario.replace(
        receivers=sim.Receivers(*offsets, usual.dc_offset_db, usual.bits),
        link=dataclasses.replace(scenario.link, loss=scenario.link.loss or 1e-9),
    )
    if scenario.channel == channels.Rayleigh():
        impaired = impaired.replace(channel=channels.Multipath((0, 3), (0, -100)))
    model = sim.train(impaired).frozen()
    results = (sim.sweep(one, detector=model, trials=TRIALS) for one in (scenario, impaired))
    assert_alike(*results, scenario)


def test_what_was_computed_before_changes_nothing(scenario):
    RECENT_MODELS.clear()
    fresh = sim.sweep(scenario, trials=200)
    RECENT_MODELS.clear()
    for changes in ({"channel": "multipath", "signal": "am"}, {"snr_db": 0, "failures": None}):
        sim.train(scenario.replace(**changes))
    assert sim.sweep(scenario, trials=200).identical(fresh)


def test_the_received_power_is_what_the_snr_says(scenario):
    receivers = scenario.receivers.offsets or sim.Receivers()  # a converter would clip
    snr_db = np.linspace(60, 66, scenario.users)
    scenario = scenario.replace(attack=None, receivers=receivers, snr_db=snr_db)
    expected_db = snr_db + (scenario.drop(0).gain_db if scenario.places else 0)
    powers = (abs(sim.sample(scenario, TRIALS)) ** 2).mean(axis=2) / 10 ** (expected_db / 10)
    # A fractional delay changes the energy in so short a window a little.
    error = 4 * powers.std(axis=0) / TRIALS**0.5 + 0.02
    assert (abs(powers.mean(axis=0) - 1) < error).all(), powers.mean(axis=0)


@pytest.fixture(params=SEEDS)
def network_scenario(request):
    return drawn(request.param, network_choices)


def test_a_network_holds_its_pfa(network_scenario):
    scenario = network_scenario.replace(attack=None, perfect_sensing=False)
    metrics = sim.simulate(scenario, 1500 * scenario.frame_s).metrics
    assert metrics.idle_frames < 50 or agrees(metrics, "pfa", scenario.pfa, **sizes(scenario))


def test_a_network_holds_its_pfa_on_a_device(network_scenario, device):
    scenario = network_scenario.replace(attack=None, perfect_sensing=False)
    metrics = sim.simulate(scenario, 500 * scenario.frame_s, device=device).metrics
    assert metrics.idle_frames < 50 or agrees(metrics, "pfa", scenario.pfa, **sizes(scenario))


def test_a_network_s_accounts_add_up(network_scenario):
    run = sim.simulate(network_scenario, 300 * network_scenario.frame_s)
    metrics, users = run.metrics, run.users
    assert sum(metrics.user_throughput) == pytest.approx(metrics.throughput)
    assert users["success_s"].sum("time").values / run.duration_s == pytest.approx(metrics.user_throughput, rel=1e-4)  # fmt: skip
    assert (users["success_s"] + users["harm_s"] <= users["sent_s"] * 1.0001).all()
    assert not (users["sent_s"] * users["decision"]).any()
    waiting = metrics.packets_arrived - metrics.packets_delivered - metrics.packets_dropped
    assert waiting == users["queue"][-1].sum()
    assert (
        (metrics.interference > 0) == (np.nansum(metrics.primary_harm) > 0) == users["harm_s"].any()
    )
    for name, value in metrics.as_dict().items():
        if f"{name}_low" in vars(metrics):
            low, high = (np.array(getattr(metrics, f"{name}_{end}")) for end in ("low", "high"))
            assert not np.any((low > value) | (high < value)), name
    again = sim.simulate(network_scenario, 300 * network_scenario.frame_s)
    assert again.users.equals(users)
