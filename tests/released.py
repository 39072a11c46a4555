"""The scenarios of the models in data/format-1/kinds, which version 0.1.0 trained with seed 1."""

import numpy as np

import simulator as sim
from simulator import detectors, network, noise, signals, traffic

BASE = sim.Scenario(users=3, samples=64, snr_db=-6, detector="energy")
LOSSY = network.Link(loss=0.3)


def strongest(powers):
    return powers.max(axis=1)


class Laplace:
    def samples(self, rng, trials, users, samples):
        return rng.laplace(scale=0.5, size=(trials, users, 2 * samples)).view(complex)


def own_estimator():
    from sklearn.linear_model import LogisticRegression

    return detectors.Learned("energies", LogisticRegression(), trials=300)


def own_module():
    from torch import nn

    module = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1))
    return detectors.Learned(detectors.features.Geodesic(4), module, trials=300)


OWN_DETECTORS = {
    "own-estimator": own_estimator,
    "own-module": own_module,
    "own-function": lambda: detectors.Custom(strongest, on="powers"),
}
FIELDS = {
    "pilot": {"signal": signals.Pilot(3), "detector": detectors.MatchedFilter(signals.Pilot(3))},
    "lost-reports": {"detector": detectors.IGDNN(4), "link": LOSSY},
    "relayed": {"detector": "mme", "link": LOSSY, "cooperation": "relayed"},
    "consensus": {"cooperation": "consensus", "failures": network.Failures()},
    "flipped-votes": {"detector": "vote", "link": network.Link(bit_error_rate=0.02)},
    "held-pd": {"pd": 0.9, "places": sim.Places(), "snr_db": sim.Uniform(-8, -4)},
    "own-boundary": {"detector": detectors.MMEKMeans(4), "own_boundary": True},
    "uncertain": {"noise": noise.Gaussian(1), "receivers": sim.Receivers(100, bits=6)},
    "tracked-vote": {"detector": detectors.Tracked(detectors.Vote())},
    "tracked-mme": {
        "detector": detectors.Tracked(detectors.MME()),
        "traffic": [traffic.OnOff(1, 2)] * 2,
    },
    "reputation": {"detector": "reputation"},
    "own-noise": {"noise": Laplace()},
    **{name: {} for name in OWN_DETECTORS},
}


def scenario(name):
    own = {"detector": OWN_DETECTORS[name]()} if name in OWN_DETECTORS else {}
    return BASE.replace(**FIELDS[name], **own)


def frames():
    """Busy and idle spells, very strong at the end, and a last user who hears the opposite."""
    rng = np.random.RandomState(0)  # its stream is the same in every NumPy
    amplitudes = np.resize(np.repeat([0, 0.6], 10), (200, 1)) * [1, 1, -1] + [0, 0, 0.6]
    amplitudes[-3:] = 10
    parts = rng.standard_normal((200, 4, 128)).view(complex) / np.sqrt(2)
    return parts[:, :3] + amplitudes[..., None] * parts[:, 3:]
