"""What runs on a device, against the CPU's own path."""

import numpy as np
import pytest
import torch
from helpers import SAMPLED, SMALL, agree, normal

import simulator as sim
from simulator import channels, cyclic, detectors, noise
from simulator.core import covariance, tensors
from simulator.core.arrays import window_edges
from simulator.core.cells import Cells
from simulator.core.devices import scoring_on
from simulator.detectors.blanking import blank_impulses
from simulator.learning.workers import RECENT_MODELS

TIMING = channels.Timing(1e6)
STEPS = {
    "multipath": lambda rng, x: channels.Multipath((0, 3, 700), (0, -1, -2)).apply(rng, x[:, 0], 4, TIMING),
    "slow Doppler": lambda rng, x: channels.Rayleigh(5).apply(rng, x[:, 0], 4, TIMING),
    "fast Doppler": lambda rng, x: channels.Rayleigh(3000).apply(rng, x[:, 0], 4, TIMING),
    "TDL": lambda rng, x: channels.TDL("D", 2e-6, doppler_hz=300).apply(rng, x[:, 0], 4, TIMING),
    "offsets": lambda rng, x: sim.Receivers(9e4, 2.5).offset(rng, x[:, :1], 4, 1e6),
    "fixed offsets": lambda rng, x: sim.Receivers((1e3, 0, -4e5), (0, 1, 2.5)).offset(rng, x, 3, 1e6),
    "converter": lambda rng, x: sim.Receivers(dc_offset_db=-3, bits=3).digitize(rng, x),
    "real converter": lambda rng, x: sim.Receivers(dc_offset_db=-3, bits=3).digitize(rng, x.real),
    "uncertain noise": noise.Gaussian(2).of_white,
    "impulsive noise": noise.Impulsive().of_white,
    "coloured noise": noise.Coloured(-0.9, 1).of_white,
    "blanking": lambda rng, x: blank_impulses(x),
    "real blanking": lambda rng, x: blank_impulses(x.real),
    "covariances": lambda rng, x: covariance.of_windows(x, window_edges(601, 7)),
    "real covariances": lambda rng, x: covariance.of_windows(x.real, window_edges(601, 1)),
    "cells": lambda rng, x: Cells(16).powers(x),
    "real cells": lambda rng, x: Cells(16).powers(x.real),
}  # fmt: skip


@pytest.mark.parametrize("step", STEPS)
def test_a_step_gives_the_kernel_s_samples(step, device):
    iq = normal(np.random.default_rng(0), 5, 3, 601).astype(np.complex64)
    iq[..., [0, 50, 600]] *= 30
    iq[..., 200:207] *= 9
    found = STEPS[step](np.random.default_rng(1), tensors.to_device(iq, device))
    expected = STEPS[step](np.random.default_rng(1), iq)
    np.testing.assert_allclose(tensors.to_host(found), expected, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("method", ["fam", "ssca"])
def test_the_cyclic_profile_is_the_same(method, device):
    iq = sim.sample(SMALL.replace(signal="ofdm", snr_db=0), 3)
    usual, found = (cyclic.profile(iq, 16, place, method)[1] for place in ("cpu", device))
    np.testing.assert_allclose(found, usual, atol=1e-4 * usual.max())


@pytest.mark.parametrize("real", [False, True])
def test_the_sample_path_agrees_with_the_default(real, device):
    scenario = SMALL.replace(snr_db=-11, real_samples=real, signal="ofdm", noise=noise.Gaussian(0.1))  # fmt: skip
    scenario = scenario.replace(receivers=sim.Receivers(frequency_offset_hz=300))
    every = {"detector": ["energy", "mme", "crest-factor", "anderson-darling"], "trials": 2000}
    usual, found = (sim.sweep(scenario, device=place, **every) for place in ("cpu", device))
    assert not usual["pd"].equals(found["pd"])
    assert agree(usual, found, "pd", SAMPLED)


class OwnNoise:
    def samples(self, rng, trials, users, samples):
        return rng.laplace(size=(trials, users, 2 * samples)).view(complex) / 2


class OwnChannel:
    def apply(self, rng, waveform, users, timing):
        assert isinstance(waveform, np.ndarray)
        return np.stack([waveform] * users, axis=1)


class OwnReceivers(sim.Receivers):
    def offset(self, rng, signal, users, sample_rate_hz):
        assert isinstance(signal, np.ndarray)
        return signal

    def digitize(self, rng, iq):
        assert isinstance(iq, np.ndarray)
        return iq / 2


def test_a_user_s_own_models_get_arrays(device):
    own = SMALL.replace(noise=OwnNoise(), channel=OwnChannel(), receivers=OwnReceivers())
    own = own.replace(snr_db=-12, detector="max-eigenvalue")
    usual, found = (sim.sweep(own, trials=1500, device=place) for place in ("cpu", device))
    assert agree(usual, found, "pd", SAMPLED)


def test_a_network_runs_on_the_device_and_repeats_itself(device):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 8, (2, 9)), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(8, 1))  # fmt: skip
    detector = detectors.Learned("iq", module, steps=100, trials=500)
    scenario = SMALL.replace(samples=32, snr_db=0, detector=detector, train_snr_db=(-3, 5))
    results = []
    for _ in range(2):
        RECENT_MODELS.clear()
        results.append(sim.sweep(scenario, trials=1000, device=device))
    assert results[0].identical(results[1])
    assert results[0]["pd"] > 0.8

    model = sim.train(scenario, device=device)
    iq = sim.sample(scenario, 50)
    with scoring_on(device):
        found = model.score(iq)
    np.testing.assert_allclose(found, model.score(iq), atol=1e-4)
    assert set(model.fits[3]._scorer.args[1]._copies) == {"cpu", device}


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="device"):
        sim.simulate(SMALL, device="abacus")
