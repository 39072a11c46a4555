"""Several primaries: how their signals add up, and whom they protect."""

import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agrees, tolerance
from scipy import stats

import simulator as sim
from simulator import Primary, attacks, channels, noise, signals, theory, traffic

ALWAYS = traffic.Replay([(0, 1e6)], 1e6)
NEVER = traffic.Replay([], 1e6)
BRISK = traffic.OnOff(0.2, 0.3)
INAUDIBLE_DC = sim.Receivers(dc_offset_db=-200)


def test_two_gaussian_signals_are_one_of_their_summed_power():
    both = [Primary(traffic=ALWAYS, snr_db=-12), Primary(traffic=ALWAYS, snr_db=-14)]
    run = sim.simulate(SMALL.replace(users=1, primaries=both), 1000)
    snr_db = 10 * np.log10(10**-1.2 + 10**-1.4)
    assert agrees(run.metrics, "pd", theory.energy_pd(snr_db, 400, 0.1))


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("detector", ["energy", "mme", "max-eigenvalue"])
def test_the_direct_draw_of_several_primaries_is_that_of_their_samples(detector, real):
    # So strong, short and busy that the waveforms' overlap and the switches count.
    fast = traffic.OnOff(2e-5, 1e-5)
    primaries = [
        Primary(traffic=fast, snr_db=6, signal="tone"),
        Primary(traffic=ALWAYS, snr_db=3, signal=signals.SingleCarrier("bpsk", 4)),
        Primary(traffic=fast, snr_db=0),
    ]
    fields = {"samples": 12, "frame_s": 2e-5, "channel": "rayleigh", "real_samples": real}
    scenario = SMALL.replace(primaries=primaries, detector=detector, **fields)
    direct, sampled = (
        sim.simulate(one, 0.12, seed)
        for seed, one in enumerate([scenario, scenario.replace(receivers=INAUDIBLE_DC)])
    )
    assert next(direct.observations()).representation != "samples"
    assert next(sampled.observations()).representation == "samples"
    assert stats.ks_2samp(direct.trace["score"], sampled.trace["score"]).pvalue > 1e-3


def test_two_primaries_give_a_covariance_two_strong_eigenvalues():
    both = [Primary(traffic=ALWAYS, snr_db=30)] * 2
    run = sim.simulate(SMALL.replace(primaries=both, detector="mme", channel="rayleigh"), 10)
    eigenvalues = np.median(np.linalg.eigvalsh(next(run.observations()).covariances(1)), axis=0)[0]
    assert eigenvalues[0] == pytest.approx(1, abs=0.05)
    assert eigenvalues[1] > 100


def test_a_primary_in_a_list_is_the_same_as_its_traffic():
    plain = sim.simulate(SMALL.replace(traffic=BRISK), 100, seed=3)
    listed = sim.simulate(SMALL.replace(primaries=[Primary(traffic=BRISK)]), 100, seed=3)
    assert listed.trace.drop_attrs().equals(plain.trace.drop_attrs())


def test_a_channel_without_a_primary_is_always_free():
    scenario = SMALL.replace(primaries=[Primary(channel=1, traffic=ALWAYS)], policy="fixed")
    metrics = sim.simulate(scenario, 500).metrics
    assert metrics.busy_frames == 0
    assert metrics.channel_utilization[0] == pytest.approx(
        0.9 * 0.992, abs=tolerance(0.1, 10_000, 50_000)
    )


def alone_at(*distances_m, **fields):
    places = sim.Places([(x, 0) for x in distances_m], shadowing_db=0, exponent=4)
    return SMALL.replace(users=len(distances_m), places=places, cooperation="alone", **fields)


def test_hidden_and_exposed_users_follow_from_the_geometry():
    # The first hears a primary that it cannot harm, and the second harms one that it cannot hear.
    loud = Primary((0, 0), traffic=ALWAYS, protected_m=100)
    faint = Primary((50_000, 0), traffic=ALWAYS, protected_m=20_000)
    run = sim.simulate(alone_at(200, 35_000, primaries=[loud, faint]), 500)
    metrics = run.metrics
    assert run.users["busy"].mean("time").values.tolist() == [0, 1]
    assert (metrics.exposed_frames, metrics.busy_frames, metrics.idle_frames) == (5000, 5000, 0)
    assert metrics.user_throughput == (0, 0)
    assert metrics.pd == pytest.approx(0.1, abs=tolerance(0.1, 10_000, 50_000))
    harm = (1 - metrics.pd) * 0.992
    assert metrics.primary_harm == pytest.approx((0, harm))
    assert metrics.interference == pytest.approx(harm)


