"""Train `Tracked`: its rhythm on one run, without the truth, and its threshold on another."""

import math
from dataclasses import replace

import numpy as np

from simulator.calibrating import calibration_trials
from simulator.core.arrays import Bool
from simulator.core.intervals import Z, batch_spread
from simulator.core.randomness import Streams
from simulator.detectors import Model, markov
from simulator.detectors.calibration import Calibration
from simulator.engine import Engine, Frames
from simulator.sampling import independent_decisions
from simulator.scenario import Scenario

_MOST_FIT_FRAMES = 50_000
_RAREST_SHARE = 0.02
_LEAST_EVENTS = 10


def track(model: Model, world: Scenario, seed: int, drop: int, device: str) -> Model:
    holds_pd, rate = bool(world.pd), world.pd or world.pfa
    trials, streams = calibration_trials(world, holds_pd), Streams(seed).child("tracking")

    def counted(run: Frames) -> Bool:
        return (run.busy == holds_pd) & run.decided & ~run.switched

    single, frames = replace(model, rhythm=None, tracked=None), min(trials, _MOST_FIT_FRAMES)
    first = Engine(world, single, frames, streams.child("fit"), "fit", drop, device).run()
    assert first.deflection is not None
    sensed = first.channel == np.arange(len(world.traffics))[:, None]
    model = replace(model, rhythm=markov.fit(np.where(sensed, first.deflection, np.nan)))
    length = math.ceil(1.1 * trials / max(counted(first).mean(), _RAREST_SHARE))
    model = replace(model, tracked=Calibration.fixed(0, np.zeros(1)))
    # With several channels the threshold steers the policy, so a first pass gets it about right.
    for frames in [length // 4, length] if len(world.traffics) > 1 else [length]:
        run = Engine(world, model, frames, streams.child(frames), "calibrate", drop, device).run()
        scores = run.score[counted(run)]
        if len(scores) * min(rate, 1 - rate) < _LEAST_EVENTS:
            raise ValueError(
                f"traffic: too few frames are wholly {'busy' if holds_pd else 'idle'} and "
                f"decided to calibrate {model.label} on"
            )
        # Neighbouring scores are alike, so they count for fewer independent ones.
        spread = batch_spread(scores > np.quantile(scores, 1 - rate), np.ones(len(scores)))
        independent = rate * (1 - rate) * (Z / max(spread, 1e-12)) ** 2
        independent = min(independent, independent_decisions(world, holds_pd))
        model = replace(model, tracked=Calibration.holding(rate, scores, scores, independent))
    return model
