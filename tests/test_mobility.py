"""Paths, the shadowing map, and fading that follows the speed."""

import numpy as np
import pytest
from helpers import SMALL, agrees
from scipy import special, stats

import simulator as sim
from simulator import Primary, channels, mobility, theory, traffic
from simulator.core.randomness import Streams
from simulator.network.terrain import Terrain

ALWAYS = traffic.Replay([(0, 1e6)], 1e6)
FLAT = sim.Places(exponent=0, shadowing_db=0, area_m=1e5)


def positions(model, duration_s, users=200, area_m=1000, pieces=1):
    rng = np.random.default_rng(1)
    paths = model.start(rng, area_m * (rng.random((users, 2)) - 0.5), area_m)
    times_s = np.arange(0, duration_s, 0.5)
    return np.concatenate([paths(part) for part in np.array_split(times_s, pieces)])


@pytest.mark.parametrize("model", [mobility.RandomWaypoint(9, 3), mobility.GaussMarkov(9)])
def test_paths_stay_in_the_square_however_they_are_asked_for(model):
    whole = positions(model, 600)
    assert 490 < abs(whole).max() <= 500
    assert positions(model, 600, pieces=37) == pytest.approx(whole)


def test_random_waypoints_keep_their_speed_and_crowd_the_middle():
    points = positions(mobility.RandomWaypoint(10), 4000)
    assert np.median(np.linalg.norm(np.diff(points, axis=0), axis=2)) == pytest.approx(5)
    # A point at a random time lies on a leg that is picked by its length.
    rng = np.random.default_rng(0)
    start, goal = 1000 * (rng.random((2, 10**6, 2)) - 0.5)
    on_leg = start + rng.random((10**6, 1)) * (goal - start)
    expected = np.average(on_leg[:, 0] ** 2, weights=np.linalg.norm(goal - start, axis=1))
    assert np.mean(points[1000:] ** 2) == pytest.approx(expected, rel=0.03)


def test_gauss_markov_velocities_have_their_memory_and_spread():
    points = positions(mobility.GaussMarkov(2, memory=0.7, spread=0.5), 2000, area_m=1e8)[::2]
    velocities = np.diff(points, axis=0)
    assert np.linalg.norm(velocities.mean(axis=0), axis=1).mean() == pytest.approx(2, rel=0.01)
    gusts = velocities - velocities.mean(axis=0)
    assert 2 * gusts.var() == pytest.approx(1, rel=0.02)
    assert np.mean(gusts[1:] * gusts[:-1]) / gusts.var() == pytest.approx(0.7, abs=0.01)


def test_the_shadowing_map_has_its_law():
    drops = 6000
    places = sim.Places(exponent=0, shadowing_db=6, decorrelation_m=100)
    terrain = Terrain(places, np.zeros((drops, 2)), 6e8, Streams(0))
    points_m = np.array([[3000, 40], [3000, 40], [3030, 80], [3000, 140], [2700, 40]])
    gains_db = np.array([terrain.gains_db(drop, points_m) for drop in range(drops)])
    assert stats.kstest(gains_db[:, 0] / 6, "norm").pvalue > 1e-3
    expected = np.exp(-np.array([0, 0, 50, 100, 300]) / 100)
    assert np.corrcoef(gains_db.T)[0] == pytest.approx(expected, abs=3.5 / drops**0.5)


def test_a_user_who_comes_back_meets_the_same_shadow():
    there_and_back = mobility.Paths([0, 10, 20], [[(0, 0)], [(900, 0)], [(0, 0)]])
    fields = {"snr_db": 50, "signal": "tone", "traffic": ALWAYS, "places": sim.Places()}
    run = sim.simulate(SMALL.replace(users=1, mobility=there_and_back, **fields), 20.05)
    level_db = 10 * np.log10(run.trace["score"].values)
    assert level_db == pytest.approx(level_db[::-1], abs=0.1)
    points_m = np.stack([run.users["x_m"][:, 0], run.users["y_m"][:, 0]], axis=1)
    assert level_db == pytest.approx(50 + run.geography.terrain.gains_db(0, points_m), abs=0.1)
    assert np.std(level_db + 30 * np.log10(1 + points_m[:, 0] / 1000)) > 2
    assert run.drop.gain_db[0] == pytest.approx(level_db[0] - 50, abs=0.1)