def test_a_user_beyond_the_protected_range_reuses_the_channel():
    primaries = [Primary((0, 0), traffic=BRISK, protected_m=1000)]
    scenario = alone_at(10, 90_000, primaries=primaries, mac=sim.mac.Scheduled(range_m=50))
    run = sim.simulate(scenario.replace(perfect_sensing=True), 500)
    near, far = run.metrics.user_throughput
    assert far == pytest.approx(0.992)
    idle = 1 - np.diff(run.busy_periods_s()).sum() / 500
    assert run.metrics.throughput == pytest.approx(near + far)
    assert run.metrics.hole_utilization == pytest.approx((near + far) / (idle + 1))
    assert run.metrics.throughput_high > run.metrics.throughput > 1


def test_the_harm_to_each_of_two_primaries_on_one_channel():
    primaries = [Primary(traffic=traffic.Replay([span], 4)) for span in ((0.025, 2), (1, 3))]
    run = sim.simulate(SMALL.replace(primaries=primaries, perfect_sensing=True), 40)
    # Only the first comes on in the middle of a frame.
    assert run.metrics.primary_harm == pytest.approx((0.025 / 1.975, 0))
    assert run.metrics.interference == pytest.approx(0.025 / 2.975)
    assert run.busy_periods_s()[0] == pytest.approx([0.025, 3])
    assert (run.metrics.returns_noticed, run.metrics.holes_found) == (10, 11)


@pytest.mark.parametrize(
    "fields",
    [{"noise": "impulsive"}, {"channel": channels.Rayleigh(50)}, {"noise": noise.WorstCase(0.2)}],
)
def test_pfa_is_held_among_primaries_with_their_own_signals(fields):
    primaries = [Primary(traffic=BRISK, signal="am"), Primary(traffic=BRISK), Primary(channel=1)]
    run = sim.simulate(SMALL.replace(samples=50, primaries=primaries, **fields), 400)
    assert agrees(run.metrics, "pfa", 0.1, SAMPLED)


def test_an_emulator_has_its_own_place_among_primaries():
    attack = attacks.Emulator(1, position_m=(0, 10))
    scenario = alone_at(0, 90_000, primaries=[Primary(traffic=NEVER)], attack=attack)
    near, far = sim.simulate(scenario, 200).users["decision"].mean("time").values
    assert near == 1
    assert far == pytest.approx(0.1, abs=tolerance(0.1, 4000, 50_000))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"primaries": [Primary(protected_m=5)]}, "primaries: protected_m needs places"),
        ({"primaries": [Primary((0, 0))]}, "primaries: position_m needs places"),
        ({"primaries": [Primary()], "traffic": BRISK}, "traffic: each of the primaries"),
        ({"primaries": []}, "primaries: "),
        ({"primaries": [Primary()] * 65}, "primaries: the limit on one channel"),
        ({"primaries": [Primary()], "pd": 0.9}, "pd: the SNR differs"),
        ({"primaries": [Primary()], "detector": "mrc"}, "detector: the threshold of"),
        ({"mobility": "random-waypoint"}, "mobility: it needs places"),
        ({"mac": sim.mac.Aloha(range_m=5)}, "mac: range_m needs places"),
        ({"mac": "token-ring"}, "mac: there is none"),
        ({"cooperation": sim.network.Neighbours(5)}, "cooperation: Neighbours needs places"),
        ({"cooperation": sim.network.Clusters(4)}, "cooperation: 3 users cannot form"),
        ({"cooperation": "alone", "detector": "mme"}, "users: mme needs at least 2.*groups of 1"),
    ],
)
def test_a_scenario_that_contradicts_itself_is_refused_with_the_field(fields, cause):
    with pytest.raises(ValueError, match=f"^{cause}"):
        SMALL.replace(**fields)


@pytest.mark.parametrize("study", [sim.sweep, sim.sample, lambda s: sim.dataset(s, trials=2)])
def test_independent_trials_refuse_a_network(study):
    with pytest.raises(ValueError, match="primaries: it acts only in a run over time"):
        study(SMALL.replace(primaries=[Primary()]))
