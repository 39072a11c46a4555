"""The yardstick: each job done the usual way, by drawing every sample.

NumPy draws, pyRiemann measures distances, torch runs the network and SimPy keeps time. Every
function does `count` units of its job.
"""

import numpy as np
import simpy
import torch
from pyriemann.geometry.distance import distance_riemann
from scipy.signal import get_window

AMPLITUDE = 10 ** (-15 / 20)
BATCH = 20


def gaussian(rng, shape):
    pairs = rng.normal(scale=0.5**0.5, size=(*shape[:-1], 2 * shape[-1]))
    return pairs.view(complex)


def covariances(iq):
    return np.matmul(iq, np.conj(np.moveaxis(iq, -1, -2))) / iq.shape[-1]


class IGDNN:
    def __init__(self):
        tanh, linear = torch.nn.Tanh, torch.nn.Linear
        self.network = torch.nn.Sequential(
            linear(10, 9), tanh(), linear(9, 7), tanh(), linear(7, 5), tanh(), linear(5, 1)
        )

    @torch.inference_mode()
    def __call__(self, iq):
        users = iq.shape[1]
        points = covariances(np.moveaxis(iq.reshape(len(iq), users, 10, -1), 2, 1))
        distances = distance_riemann(points.reshape(-1, users, users), np.identity(users, complex))
        return self.network(torch.tensor(distances, dtype=torch.float32).view(-1, 10))


def mme(iq):
    smallest, *_, largest = np.linalg.eigvalsh(covariances(iq)).T
    return largest / smallest


def sweep(count, users, samples, impulsive=False):
    """Trials in Rayleigh fading, half of them busy: IG-DNN, or MME if the noise is impulsive."""
    rng, detector = np.random.default_rng(1), mme if impulsive else IGDNN()
    for busy in [False, True] * (count // (2 * BATCH)):
        iq = gaussian(rng, (BATCH, users, samples))
        if impulsive:
            iq[rng.random(iq.shape) < 0.01] *= 10
        if busy:
            gains = AMPLITUDE * gaussian(rng, (BATCH, users, 1))
            iq += gains * gaussian(rng, (BATCH, 1, samples))
        detector(iq)


def simulate(count, users, samples):
    """Frames of an event simulation, with a process for the primary, each user and the center."""
    rng, env, detector = np.random.default_rng(1), simpy.Environment(), IGDNN()
    air = {"busy": False, "waveform": None}
    reports = simpy.Store(env)

    def primary():
        while True:
            yield env.timeout(rng.exponential(40 if air["busy"] else 60))
            air["busy"] = not air["busy"]

    def user():
        yield env.timeout(0.5)
        while True:
            iq = gaussian(rng, (samples,))
            if air["waveform"] is not None:
                iq += AMPLITUDE * gaussian(rng, (1,)) * air["waveform"]
            reports.put(iq)
            yield env.timeout(1)

    def center():
        for _ in range(count):
            air["waveform"] = gaussian(rng, (samples,)) if air["busy"] else None
            received = yield env.all_of([reports.get() for _ in range(users)])
            detector(np.array([list(received.values())]))

    env.process(primary())
    for _ in range(users):
        env.process(user())
    env.run(env.process(center()))


def profile(count, samples, size=64):
    """Cycle-frequency profiles by the FFT accumulation method, over the whole plane."""
    hop, channels = size // 4, np.arange(size)
    length = samples // hop
    starts = hop * np.arange(length)
    to_baseband = np.exp(-2j * np.pi * np.outer(channels - size // 2, starts) / size)
    for iq in gaussian(np.random.default_rng(1), (count, samples)):
        frames = np.append(iq, np.zeros(size))[starts + channels[:, None]]
        tapered = frames * get_window("hamming", size, fftbins=False)[:, None]
        envelopes = np.fft.fftshift(np.fft.fft(tapered, axis=0), axes=0) * to_baseband
        spectra = np.fft.fft(envelopes[:, None, :] * np.conj(envelopes))
        tiles = abs(np.dstack([spectra[..., -length // 8 :], spectra[..., : length // 8]]))
        np.hstack([tiles.diagonal(lag).max(axis=1) for lag in range(size - 1, -size, -1)])