def powers_while_moving(speed_mps, **fields):
    scenario = SMALL.replace(users=40, snr_db=50, signal="tone", traffic=ALWAYS, places=FLAT)
    moving = {"mobility": mobility.RandomWaypoint(speed_mps), "cooperation": "alone"}
    scenario = scenario.replace(**moving, **{"channel": "rayleigh", "frame_s": 0.01} | fields)
    return sim.simulate(scenario, 3000 * scenario.frame_s).trace["score"].values / 1e5


@pytest.mark.parametrize(("speed_mps", "carrier_hz"), [(5, 6e8), (10, 6e8), (2, 3.5e9)])
def test_fading_decorrelates_as_jakes_says_for_the_speed(speed_mps, carrier_hz):
    powers = powers_while_moving(speed_mps, carrier_hz=carrier_hz)
    assert powers.mean() == pytest.approx(1, abs=0.04)
    for lag in (1, 2, 4):
        expected = special.j0(2 * np.pi * speed_mps * carrier_hz / 3e8 * 0.01 * lag) ** 2
        found = np.corrcoef(powers[lag:].ravel(), powers[:-lag].ravel())[0, 1]
        assert found == pytest.approx(expected, abs=0.04)


def test_fast_fading_averages_out_within_a_window():
    powers = powers_while_moving(100, samples=40, sample_rate_hz=4000)
    lags = np.subtract.outer(np.arange(40), np.arange(40)) / 4000
    assert powers.mean() == pytest.approx(1, abs=0.02)
    assert powers.var() == pytest.approx(np.mean(special.j0(2 * np.pi * 200 * lags) ** 2), rel=0.1)


@pytest.mark.parametrize(
    "channel", [channels.Rician(3), channels.Nakagami(0.7), channels.Rayleigh()]
)
@pytest.mark.parametrize("real", [False, True])
def test_moving_leaves_a_channel_its_law(channel, real):
    powers = powers_while_moving(20, channel=channel, frame_s=0.5, real_samples=real)[::40].ravel()
    at_rest = abs(channel.gains(np.random.default_rng(0), 20_000, 1)[:, 0]) ** 2
    assert stats.ks_2samp(powers, at_rest).pvalue > 1e-3


def test_a_user_is_protected_from_while_it_drives_through_the_range():
    through = mobility.Paths([0, 100], [[(-500, 0)], [(500, 0)]])
    primaries = [Primary((0, 0), traffic=ALWAYS, protected_m=200.1)]
    scenario = SMALL.replace(users=1, places=FLAT, primaries=primaries, mobility=through)
    run = sim.simulate(scenario, 100)
    assert run.users["time"][run.users["busy"][:, 0]][[0, -1]].values == pytest.approx(
        [30, 70], abs=0.01
    )
    assert agrees(run.metrics, "pd", theory.energy_pd(-9, 400, 0.1))
    assert run.metrics.interference == pytest.approx((1 - run.metrics.pd) * 0.992)
    assert run.metrics.exposed_frames == 1199


class Circling:
    speed_mps = 10

    def start(self, rng, start_m, area_m):
        return lambda times_s: (
            start_m + 10 * np.stack([np.cos(times_s), np.sin(times_s)], 1)[:, None]
        )


def test_a_mobility_of_ones_own():
    sim.check(Circling())
    run = sim.simulate(SMALL.replace(places=sim.Places(), mobility=Circling()), 10)
    assert np.ptp(run.users["x_m"].values, axis=0) == pytest.approx([20] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("positions", "cause"),
    [(lambda t: np.zeros((len(t), 2)), "must return shape"), (lambda t: np.random.default_rng().random((len(t), 5, 2)), "no seed")],
)  # fmt: skip
def test_a_faulty_mobility_is_refused(positions, cause):
    class Faulty(Circling):
        def start(self, rng, start_m, area_m):
            return positions

    with pytest.raises(ValueError, match=f"mobility: .*{cause}"):
        sim.check(Faulty())


def test_paths_must_suit_the_scenario():
    with pytest.raises(ValueError, match="times_s: "):
        mobility.Paths([1, 1], np.zeros((2, 3, 2)))
    with pytest.raises(ValueError, match="mobility: has 2 paths for 3 users"):
        SMALL.replace(places=FLAT, mobility=mobility.Paths([0, 1], np.zeros((2, 2, 2))))
