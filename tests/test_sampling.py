"""The direct draw against the sample path, and the user's own models."""

import numpy as np
import pytest
from helpers import SAMPLED, SIGNIFICANCE, SMALL, agrees, normal, tolerance
from scipy import stats

import simulator as sim
from simulator import detectors, noise, signals, theory
from simulator.core.randomness import Streams
from simulator.sampling.sampler import Sampler

WORLDS = {
    "ofdm": {"signal": "ofdm", "channel": "rayleigh"},
    "uncertain": {"noise": noise.Gaussian(2), "snr_db": (-5, 0, 5), "channel": "rician"},
    "real": {"signal": "multi-component", "real_samples": True},
    "short": {
        "samples": 17,
        "signal": signals.Mix(["am", "gaussian"]),
        "snr_db": sim.Uniform(-5, 5),
    },
}


def drawn(scenario, need, busy, seed):
    sampler = Sampler(scenario.world.when(busy), need, Streams(seed))
    assert sampler.representation == need
    return [seen for seen, _ in sampler.trials(4000)]


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("world", WORLDS)
def test_direct_covariances_are_distributed_as_those_of_samples(world, busy):
    scenario = SMALL.replace(**{"samples": 90, "snr_db": 0, **WORLDS[world]})
    direct = np.concatenate([seen.covariances(4) for seen in drawn(scenario, 4, busy, 1)])
    iq = sim.sample(scenario, 4000, busy, seed=2).astype(complex)
    parts = np.split(iq, np.arange(1, 4) * scenario.samples // 4, axis=-1)
    sampled = np.stack([x @ x.conj().swapaxes(1, 2) / x.shape[-1] for x in parts], axis=1)
    for statistic in (
        lambda r: np.linalg.eigvalsh(r[:, 0])[:, 0],
        lambda r: np.linalg.eigvalsh(r[:, 3])[:, -1],
        lambda r: np.linalg.eigvalsh(r.sum(axis=1))[:, -1],
        lambda r: r[:, 1, 2, 1].real + r[:, 1, 2, 1].imag,
        lambda r: (r[:, 0, 0, 0] - r[:, 2, 0, 0]).real,
    ):
        assert stats.ks_2samp(statistic(direct), statistic(sampled)).pvalue > SIGNIFICANCE / 5
    powers = np.concatenate([seen.powers for seen in drawn(scenario, "powers", busy, 3)])
    assert (
        stats.ks_2samp(powers.sum(axis=1), (abs(iq) ** 2).mean(axis=2).sum(axis=1)).pvalue
        > SIGNIFICANCE
    )


class Chirp:
    def samples(self, rng, trials, samples):
        return np.exp(2j * np.pi * (rng.random((trials, 1)) + 1e-4 * np.arange(samples) ** 2))


class Halved:
    mean_power = 0.5

    def gains(self, rng, trials, users):
        return np.full((trials, users), 0.5**0.5)


class Slow:
    def samples(self, rng, trials, users, samples):
        return normal(rng, trials, users, samples)


class Regular:
    def periods(self, rng):
        while True:
            yield from [(True, 1.0), (False, 3.0)]


def test_own_models_are_small_classes():
    scenario = SMALL.replace(signal=Chirp(), channel=Halved(), noise=Slow(), traffic=Regular())
    metrics = sim.simulate(scenario, 800, seed=1).metrics
    assert (metrics.busy_frames, metrics.idle_frames) == (4000, 12_000)
    assert agrees(
        metrics.as_dict(),
        "pd",
        theory.energy_pd(-12.01, 400, 0.1, users=3, signal="constant"),
        SAMPLED,
    )


def test_a_subclass_does_not_inherit_a_shortcut_that_it_outdates():
    class Loud(noise.Gaussian):
        def samples(self, rng, trials, users, samples):
            return 2 * normal(rng, trials, users, samples)

    class Silent(signals.Gaussian):
        mean_power = 0

        def samples(self, rng, trials, samples):
            return np.zeros((trials, samples))

    assert sim.train(SMALL, noise=Loud()).threshold > 4
    assert sim.sweep(SMALL, signal=Silent(), trials=2000)["pd"] == pytest.approx(
        0.1, abs=tolerance(0.1, 2000)
    )


def test_a_wrong_shape_or_nan_is_named():
    class Flat:
        def gains(self, rng, trials, users):
            return np.ones(users)

    with pytest.raises(ValueError, match="channel: `gains` must return shape"):
        sim.simulate(SMALL.replace(channel=Flat()))
    with pytest.raises(ValueError, match="NaN"):
        sim.train(SMALL, detector=detectors.Custom(lambda iq: np.full(len(iq), np.nan)))
    with pytest.raises(ValueError, match="one real score for each"):
        sim.train(SMALL, detector=detectors.Custom(lambda iq: abs(iq).mean()))


def test_a_labelled_data_set():
    labels = np.arange(40) % 3 == 0
    iq = sim.sample(SMALL.replace(snr_db=10), 40, busy=labels, seed=1)
    assert iq.shape == (40, 3, 400)
    assert np.array_equal((abs(iq) ** 2).mean(axis=(1, 2)) > 5, labels)
